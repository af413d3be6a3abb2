"""A trip, and the rule that cuts trips from a vehicle's reads. Times are microseconds since 1970 UTC."""

from typing import Any, NamedTuple

import polars as pl

from app.feed.read import ENTRY, EXIT

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
FOREVER = 1 << 62


class Trip(NamedTuple):
    """What a set of reads says, before repair. Each label is that of the earliest read that has one.

    Class, medium and lane are never an exit's: a model would learn from them what it cannot know on the road.
    """

    trip_id: str
    vehicle_id: str | None
    vehicle_class: str | None
    medium: str | None
    lane: str | None
    entry_id: str | None
    entered: int | None
    exit_id: str | None
    exited: int | None
    started: int
    last_seen: int
    gantries: list[str]
    times: list[int]


TRIP_SCHEMA = pl.Schema(
    {
        **dict.fromkeys(("trip_id", "vehicle_id", "vehicle_class", "medium", "lane", "entry_id"), pl.String()),
        "entered": pl.Int64(),
        "exit_id": pl.String(),
        **dict.fromkeys(("exited", "started", "last_seen"), pl.Int64()),
        "gantries": pl.List(pl.String),
        "times": pl.List(pl.Int64),
    }
)


def trips_in_frame(trips: pl.DataFrame) -> list[Trip]:
    return list(map(Trip._make, zip(*(trips[name].to_list() for name in Trip._fields), strict=True)))


def until(trips: pl.DataFrame, as_of: pl.Series | int) -> pl.DataFrame:
    """Each trip as its reads up to that time showed it."""
    time = pl.col("as_of")
    entered, exited = pl.col("entered") <= time, pl.col("exited") <= time
    passed = (pl.col("times") - time).list.eval(pl.element() <= 0).list.sum()
    return (
        trips.with_columns(as_of=pl.lit(as_of, pl.Int64) if isinstance(as_of, int) else as_of)
        .with_columns(passed=passed)
        .with_columns(
            pl.when(entered).then(pl.col("entry_id", "entered")),
            pl.when(exited).then(pl.col("exit_id", "exited")),
            pl.col("gantries", "times").list.head("passed"),
        )
        .with_columns(last_seen=pl.max_horizontal("started", "entered", "exited", pl.col("times").list.last()))
        .select(*TRIP_SCHEMA)
    )


def begins_trip(kind: Any, previous_kind: Any, gap: Any, silence: int) -> Any:
    """Whether a read without a trip id begins a new trip of its vehicle. Takes numbers or polars expressions.

    >>> begins_trip(ENTRY, EXIT, 5 * MINUTE, HOUR)
    True
    """
    return (((kind == ENTRY) | (previous_kind == EXIT)) & (gap > 0)) | (gap > silence)
