"""Runs as patterns on a grid of degrees."""

import math

import numpy as np
from numba import njit

from app.errors import TooLarge
from app.tracks.corridors.patterns import Array, Patterns
from app.tracks.corridors.runs import Runs

FINE = 3  # sightings and bands are on a grid this many times as fine
BAND = 1.5  # fine cells to each side of a run
# A band widens by this much for each unit of distance from the nearest point: more in a long step, which hides bends.
LEAST_BEND, MOST_BEND, BEND_A_CELL = 0.2, 0.62, 0.013
WIDEST = 16.0
JITTERS = 2.0  # a noisy run's band is at least this many times its median jitter
JITTER_POINTS, JITTER_STEP = 15, 8.0  # with fewer points, or more fine cells between them, bends would pass for noise
MAX_RUN_CELLS, MAX_CELLS = 10_000, 100_000_000
_PIECE = 16.0


class Grid:
    """The evidence of GPS runs: see `families.Evidence`."""

    def __init__(self, runs: Runs, cell: float) -> None:
        self._starts, self._places = runs.starts, (runs.places + np.array([360, 180])) / cell
        lengths = _lengths(self._starts, self._places)
        if lengths.max(initial=0) > MAX_RUN_CELLS or lengths.sum() > MAX_CELLS:
            limit = f"{MAX_RUN_CELLS:,} cells each or {MAX_CELLS:,} in all"
            raise TooLarge(f"the runs are longer than the limit of {limit}; use larger cells")
        self.sightings = Patterns(*_sightings(self._starts, self._places))

    def lines(self, rows: Array) -> Patterns:
        return Patterns(*_lines(self._starts, self._places, rows))

    def bands(self, rows: Array) -> Patterns:
        return Patterns(*_bands(self._starts, self._places, rows))


@njit(cache=True, inline="always")
def _code(x: float, y: float) -> int:
    return (int(x) << 32) + int(y)


@njit(cache=True)
def _lengths(starts: Array, places: Array) -> Array:
    lengths = np.zeros(len(starts) - 1)
    for run in range(len(lengths)):
        for at in range(starts[run] + 1, starts[run + 1]):
            lengths[run] += math.hypot(places[at, 0] - places[at - 1, 0], places[at, 1] - places[at - 1, 1])
    return lengths


@njit(cache=True)
def _append(ends: Array, codes: Array, run: int, found: list[int]) -> Array:
    """Adds a pattern of the distinct codes found, and gives the codes, moved if they needed more room."""
    ordered, end = np.sort(np.array(found)), ends[run]
    if end + len(ordered) > len(codes):
        codes = np.concatenate((codes, np.empty(len(codes) + len(ordered), np.int64)))
    for at in range(len(ordered)):
        if at == 0 or ordered[at] != ordered[at - 1]:
            codes[end] = ordered[at]
            end += 1
    ends[run + 1] = end
    return codes


@njit(cache=True, nogil=True)
def _sightings(starts: Array, places: Array) -> tuple[Array, Array]:
    """The fine cells of each run's observed points; of its two ends if it has none."""
    ends, codes = np.zeros(len(starts), np.int64), np.empty(len(places), np.int64)
    for run in range(len(starts) - 1):
        skip = 1 if starts[run + 1] - starts[run] > 2 else 0
        points = range(starts[run] + skip, starts[run + 1] - skip)
        codes = _append(ends, codes, run, [_code(FINE * places[at, 0], FINE * places[at, 1]) for at in points])
    return ends, codes[: ends[-1]]


@njit(cache=True, nogil=True)
def _lines(starts: Array, places: Array, rows: Array) -> tuple[Array, Array]:
    """The cells on the straight lines that join each run's points."""
    ends, codes = np.zeros(len(rows) + 1, np.int64), np.empty(0, np.int64)
    for row, run in enumerate(rows):
        found = [_code(places[starts[run], 0], places[starts[run], 1])]
        for at in range(starts[run], starts[run + 1] - 1):
            x, y = places[at, 0], places[at, 1]
            east, north = places[at + 1, 0] - x, places[at + 1, 1] - y
            steps = 1 + int(4 * math.hypot(east, north))
            for step in range(1, steps + 1):
                code = _code(x + east * step / steps, y + north * step / steps)
                if code != found[-1]:
                    found.append(code)
        codes = _append(ends, codes, row, found)
    return ends, codes[: ends[-1]]


@njit(cache=True, nogil=True)
def _bands(starts: Array, places: Array, rows: Array) -> tuple[Array, Array]:
    """The fine cells where each run may have been: near its line, and further from it far from any point."""
    ends, codes = np.zeros(len(rows) + 1, np.int64), np.empty(0, np.int64)
    for row, run in enumerate(rows):
        first, last = starts[run], starts[run + 1] - 1
        x, y = FINE * places[first, 0], FINE * places[first, 1]
        found, band = [_code(x, y)], max(BAND, JITTERS * _jitter(FINE * places[first + 1 : last]))
        for at in range(first + 1, last + 1):
            east, north = FINE * places[at, 0] - x, FINE * places[at, 1] - y
            if at == last or math.hypot(east, north) >= 1:
                _widen(found, x, y, east, north, band, at == first + 1, at == last)
                x, y = x + east, y + north
        codes = _append(ends, codes, row, found)
    return ends, codes[: ends[-1]]


@njit(cache=True)
def _jitter(points: Array) -> float:
    """How far a point usually lies from the line through its neighbours."""
    if len(points) < JITTER_POINTS:
        return 0.0
    across, out = points[2:] - points[:-2], points[1:-1] - points[:-2]
    spans = np.maximum(np.hypot(across[:, 0], across[:, 1]), 1e-9)
    if np.median(spans) > 2 * JITTER_STEP:
        return 0.0
    return float(np.median(np.abs(across[:, 0] * out[:, 1] - across[:, 1] * out[:, 0]) / spans))


@njit(cache=True)
def _widen(
    found: list[int], x: float, y: float, east: float, north: float, band: float, is_first: bool, is_last: bool
) -> None:
    length = max(math.hypot(east, north), 1e-9)
    bend = min(LEAST_BEND + BEND_A_CELL * length, MOST_BEND)
    pieces, reach = 1 + int(length / _PIECE), min(band + bend * length / 2, WIDEST)
    for piece in range(pieces):
        middle_x, middle_y = x + east * (piece + 0.5) / pieces, y + north * (piece + 0.5) / pieces
        wide, tall = abs(east) / pieces / 2 + reach, abs(north) / pieces / 2 + reach
        for column in range(int(middle_x - wide), int(middle_x + wide) + 1):
            for line in range(int(middle_y - tall), int(middle_y + tall) + 1):
                right, up = column + 0.5 - x, line + 0.5 - y
                along = min(max((right * east + up * north) / length, 0.0), length)
                unseen = min(length if is_first else along, length if is_last else length - along)
                aside = (right - along * east / length) ** 2 + (up - along * north / length) ** 2
                if aside <= min(band + bend * unseen, reach) ** 2:
                    found.append(_code(column, line))
