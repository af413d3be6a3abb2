"""Orders the points of tracks, drops those that mislead, and splits logs into trips."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from app.ragged import runs
from app.tracks import faults

STAY_MINUTES = 20.0
_POINTS_AT_ONCE = 100_000


@dataclass(frozen=True)
class Cleaned:
    points: pl.DataFrame  # by track, as they first came, then by time; `trip` numbers all trips from 0
    dropped: dict[str, int]  # points, by cause


def clean_tracks(points: pl.DataFrame, stay_minutes: float = STAY_MINUTES) -> Cleaned:
    """Needs `track_id`, `time`, `lon` and `lat`, and keeps other columns. Every track keeps at least one point.

    A trip ends where the vehicle stays for `stay_minutes`, or is silent for that long and at least an hour.
    """
    points, track = in_order(points)
    seconds = points["time"].dt.epoch("us").to_numpy() / 1e6
    lon, lat = (points[name].cast(pl.Float64).to_numpy() for name in ("lon", "lat"))
    starts = runs(track)
    verdicts, begins = np.zeros(len(track), np.uint8), np.zeros(len(track), np.bool_)
    cuts = np.unique(starts.searchsorted([*range(0, len(track), _POINTS_AT_ONCE), len(track)]))
    for first, last in pairwise(cuts):
        its, own = slice(starts[first], starts[last]), starts[first : last + 1] - starts[first]
        verdicts[its], begins[its] = faults.judge(own, seconds[its], lon[its], lat[its], 60.0 * stay_minutes)
    kept = verdicts == faults.KEPT
    counts = np.bincount(verdicts, minlength=len(faults.CAUSES) + 1)[1:]
    points = points.filter(kept).with_columns(trip=np.cumsum(begins[kept], dtype=np.int64) - 1)
    return Cleaned(points, dict(zip(faults.CAUSES, map(int, counts), strict=True)))


def in_order(points: pl.DataFrame) -> tuple[pl.DataFrame, faults.Indices]:
    blocks = points["track_id"].rle().struct.unnest()
    first = blocks.with_row_index().select(pl.col("index").first().over("value")).to_series()
    track = np.repeat(first.to_numpy().astype(np.int64), blocks["len"].to_numpy())
    time, next_track = points["time"].to_physical().to_numpy(), np.diff(track)
    if ((next_track > 0) | ((next_track == 0) & (np.diff(time) >= 0))).all():
        return points, track
    order = pl.DataFrame({"track": track, "time": time}).select(pl.arg_sort_by("track", "time", maintain_order=True))
    return points[order.to_series()], track[order.to_series().to_numpy()]
