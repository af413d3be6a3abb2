"""Runs as patterns on a grid of degrees."""

import math
from collections.abc import Callable

import numpy as np

from app.errors import TooLarge
from app.ragged import Array
from app.tracks.compiled import compiled
from app.tracks.corridors.patterns import Patterns, distinct, spans
from app.tracks.corridors.runs import Runs

FINE = 3  # sightings and bands are on a grid this many times as fine
BAND = 1.5  # fine cells to each side of a run
# A band widens by this much for each unit of distance from the nearest point: more in a long step, which hides bends.
LEAST_BEND, MOST_BEND, BEND_A_CELL = 0.2, 0.62, 0.013
WIDEST = 16.0
JITTERS = 2.0  # a noisy run's band is at least this many times its median jitter
JITTER_POINTS, JITTER_STEP = 15, 8.0  # with fewer points, or more fine cells between them, bends would pass for noise
MAX_RUN_CELLS, MAX_CELLS = 10_000, 100_000_000
_PIECE, _RUNS_AT_ONCE, _AXIS_BITS = 16.0, 100, 24


class Grid:
    """The evidence of GPS runs: see `families.Evidence`."""

    def __init__(self, runs: Runs, cell: float) -> None:
        self._starts, self._places = runs.starts, (runs.places + np.array([360, 180])) / cell
        self._steps = np.append(np.hypot(*np.diff(self._places, axis=0).T), 0)  # from each point to its run's next
        self._steps[runs.starts[1:] - 1] = 0
        lengths = np.add.reduceat(self._steps, runs.starts[:-1])
        if lengths.max(initial=0) > MAX_RUN_CELLS or lengths.sum() > MAX_CELLS:
            limit = f"{MAX_RUN_CELLS:,} cells each or {MAX_CELLS:,} in all"
            raise TooLarge(f"the runs are longer than the limit of {limit}; use larger cells")
        self.sightings = _patterns(np.arange(len(lengths)), self._seen)

    def lines(self, rows: Array) -> Patterns:
        return _patterns(rows, self._joined)

    def bands(self, rows: Array) -> Patterns:
        return _patterns(rows, self._widened)

    def _seen(self, rows: Array) -> tuple[Array, Array]:
        """The fine cells of the observed points; of a run's two ends if it has none."""
        first, end = self._starts[rows], self._starts[rows + 1]
        points, owners = spans(first + (end - first > 2), end - (end - first > 2))
        return owners, _codes(FINE * self._places[points])

    def _joined(self, rows: Array) -> tuple[Array, Array]:
        """The cells on the straight lines from point to point."""
        points, owners = spans(self._starts[rows], self._starts[rows + 1])
        counts = 1 + (4 * self._steps[points]).astype(np.int64)
        parts, steps = spans(0 * counts, counts)
        here, there = self._places[points], self._places[points + (counts > 1)]
        return owners[steps], _codes(here[steps] + ((there - here) / counts[:, None])[steps] * parts[:, None])

    def _widened(self, rows: Array) -> tuple[Array, Array]:
        """The fine cells where a run may have been: near its line, and further from it far from any point."""
        runs = (FINE * self._places[self._starts[row] : self._starts[row + 1]] for row in rows)
        cells = [_band(points, min(max(BAND, JITTERS * _jitter(points[1:-1])), WIDEST)) for points in runs]
        return np.arange(len(rows)).repeat(list(map(len, cells))), np.concatenate(cells)


def _codes(places: Array) -> Array:
    whole = places.astype(np.int64)
    return (whole[:, 0] << _AXIS_BITS) + whole[:, 1]


def _patterns(rows: Array, cells_of: Callable[[Array], tuple[Array, Array]]) -> Patterns:
    """`cells_of` gives the cells of some runs, with repeats, and before them the place of the run that each is of."""
    sizes, codes = [np.zeros(1, np.int64)], [np.empty(0, np.int64)]
    for first in range(0, len(rows), _RUNS_AT_ONCE):
        owners, cells = cells_of(rows[first : first + _RUNS_AT_ONCE])
        owners, cells = np.divmod(distinct((owners << 2 * _AXIS_BITS) + cells), 1 << 2 * _AXIS_BITS)
        sizes.append(np.bincount(owners))
        codes.append(cells)
    return Patterns(np.concatenate(sizes).cumsum(), np.concatenate(codes))


def _jitter(points: Array) -> float:
    """How far a point usually lies from the line through its neighbours."""
    across, out = points[2:] - points[:-2], points[1:-1] - points[:-2]
    widths = np.maximum(np.hypot(*across.T), 1e-9)
    if len(points) < JITTER_POINTS or np.median(widths) > 2 * JITTER_STEP:
        return 0.0
    return float(np.median(np.abs(across[:, 0] * out[:, 1] - across[:, 1] * out[:, 0]) / widths))


@compiled
def _band(points: Array, band: float) -> Array:
    x, y, last = points[0, 0], points[0, 1], len(points) - 1
    found = [(int(x) << _AXIS_BITS) + int(y)]
    for at in range(1, last + 1):
        east, north = points[at, 0] - x, points[at, 1] - y
        if at == last or math.hypot(east, north) >= 1:
            _widen(found, x, y, east, north, band, at == 1, at == last)
            x, y = x + east, y + north
    return np.array(found)


@compiled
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
                    found.append((column << _AXIS_BITS) + line)
