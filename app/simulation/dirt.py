"""What goes wrong between the road and the feed."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Self

import numpy as np
import polars as pl

from app.errors import BadInput
from app.feed.read import CAMERA, ENTRY, EXIT, GANTRY
from app.simulation.arrays import Bools
from app.simulation.drivers import DAY, HOUR


@dataclass(frozen=True, slots=True)
class Dirt:
    """The chance of each fault."""

    # For each passage under a gantry:
    missed: float = 0.003
    made_up: float = 0.02  # stamped 0 to 5 s before the next gantry's read
    swapped: float = 0.003  # exchanges its time with the next gantry's read
    repeated: float = 0.003  # read again seconds later, under another record id
    opposite_beside: float = 0.002
    opposite_instead: float = 0.001
    camera: float = 0.05  # a plate read as well, with no trip id
    # For each trip:
    missing_exit: float = 0.3  # of those that leave at a lossy station
    entry_only: float = 0.005  # all reads but the entry are lost
    double_entry: float = 0.003  # a second entry seconds before, on the other medium, whose pass id is never seen again
    unknown_plate: float = 0.005
    placeholder_id: float = 0.001
    stray: float = 0.0001  # one more read of a gantry, two to six days later
    # For each read:
    late: float = 0.005  # uploaded five minutes to four hours late
    redelivered: float = 0.003
    # For each station:
    lossy_stations: float = 0.1
    outages: Sequence[tuple[str, datetime, datetime]] = ()  # gantry, from, until; its camera is down too

    def __post_init__(self) -> None:
        for name in _RATES:
            if not 0 <= getattr(self, name) <= 1:
                raise BadInput(f"The rate `{name}` is a chance from 0 to 1, not {getattr(self, name)}.")
        for gantry, start, end in self.outages:
            if start.tzinfo is None or end.tzinfo is None or end <= start:
                raise BadInput(f"The outage of {gantry} needs a start and a later end, both with a time zone.")

    @classmethod
    def none(cls) -> Self:
        return cls(**dict.fromkeys(_RATES, 0.0), outages=())


_RATES = [field.name for field in fields(Dirt) if field.name != "outages"]


def observe(
    rng: np.random.Generator, dirt: Dirt, trips: pl.DataFrame, passages: pl.DataFrame, lossy: Bools
) -> pl.DataFrame:
    """The reads of these trips: trip, kind, point (a link or a terminal), second, lane and twin.

    `twin` marks the extra entry of a double entry. Passages come trip by trip, in road order. `lossy` is by terminal.
    """
    entries = _station_reads(trips, ENTRY, "origin", "start")
    exits = _station_reads(trips, EXIT, "destination", "end")
    twins = _shifted(rng, _some(rng, entries, dirt.double_entry), -20, -2).with_columns(twin=True)
    overhead = _gantry_reads(rng, dirt, passages)
    recorded = _happens(rng, len(exits), 1 - dirt.missing_exit) | ~lossy[exits["point"].to_numpy()]
    on_road = pl.concat([overhead, exits.filter(recorded)])
    lost = _happens(rng, len(trips), dirt.entry_only) & trips["origin_id"].is_not_null().to_numpy()
    return pl.concat([entries, twins, on_road.filter(~lost[on_road["trip"].to_numpy()])])


def upload(rng: np.random.Generator, dirt: Dirt, reads: pl.DataFrame) -> pl.DataFrame:
    """Give reads a `record` number and an `arrival`, in seconds, and deliver them in that order, some twice."""
    delay = rng.uniform(0.3, 4, len(reads))
    late = _happens(rng, len(reads), dirt.late)
    delay[late] = np.exp(rng.uniform(np.log(300), np.log(4 * HOUR), late.sum()))
    reads = reads.with_row_index("record").with_columns(arrival=pl.col("second") + delay)
    again = _some(rng, reads, dirt.redelivered)
    again = again.with_columns(pl.col("arrival") + rng.uniform(1, 120, len(again)))
    return pl.concat([reads, again], rechunk=True).sort("arrival")


def _station_reads(trips: pl.DataFrame, kind: int, terminal: str, second: str) -> pl.DataFrame:
    """Nothing is recorded at a border but the gantry next to it."""
    return trips.filter(pl.col(f"{terminal}_id").is_not_null()).select(
        "trip", point=terminal, second=second, lane=pl.lit(None, pl.Int64), kind=pl.lit(kind, pl.UInt8), twin=False
    )


def _gantry_reads(rng: np.random.Generator, dirt: Dirt, passages: pl.DataFrame) -> pl.DataFrame:
    true = passages.select(
        "trip", point="link", second="second", lane="lane", kind=pl.lit(GANTRY, pl.UInt8), twin=False
    )
    trip, link, second = true["trip"].to_numpy(), true["point"].to_numpy(), true["second"].to_numpy().copy()
    has_next = np.diff(trip, append=-1) == 0

    made_up = np.flatnonzero(has_next & _happens(rng, len(trip), dirt.made_up))
    second[made_up] = second[made_up + 1] - rng.integers(0, 6, len(made_up))
    swapped = np.flatnonzero(has_next & _happens(rng, len(trip), dirt.swapped))
    swapped = swapped[np.diff(swapped, prepend=-2) > 1]
    second[swapped], second[swapped + 1] = second[swapped + 1], second[swapped]
    reads = true.with_columns(second=second, point=link ^ _happens(rng, len(trip), dirt.opposite_instead))
    reads = _some(rng, reads, 1 - dirt.missed)

    last = true.filter(~has_next)
    return pl.concat(
        [
            reads,
            _shifted(rng, _some(rng, reads, dirt.repeated), 1, 10),
            _shifted(rng, _some(rng, reads, dirt.opposite_beside), -2, 2).with_columns(pl.col("point").xor(1)),
            _shifted(rng, _some(rng, last, dirt.stray), 2 * DAY, 6 * DAY),
            _some(rng, true, dirt.camera).with_columns(kind=pl.lit(CAMERA, pl.UInt8)),
        ]
    )


def _happens(rng: np.random.Generator, count: int, chance: float) -> Bools:
    return rng.random(count) < chance


def _some(rng: np.random.Generator, reads: pl.DataFrame, chance: float) -> pl.DataFrame:
    return reads.filter(_happens(rng, len(reads), chance))


def _shifted(rng: np.random.Generator, reads: pl.DataFrame, least: int, most: int) -> pl.DataFrame:
    return reads.with_columns(pl.col("second") + rng.integers(least, most + 1, len(reads)))
