"""Which of a batch's gantry reads came late. Only the order of arrival shows it, so it is noted at ingest."""

import polars as pl

from app.feed.read import GANTRY
from app.trips.trip import MINUTE, SECOND

AROUND = 101  # reads, whose median is the time that the feed has reached
FEW_GANTRIES, NEWS = 2, 0.05  # where more than this share is late besides those gantries' reads, it is the feed


def late_reads(reads: pl.DataFrame, now: int, late_minutes: float) -> pl.DataFrame:
    """The `reads` and summed `seconds` of delay, by `point_id` and the `minute` of event time in which they came."""
    time = pl.col("time").dt.epoch("us")
    reached = time.rolling_median(AROUND).cum_max().cast(pl.Int64).fill_null(0).clip(now)
    owner = pl.coalesce("trip_id", "vehicle_id")
    by_trip = (owner == owner.shift(-1)).fill_null(False)  # a source that is in this order shows no arrivals
    late = (
        reads.lazy()
        .select("point_id", "kind", by_trip=by_trip, minute=reached // MINUTE, seconds=(reached - time) // SECOND)
        .filter(pl.col("seconds") > 60 * late_minutes, kind=GANTRY, by_trip=False)
        .group_by("point_id", "minute")
        .agg(reads=pl.len(), seconds=pl.sum("seconds"))
        .collect()
    )
    if len(late) > FEW_GANTRIES:
        by_gantry = late.group_by("point_id").agg(pl.sum("reads"))["reads"].sort(descending=True)
        if by_gantry[FEW_GANTRIES:].sum() > NEWS * len(reads):
            return late.clear()
    return late
