"""A track as the Geohash cells that it runs through, as the paper of Li and Li prepares it."""

import math

import numpy as np

from app.ragged import Array, offsets, owners, spread
from app.tracks.compiled import compiled
from app.tracks.datum import METRES_A_DEGREE
from app.tracks.linking.bundle import Bundle

WINDOW, WINDOW_SECONDS = 3, 20.0  # of the mean filter; a mean of sparser points would cut corners
TOLERANCE = 0.25  # of the compression, in cells
USUAL_CELLS, MOST_CELLS = 6, 48  # of a track; in finer cells, two sightings of one track have little in common
MOST_HALVINGS = 8
PRECISIONS = range(3, 9)


def cell_degrees(precision: int) -> tuple[float, float]:
    """Width and height. Each character is five bits, which take turns at halving longitude and latitude."""
    return 360 / 2 ** math.ceil(2.5 * precision), 180 / 2 ** math.floor(2.5 * precision)


def geohashes(lon: Array, lat: Array, precision: int) -> Array:
    """As numbers, of which the usual text is base 32.

    >>> code = geohashes(np.array([-5.6]), np.array([42.6]), 5)[0]
    >>> "".join("0123456789bcdefghjkmnpqrstuvwxyz"[code >> shift & 31] for shift in (20, 15, 10, 5, 0))
    'ezs42'
    """
    (width, height), bits = cell_degrees(precision), 5 * precision
    column, row = ((lon + 180) // width).astype(np.int64), ((lat + 90) // height).astype(np.int64)
    last, other = (column, row) if bits % 2 else (row, column)
    codes = np.zeros(len(lon), np.int64)
    for bit in range(bits):
        codes |= ((other if bit % 2 else last) >> bit // 2 & 1) << bit
    return codes


def precision_for(tracks: Bundle) -> int:
    """The one at which a usual track's length is nearest to USUAL_CELLS cells."""
    length = max(float(np.median(np.add.reduceat(tracks.steps(), tracks.first[:-1]))), 1.0)
    return min(PRECISIONS, key=lambda precision: abs(math.log(length / _cell_metres(precision) / USUAL_CELLS)))


def cells_of(tracks: Bundle, precision: int) -> tuple[Array, Array]:
    """Each track's offset, and the cells of all. A long track keeps MOST_CELLS, evenly spread."""
    tracks = mean_filtered(tracks)
    tracks = filled(compressed(tracks, TOLERANCE * _cell_metres(precision)), precision)
    cells = geohashes(tracks.lon, tracks.lat, precision)
    new = np.diff(cells, prepend=-1) != 0
    new[tracks.first[:-1]] = True
    counts = np.bincount(owners(tracks.first)[new], minlength=len(tracks))
    kept = np.minimum(counts, MOST_CELLS)
    place, track = spread(np.zeros_like(kept), kept)
    return offsets(kept), cells[new][offsets(counts)[track] + place * counts[track] // kept[track]]


def mean_filtered(tracks: Bundle) -> Bundle:
    """Each point becomes the mean of itself and those just before it."""
    rows, values = np.arange(len(tracks.seconds)), np.array([tracks.seconds, tracks.lon, tracks.lat])
    total, count, begins = values.copy(), np.ones(len(rows)), tracks.first[owners(tracks.first)]
    for back in range(1, WINDOW):
        earlier = values[:, np.maximum(rows - back, 0)]
        counts = (rows - back >= begins) & (tracks.seconds - earlier[0] <= WINDOW_SECONDS)
        total += earlier * counts
        count += counts
    return Bundle(tracks.first, *(total / count))


def compressed(tracks: Bundle, tolerance_m: float) -> Bundle:
    """TD-TR: Douglas-Peucker by the distance from where the vehicle would be at that time."""
    kept, stack = np.zeros(len(tracks.seconds), np.bool_), np.zeros(tracks.sizes.max() + 1, np.int64)
    _keep_corners(tracks.first, tracks.seconds, tracks.lon, tracks.lat, tolerance_m / METRES_A_DEGREE, kept, stack)
    return tracks.where(kept)


def filled(tracks: Bundle, precision: int) -> Bundle:
    """Each gap is halved, and its halves again, until no step is longer than a cell."""
    values = np.array([tracks.seconds, tracks.lon, tracks.lat])
    onward = np.diff(values, append=0)
    onward[:, tracks.first[1:] - 1] = 0
    cells = (np.abs(onward[1:].T) / cell_degrees(precision)).max(axis=1)
    parts = 2 ** np.ceil(np.log2(cells.clip(1, 2**MOST_HALVINGS))).astype(np.int64)
    part, point = spread(np.zeros_like(parts), parts)
    return Bundle(offsets(parts)[tracks.first], *(values[:, point] + onward[:, point] * part / parts[point]))


def _cell_metres(precision: int) -> float:
    return math.sqrt(math.prod(cell_degrees(precision))) * METRES_A_DEGREE


@compiled
def _keep_corners(
    first: Array, seconds: Array, lon: Array, lat: Array, tolerance: float, kept: Array, ends: Array
) -> None:
    for track in range(len(first) - 1):
        anchor, depth = first[track], 1
        kept[anchor], ends[0], scale = True, first[track + 1] - 1, math.cos(math.radians(lat[anchor]))
        while depth:
            end, worst, corner = ends[depth - 1], tolerance**2, -1
            for at in range(anchor + 1, end):
                share = (seconds[at] - seconds[anchor]) / (seconds[end] - seconds[anchor])
                east = (lon[at] - lon[anchor] - share * (lon[end] - lon[anchor])) * scale
                north = lat[at] - lat[anchor] - share * (lat[end] - lat[anchor])
                if east * east + north * north > worst:
                    worst, corner = east * east + north * north, at
            if corner < 0:
                kept[end], anchor, depth = True, end, depth - 1
            else:
                ends[depth], depth = corner, depth + 1
