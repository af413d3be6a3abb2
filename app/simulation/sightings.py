"""Trips as the oracle sees them: reads only, placed on the simulator's graph."""

from dataclasses import dataclass
from datetime import date, timedelta

import polars as pl

from app.feed.read import ENTRY, EXIT, GANTRY
from app.simulation.arrays import Ints
from app.simulation.codes import BEIJING
from app.simulation.province import Province

LONGEST_TRIP = timedelta(hours=36)  # later reads are strays


@dataclass(frozen=True, slots=True)
class Sighting:
    """What has been read of one trip. `entry` and `exit` are terminals, where a station recorded them."""

    trip_id: str
    vehicle_id: str | None
    vehicle_class: int
    obu: bool
    entry: int | None
    exit: int | None
    links: Ints  # in the order of their times
    day: date
    start_h: float  # hours after that day's midnight
    end_h: float


def sight(province: Province, reads: pl.DataFrame) -> list[Sighting]:
    """One sighting for each trip id, earliest first."""
    kind, time = pl.col("kind"), pl.col("time")
    terminal = pl.col("point_id").replace_strict(
        province.stations["point_id"], range(len(province.stations)), default=None
    )
    link = pl.col("point_id").replace_strict(province.gantries["point_id"], range(len(province.gantries)), default=None)
    midnight = time.first().dt.truncate("1d")
    trips = (
        reads.filter(pl.col("trip_id").is_not_null(), time <= time.min().over("trip_id") + LONGEST_TRIP)
        .with_columns(time.dt.replace_time_zone(None) + BEIJING.utcoffset(None), terminal=terminal, link=link)
        .sort("time", maintain_order=True)
        .group_by("trip_id", maintain_order=True)
        .agg(
            pl.col("vehicle_id").first(),
            pl.col("vehicle_class").first().cast(pl.Int64),
            obu=pl.col("medium").first() == "OBU",
            entry=pl.col("terminal").filter(kind == ENTRY).first(),
            exit=pl.col("terminal").filter(kind == EXIT).first(),
            links=pl.col("link").filter(kind == GANTRY).unique(maintain_order=True),
            day=time.first().dt.date(),
            start_h=(time.first() - midnight).dt.total_seconds() / 3600,
            end_h=(time.last() - midnight).dt.total_seconds() / 3600,
        )
    )
    rows = trips.drop("links").iter_rows(named=True)
    return [Sighting(**row, links=links.to_numpy()) for row, links in zip(rows, trips["links"], strict=True)]
