"""Where trips ended, counted for each node by what else was known there."""

import msgspec
import numpy as np
import polars as pl

from app.prediction.arrays import Array, find, spread
from app.prediction.queries import Queries

FIELDS = ("node", "back1", "back3", "back6", "first", "origin", "class", "medium", "band", "hour", "pace")

# The first two groups each go from the general to the particular, and each context backs off to the one before.
PATH = ((), ("back1",), ("back1", "back3"), ("back1", "back3", "back6"))
ORIGIN = (("first",), ("first", "origin"), ("first", "origin", "class"), ("first", "origin", "class", "medium"))
OTHER = (
    ("class",),
    ("first", "origin", "class", "band"),
    ("first", "class", "hour"),
    ("first", "class", "pace"),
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

    def look_up(self, queries: Queries, band_of_slot: Array) -> tuple[Array, Array, Array, Array]:
        """The total by query and context; then the cell (one of those, flattened), exit and count of each entry."""
        rows = find(self.keys, _keys(_fields(queries, band_of_slot)))
        known, flat = rows >= 0, rows.ravel()
        entries, cell = spread(self.bounds[flat], (self.bounds[flat + 1] - self.bounds[flat]) * known.ravel())
        return self.totals[rows] * known, cell, self.exits[entries], self.counts[entries]


def count_contexts(queries: Queries, band_of_slot: Array, exits: Array, weights: Array) -> Counts:
    steps = pl.DataFrame(_fields(queries, band_of_slot), FIELDS, orient="row").with_columns(exit=exits, weight=weights)
    alike = steps.group_by(*FIELDS, "exit").agg(pl.sum("weight"))
    ends = alike.select("exit", "weight")
    entries = pl.concat(
        ends.with_columns(key=keys).group_by("key", "exit").agg(pl.sum("weight"))
        for keys in _keys(alike.select(FIELDS).to_numpy()).T
    ).sort("key", "exit")
    key, counts = entries["key"].to_numpy(), entries["weight"].to_numpy().astype(np.float32)
    starts = np.flatnonzero(np.append(True, key[1:] != key[:-1]))
    exit_ = entries["exit"].to_numpy().astype(np.int32)
    return Counts(key[starts], np.add.reduceat(counts, starts), np.append(starts, len(key)), exit_, counts)


def _fields(queries: Queries, band_of_slot: Array) -> Array:
    pace = (_PACES.searchsorted(queries.pace) + 1) * (queries.timed > 0)
    values = (queries.first, queries.origin, queries.toll_class, queries.medium, band_of_slot[queries.slot])
    return np.array([queries.node, *queries.behind.T, *values, queries.slot % 24 // 3, pace], np.int32).T


def _keys(fields: Array) -> Array:
    keys: Array = (fields + 1).astype(np.uint64) @ _MIX
    return keys
