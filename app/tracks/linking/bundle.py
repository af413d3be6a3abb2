"""Many tracks as arrays, without the points that would mislead."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from app.ragged import Array, offsets, owners, ranges, runs
from app.tracks import faults
from app.tracks.clean import in_order
from app.tracks.datum import METRES_A_DEGREE

_STRAY_END_M, _STRAY_END_SPEED = 2000.0, 25.0


@dataclass(frozen=True)
class Bundle:
    """Track i is the points from `first[i]` up to `first[i + 1]`, in time order. None is empty."""

    first: Array
    seconds: Array  # since 1970
    lon: Array
    lat: Array

    def __len__(self) -> int:
        return len(self.first) - 1

    @property
    def sizes(self) -> Array:
        return np.diff(self.first)

    @property
    def begins(self) -> Array:
        return self.seconds[self.first[:-1]]

    @property
    def ends(self) -> Array:
        ends: Array = self.seconds[self.first[1:] - 1]
        return ends

    def take(self, tracks: Array) -> "Bundle":
        return self.points(ranges(self.first[tracks], sizes := self.first[tracks + 1] - self.first[tracks]), sizes)

    def points(self, rows: Array, sizes: Array) -> "Bundle":
        """These points, as tracks of these sizes."""
        return Bundle(offsets(sizes), self.seconds[rows], self.lon[rows], self.lat[rows])

    def where(self, kept: Array) -> "Bundle":
        return self.points(kept, np.bincount(owners(self.first)[kept], minlength=len(self)))

    def steps(self) -> Array:
        """Each point's metres from the one before, which is 0 for a track's first."""
        east = np.diff(self.lon, prepend=0) * np.cos(np.radians(self.lat))
        metres: Array = np.hypot(east, np.diff(self.lat, prepend=0)) * METRES_A_DEGREE
        metres[self.first[:-1]] = 0
        return metres


def joined(*parts: Bundle) -> Bundle:
    columns = (np.concatenate([getattr(part, name) for part in parts]) for name in ("sizes", "seconds", "lon", "lat"))
    return Bundle(offsets(next(columns)), *columns)


def bundle_of(points: pl.DataFrame) -> tuple[list[str], Bundle]:
    """The tracks' ids, as they first came, and the tracks."""
    points, track = in_order(points.select("track_id", "time", "lon", "lat"))
    first, seconds = runs(track), points["time"].dt.epoch("us").to_numpy() / 1e6
    tracks = Bundle(first, seconds, points["lon"].to_numpy(writable=True), points["lat"].to_numpy(writable=True))
    return points["track_id"].gather(first[:-1]).to_list(), cleaned(tracks)


def cleaned(tracks: Bundle) -> Bundle:
    """Standstill is kept: when a vehicle stops tells it from the one behind."""
    verdicts, _ = faults.judge(tracks.first, tracks.seconds, tracks.lon, tracks.lat, np.inf)
    tracks = tracks.where(np.isin(verdicts, (faults.KEPT, faults.STANDSTILL)))
    return tracks.where(~_stray_ends(tracks))


def _stray_ends(tracks: Bundle) -> Array:
    """An end of a sparse track can be far out and still be in reach. Losing a true one costs little."""
    steps, stray = tracks.steps(), np.zeros(len(tracks.seconds), np.bool_)
    speeds = steps / np.maximum(np.diff(tracks.seconds, prepend=0), 1e-3)
    first, last = (end[tracks.sizes > 2] for end in (tracks.first[:-1], tracks.first[1:] - 1))
    for end, step, beside in ((first, first + 1, first + 2), (last, last, last - 1)):
        stray[end] = (steps[step] > _STRAY_END_M) & (speeds[step] > np.maximum(_STRAY_END_SPEED, 1.5 * speeds[beside]))
    return stray
