"""What a segment took, from the vehicles that were read at both its ends. Everything that times one does it so."""

import numpy as np
import polars as pl

from app.network.learn import visits_of
from app.network.network import Network
from app.travel.grid import STEP
from app.travel.routing import Array
from app.trips.trip import DAY, HOUR, SECOND

QUICKEST = 0.4  # of the usual time: a quicker one is made up, as when a missed charge is taken at the next gantry
LONGEST = 3 * HOUR
LONGEST_TRIP = DAY  # a later read is a stray
PRIOR_VEHICLES = 2  # at the usual time, so that a few that stopped for lunch on an empty road are no jam
STOP_RATIO, STOP_SECONDS = 1.35, 45  # over the time of the quicker vehicles around it


def is_timed(seconds: Array, usual: Array) -> Array:
    return (seconds > QUICKEST * usual) & (seconds <= LONGEST / SECOND)


def driven_seconds(passages: pl.DataFrame, *group: str) -> pl.Series:
    """Each passage's `seconds`, or null if it stopped on the way. A `group` shares a segment, a time and its `usual`.

    A jam holds up everybody. So a vehicle has stopped if it took far longer than the quickest third of its group.
    """
    prior = passages.unique(group).select(*group, seconds="usual")
    company = pl.concat([passages.select(*group, "seconds"), *[prior] * PRIOR_VEHICLES])
    quick = company.group_by(group).agg(quick=pl.col("seconds").quantile(1 / 3, "higher"))
    seconds, limit = pl.col("seconds"), STOP_RATIO * pl.max_horizontal("quick", "usual") + STOP_SECONDS
    joined = passages.join(quick, group, "left", maintain_order="left")
    return joined.select(pl.when(seconds <= limit).then(seconds)).to_series()


def passages_of(trips: pl.DataFrame, network: Network) -> pl.DataFrame:
    """`step`, `source`, `target`, `vehicle_class`, `seconds` and `usual` of each timed passage between two gantries.

    A passage counts for the step in which it ended, which is when it becomes known.
    """
    gantries = set(network.gantries.values())
    segments = pl.DataFrame(
        [(one.source, one.target, one.seconds) for one in network.segments if {one.source, one.target} <= gantries],
        {"source": pl.Int64, "target": pl.Int64, "usual": pl.Float64},
        orient="row",
    )
    trip, node, time = (column.to_numpy() for column in visits_of(trips, network))
    ends = np.flatnonzero((trip[1:] == trip[:-1]) & (time[1:] - trips["started"].to_numpy()[trip[1:]] <= LONGEST_TRIP))
    hops = {
        "step": time[ends + 1] // STEP,
        "source": node[ends],
        "target": node[ends + 1],
        "vehicle_class": trips["vehicle_class"].gather(trip[ends]),
        "seconds": (time[ends + 1] - time[ends]) / SECOND,
    }
    passages = pl.DataFrame(hops).join(segments, ["source", "target"])
    return passages.filter(is_timed(passages["seconds"].to_numpy(), passages["usual"].to_numpy()))


def five_minute_times(passages: pl.DataFrame, network: Network) -> pl.DataFrame:
    """By `step` and series: the median seconds of those that did not stop as `value`, and the `volume` of all."""
    cell, codes = ("step", "source", "target"), pl.lit(pl.Series(network.codes, dtype=pl.String))
    driven = passages.with_columns(seconds=driven_seconds(passages, *cell))
    both = pl.concat([driven.drop_nulls("vehicle_class"), driven.with_columns(vehicle_class=pl.lit(None, pl.String))])
    cells = both.group_by(*cell, "vehicle_class").agg(value=pl.median("seconds"), volume=pl.len()).drop_nulls("value")
    ends = {"from_id": codes.gather(pl.col("source")), "to_id": codes.gather(pl.col("target"))}
    return cells.select("step", "vehicle_class", "value", "volume", **ends)
