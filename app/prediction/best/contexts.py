"""Where trips ended, counted for each node by what else was known there."""

import msgspec
import numpy as np
import polars as pl

from app.prediction.arrays import Array, find, spread
from app.prediction.queries import Queries

_OF_THIS_TRIP = ("first", "origin", "class", "medium", "band", "hour", "pace", "approach")
_OF_THE_TRIP_BEFORE = ("came_from", "left_at")
FIELDS = ("node", "back1", "back3", "back6", "route", *_OF_THIS_TRIP, *_OF_THE_TRIP_BEFORE)

# The first two groups each go from the general to the particular, and each context backs off to the one before.
PATH = ((), ("back1",), ("back3",), ("back6",))
ORIGIN = (("route",), ("route", "origin"), ("route", "origin", "class"), ("route", "origin", "class", "medium"))
OTHER = (
    ("class",),
    ("first", "origin", "class", "band"),
    ("first", "class", "hour"),
    ("first", "class", "pace"),
    ("first", "origin", "class", "approach"),
    ("came_from",),
    ("first", "came_from", "left_at"),
)
CONTEXTS = PATH + ORIGIN + OTHER

_PACES = np.array([-0.12, -0.06, 0.0, 0.08, 0.2])
# A context's key is a sum of its fields times odd numbers. They are part of the stored format.
_ODD = np.array(
    [pow(0x9E3779B97F4A7C15, power, 2**64) for power in range(1, 1 + len(CONTEXTS) * len(FIELDS))], np.uint64
)
_MIX = _ODD.reshape(len(FIELDS), -1) * np.array([[name in ("node", *used) for used in CONTEXTS] for name in FIELDS])


class Counts(msgspec.Struct):
    keys: np.ndarray  # sorted; for each, its total and a range of the entries below
    totals: np.ndarray
    bounds: np.ndarray
    exits: np.ndarray
    counts: np.ndarray

    def look_up(self, queries: Queries, before: Array, band_of_slot: Array) -> tuple[Array, Array, Array, Array]:
        """The total by query and context; then the cell (one of those, flattened), exit and count of each entry."""
        rows = find(self.keys, (_fields(queries, before, band_of_slot) + 1).astype(np.uint64) @ _MIX)
        known, flat = rows >= 0, rows.ravel()
        entries, cell = spread(self.bounds[flat], (self.bounds[flat + 1] - self.bounds[flat]) * known.ravel())
        return self.totals[rows] * known, cell, self.exits[entries], self.counts[entries]


def count_contexts(queries: Queries, before: Array, band_of_slot: Array, exits: Array, weights: Array) -> pl.DataFrame:
    """The `weight` of each context's `key` and `exit`. Such frames add up, in `stored_counts`."""
    steps = pl.LazyFrame((_fields(queries, before, band_of_slot) + 1).astype(np.uint64), FIELDS, orient="row")
    steps = steps.with_columns(exit=exits.astype(np.int32), weight=weights.astype(np.float32))
    keys = [
        pl.sum_horizontal(
            pl.col(name) * pl.lit(int(odd), pl.UInt64) for name, odd in zip(FIELDS, mix, strict=True) if odd
        )
        for mix in _MIX.T
    ]
    return pl.concat(steps.group_by(key.alias("key"), "exit").agg(pl.sum("weight")).collect() for key in keys)


def stored_counts(counted: list[pl.DataFrame]) -> Counts:
    entries = pl.concat(counted).group_by("key", "exit").agg(pl.sum("weight")).sort("key", "exit")
    key, exits, counts = (column.to_numpy() for column in entries)
    starts = np.flatnonzero(np.append(True, key[1:] != key[:-1]))
    return Counts(key[starts], np.add.reduceat(counts, starts), np.append(starts, len(key)), exits, counts)


def _fields(queries: Queries, before: Array, band_of_slot: Array) -> Array:
    approach = (3 * np.log1p(queries.approach)).astype(np.int64)
    pace = (_PACES.searchsorted(queries.pace) + 1) * (queries.timed > 0)
    values = (queries.first, queries.origin, queries.toll_class, queries.medium, band_of_slot[queries.like_slot])
    return np.array(
        [queries.node, *queries.behind.T, *values, queries.slot % 24 // 3, pace, approach, *before.T], np.int64
    ).T
