"""Whole trips cut short, with what happened next: what the models are tuned and scored on."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from app.prediction.arrays import Array
from app.prediction.history import LEAVE, History
from app.prediction.queries import Labels, Queries, knows_last_gantry, queries_in
from app.prediction.roads import Roads
from app.trips.past import Past, past_from_trips
from app.trips.repair import Repair
from app.trips.trip import MINUTE, SECOND, TRIP_SCHEMA, until

SNAPSHOT = 15 * MINUTE


@dataclass(frozen=True)
class Cases:
    """The truth is the trip's repaired sequence. A time that no read shows is NaN."""

    answerable: Array  # whether the model has seen the last gantry so far
    as_of: Array
    queries: Queries
    past: Past
    next: Array  # a node, LEAVE, or -2 where no road explains it
    next_time: Array  # of the next gantry's read, or of the exit's
    last: Array  # the last gantry
    last_time: Array
    exit_time: Array


def at_reads(history: History, trips: Array, most: int) -> pl.DataFrame:
    """`trip` and `as_of` for a seeded sample of these trips' entry and gantry reads."""
    chosen = history.trips.with_row_index("trip")[trips].filter(pl.col("trip").is_in(history.steps["trip"].implode()))
    reads = (
        chosen.select("trip", "exited", as_of=pl.concat_list("entered", "times")).explode("as_of").drop_nulls("as_of")
    )
    reads = reads.filter(pl.col("exited").is_null() | (pl.col("as_of") < pl.col("exited")))
    return reads.select("trip", "as_of")[np.random.default_rng(0).permutation(len(reads))[:most]]


def at_snapshots(history: History, silence: int, most: int) -> pl.DataFrame:
    """`trip` and `as_of` for a seeded sample of the trips in transit at each quarter of an hour."""
    trips = history.trips.with_row_index("trip").filter(pl.col("trip").is_in(history.steps["trip"].implode()))
    reads = trips.select("trip", "exited", time=pl.concat_list("entered", "times")).explode("time").drop_nulls("time")
    end = pl.min_horizontal(pl.col("time") + silence, "exited", history.trips["started"][-1])
    quarters = pl.int_ranges(pl.col("time") // SNAPSHOT + 1, (end - 1) // SNAPSHOT + 1)
    moments = reads.select("trip", as_of=quarters * SNAPSHOT).explode("as_of").drop_nulls().unique(maintain_order=True)
    return moments[np.random.default_rng(0).permutation(len(moments))[:most]]


def make_cases(
    history: History, cuts: pl.DataFrame, earlier: pl.DataFrame, roads: Roads, labels: Labels, repair: Repair
) -> Cases:
    """Cut each `trip` of the history at `as_of`. `earlier` has the trips that habit may come from."""
    whole = history.trips.select(*TRIP_SCHEMA)[cuts["trip"]]
    trips = until(whole, cuts["as_of"])
    queries = queries_in(trips, repair, roads, labels)
    steps = history.steps.filter(pl.col("trip").is_in(cuts["trip"].implode())).with_columns(
        next_time=pl.when(pl.col("seconds").is_not_null()).then(pl.col("time").shift(-1))
    )
    ends = steps.group_by("trip").agg(last=pl.last("node"), last_time=pl.last("time"))
    asked = cuts.with_row_index("case").with_columns(
        node=queries.node, seen=queries.seen * SECOND, exited=whole["exited"]
    )
    nearest = (
        asked.join(steps, on=["trip", "node"], how="left")
        .sort("case", (pl.col("time") - pl.col("seen")).abs())
        .unique("case", keep="first", maintain_order=True)
        .join(ends, on="trip", how="left", maintain_order="left")
    )
    following = pl.col("next")
    times = nearest.select(
        pl.when(following == LEAVE).then("exited").otherwise("next_time").alias("next_time"),
        "last_time",
        "exited",
    )
    next_time, last_time, exit_time = times.cast(pl.Float64).fill_null(np.nan).to_numpy().T / SECOND
    return Cases(
        trips.select(knows_last_gantry(roads.network)).to_series().to_numpy(),
        cuts["as_of"].to_numpy() / SECOND,
        queries,
        past_from_trips(earlier, trips),
        nearest["next"].fill_null(-2).to_numpy(),
        next_time,
        nearest["last"].to_numpy(),
        last_time,
        exit_time,
    )
