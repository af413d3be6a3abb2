"""Plants abnormal trips and faulty gantries in a day's reads, simulated or real, and labels them."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl

from app.feed.read import CAMERA, GANTRY
from app.simulation.anomalies import Anomalies, Trip, gantries_passed, second_id
from app.simulation.province import Province, seeded
from app.simulation.ways import Ways

LEAST_GANTRIES = 4
TRIES = 60  # trips that are looked at for each one planted
CLONE_OVERLAP = 600  # seconds
FAULT_SECONDS, CLOCK_SECONDS, LATE_SECONDS, MISSED_SHARE = 2 * 3600, 300, 1800, 0.6
FAULTS = ("gantry_silent", "gantry_missing", "gantry_clock", "gantry_late")
_STREAM = 4
_TIME = pl.Datetime("us", "UTC")
LABEL_SCHEMA = {
    **dict.fromkeys(("kind", "trip_id", "other_trip_id", "point_id"), pl.String),
    **dict.fromkeys(("since", "until"), pl.Int64),
}
Label = tuple[str, str | None, str | None, str | None, int, int]


class Planted(NamedTuple):
    """`labels` has `kind`, `trip_id`, `other_trip_id` (of two trips), `point_id` (of a gantry), `since` and `until`."""

    reads: pl.DataFrame
    labels: pl.DataFrame


def plant(
    reads: pl.DataFrame,
    seed: int,
    trips: int,
    faults: int = 0,
    province: Province | None = None,
    earlier: pl.DataFrame | None = None,
    steady_exits: frozenset[str] = frozenset(),
) -> Planted:
    """Up to this many trips and gantry faults of each kind. `reads` have an `arrival`; `earlier` are of days before."""
    rng, times = seeded(seed, _STREAM), pl.col("time", "arrival")
    reads = reads.with_columns(times.dt.epoch("ms") / 1000)
    known = (reads.clear() if earlier is None else earlier).select("vehicle_id", "vehicle_class").drop_nulls()
    anomalies = Anomalies(rng, Ways(reads, province), dict(known.unique().sort(pl.all()).iter_rows()), {*steady_exits})
    reads, labels = _plant_trips(rng, reads, anomalies, trips)
    reads, broken = _plant_faults(rng, reads, faults)
    return Planted(
        reads.with_columns((times * 1000).round().cast(pl.Int64).mul(1000).cast(_TIME)).sort("arrival"),
        pl.DataFrame(labels + broken, LABEL_SCHEMA, orient="row").with_columns(
            (pl.col("since", "until") * 1_000_000).cast(_TIME)
        ),
    )


def _plant_trips(
    rng: np.random.Generator, reads: pl.DataFrame, anomalies: Anomalies, count: int
) -> tuple[pl.DataFrame, list[Label]]:
    """Each is its vehicle's last trip of the day, so that making it longer runs into no other."""
    ends = (
        reads.drop_nulls(["trip_id", "vehicle_id"])
        .group_by("trip_id", "vehicle_id")
        .agg(started=pl.min("time"), gantries=pl.col("point_id").filter(pl.col("kind") == GANTRY).n_unique())
        .filter(pl.col("started") == pl.max("started").over("vehicle_id"), pl.col("gantries") >= LEAST_GANTRIES)
        .sort("trip_id")
        .unique("vehicle_id", keep="first", maintain_order=True)
    )
    chosen = ends[rng.permutation(len(ends))[: TRIES * count]]["trip_id"]
    waiting: dict[str, Trip] = {trip_id: [] for trip_id in chosen}
    for read in reads.filter(pl.col("trip_id").is_in(chosen.implode())).sort("time", "kind").iter_rows(named=True):
        waiting[read["trip_id"]].append(read)

    made: Trip = []
    labels: list[Label] = []
    used: list[Trip] = []

    def note(kind: str, trip: Trip, trip_id: str, other: str | None) -> None:
        made.extend(trip)
        times = [int(read["time"]) for read in trip]
        labels.append((kind, trip_id, other, None, min(times), max(times)))

    for kind, make in reversed(anomalies.makers.items()):  # the choosiest first
        goal = len(labels) + count
        for trip_id, trip in list(waiting.items()):
            if len(labels) < goal and (changed := make(trip, gantries_passed(trip))):
                used.append(waiting.pop(trip_id))
                note(kind, changed, trip_id, second_id(trip_id) if kind == "overlapping_trips" else None)
    for one, other in _far_apart(list(waiting.values()))[:count]:
        used += one, other
        clone = [read | {"vehicle_id": one[0]["vehicle_id"]} for read in other]
        note("two_places", one + clone, one[0]["trip_id"], other[0]["trip_id"])

    # Cameras would still show the drive as it was.
    starts = {trip[0]["vehicle_id"]: trip[0]["time"] for trip in used}
    since = (
        pl.col("vehicle_id").replace_strict(starts, default=None, return_dtype=pl.Float64) if starts else pl.lit(None)
    )
    gone = pl.col("trip_id").is_in([trip[0]["trip_id"] for trip in used]) | (pl.col("kind") == CAMERA) & (
        pl.col("time") >= since
    )
    return pl.concat([reads.filter(~gone.fill_null(False)), pl.DataFrame(made, reads.schema)]), labels


def _far_apart(trips: list[Trip]) -> list[tuple[Trip, Trip]]:
    """Pairs that pass gantries at the same time, and never the same one within that time."""
    passed = sorted(((gantries_passed(trip), trip) for trip in trips), key=lambda pair: pair[0][0]["time"])
    pairs = []
    for (ours, one), (theirs, other) in zip(passed[::2], passed[1::2], strict=False):
        end = min(ours[-1]["time"], theirs[-1]["time"])
        shared = Counter(read["point_id"] for read in ours + theirs if read["time"] <= end)
        if end - theirs[0]["time"] >= CLONE_OVERLAP and max(shared.values()) == 1:
            pairs.append((one, other))
    return sorted(pairs, key=lambda pair: pair[0][0]["trip_id"][::-1])


def _plant_faults(rng: np.random.Generator, reads: pl.DataFrame, count: int) -> tuple[pl.DataFrame, list[Label]]:
    """Each begins at a random read in the middle of the day's traffic, so busy gantries have most of them."""
    overhead, time, labels = pl.col("kind").is_in([GANTRY, CAMERA]), pl.col("time"), list[Label]()
    starts = reads.filter(time.is_between(time.quantile(0.1), time.quantile(0.7)), kind=GANTRY).sort("time", "point_id")
    starts = starts[rng.permutation(len(starts))].unique("point_id", keep="first", maintain_order=True)
    for kind, (gantry, since) in zip(FAULTS * count, starts.select("point_id", "time").iter_rows(), strict=False):
        hit = overhead & (pl.col("point_id") == gantry) & time.is_between(since, since + FAULT_SECONDS)
        if kind == "gantry_clock":
            reads = reads.with_columns(time + hit.cast(pl.Int8) * float(rng.choice([-CLOCK_SECONDS, CLOCK_SECONDS])))
        elif kind == "gantry_late":
            reads = reads.with_columns(pl.col("arrival") + hit.cast(pl.Int8) * float(LATE_SECONDS))
        else:
            reads = reads.filter(
                ~(hit & pl.Series(rng.random(len(reads)) < (MISSED_SHARE if "missing" in kind else 1)))
            )
        labels.append((kind, None, None, gantry, int(since), int(since) + FAULT_SECONDS))
    return reads, labels
