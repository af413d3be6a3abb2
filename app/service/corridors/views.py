"""Families and their runs as users get them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl
from typing_extensions import TypedDict

from app.service.corridors.options import Progress
from app.tracks.corridors.art1 import MAX_CATEGORIES
from app.tracks.corridors.families import Evidence
from app.tracks.corridors.growth import RUN_SCHEMA, add_runs, code_of
from app.tracks.corridors.saved import FamilySet, Route
from app.trips.trip import SECOND

CLUSTERING_FROM = 0.7  # of the work


class TravelTime(TypedDict):
    """The median, and the 10th and 90th percentiles. Stops on the way count."""

    runs: int
    minutes: float
    minutes_low: float
    minutes_high: float


class ClassTime(TravelTime):
    vehicle_class: str | None


class FamilyView(TravelTime):
    """`route` (longitude and latitude in WGS-84), `gantries` and `km` are those of one typical run."""

    corridor: int
    share: float
    km: float | None
    classes: list[ClassTime]
    route: list[tuple[float, float]]
    gantries: list[str] | None


class RunLine(TypedDict):
    corridor: int
    route: list[list[float]]


@dataclass(frozen=True)
class Corridors:
    """`families` count every run that `saved` holds; `runs` are those of this input, with corridor 0 for none."""

    families: list[FamilyView]
    runs: pl.DataFrame  # track_id or trip_id, corridor, vehicle_id, vehicle_class, start, end (ISO 8601), minutes
    saved: FamilySet
    warnings: list[str]
    lines: list[RunLine] = field(default_factory=list)  # of some of the runs, if they are tracks

    def run_rows(self) -> Iterator[dict[str, Any]]:
        return self.runs.iter_rows(named=True)


def clustered(
    saved: FamilySet,
    runs: pl.DataFrame,
    evidence: Evidence,
    route_of: Callable[[int], Route],
    zone: ZoneInfo,
    warnings: list[str],
    progress: Progress,
) -> Corridors:
    """`runs` has the id first, and `vehicle_id`, `vehicle_class`, `start` and `end`."""
    name = runs.columns[0]
    keys = [code_of(f"{its} {start}") for its, start in runs.select(name, "start").iter_rows()]
    runs = runs.with_columns(key=pl.Series(keys, dtype=pl.Int64), seconds=(pl.col("end") - pl.col("start")) // SECOND)

    def advance(share: float) -> None:
        progress("clustering", CLUSTERING_FROM + (1 - CLUSTERING_FROM) * share)

    advance(0)
    corridors, saved = add_runs(saved, runs.with_columns(pl.col("seconds").clip(0)), evidence, route_of, advance)
    if unplaced := int((corridors == 0).sum()):
        advice = f"fit none of the families, of which there are at most {MAX_CATEGORIES:,}: try a lower vigilance"
        warnings = [*warnings, f"{unplaced:,} runs have corridor 0, since they {advice}"]
    times = pl.col("start", "end").cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone.key)
    shown = runs.with_columns(times.dt.strftime("%Y-%m-%dT%H:%M:%S%:z"), corridor=corridors).select(
        name, "corridor", "vehicle_id", "vehicle_class", "start", "end", minutes=(pl.col("seconds") / 60).round(1)
    )
    return Corridors(family_views(saved), shown, saved, warnings)


def family_views(saved: FamilySet) -> list[FamilyView]:
    """Largest first."""
    runs, minutes = pl.DataFrame(saved.runs, RUN_SCHEMA, orient="row"), pl.col("seconds") / 60
    levels = {"minutes": 0.5, "minutes_low": 0.1, "minutes_high": 0.9}
    times = [pl.len().alias("runs"), *(minutes.quantile(at, "linear").round(1).alias(n) for n, at in levels.items())]
    by_class = runs.group_by("corridor", "vehicle_class").agg(times).sort(-pl.col("runs").cast(int), "vehicle_class")
    classes = by_class.rows_by_key("corridor", named=True)
    totals = runs.filter(pl.col("corridor") > 0).group_by("corridor").agg(times)
    views: list[Any] = []
    for row in totals.sort("runs", "corridor", descending=[True, False]).iter_rows(named=True):
        route, share = saved.families[row["corridor"] - 1].route, round(row["runs"] / len(runs), 5)
        own = {"classes": classes[row["corridor"]], "route": route.places, "gantries": route.gantries}
        views.append({"corridor": row["corridor"], "share": share, "km": route.km} | row | own)
    return views
