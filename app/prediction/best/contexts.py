"""Where trips ended, counted for each node by what else was known there."""

import msgspec
import numpy as np
import polars as pl

from app.prediction.arrays import Array, find
from app.prediction.queries import Queries
from app.ragged import spread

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
# A context's key is a sum of its fields times odd numbers, below its own number. All are part of the stored format.
_ODD = np.array(
    [pow(0x9E3779B97F4A7C15, power, 2**64) for power in range(1, 1 + len(CONTEXTS) * len(FIELDS))], np.uint64
)
_MIX = _ODD.reshape(len(FIELDS), -1) * np.array([[name in ("node", *used) for used in CONTEXTS] for name in FIELDS])
_NUMBERS = np.arange(len(CONTEXTS), dtype=np.uint64) << 60


class Counts(msgspec.Struct):
    keys: np.ndarray  # sorted; for each, its total and a range of the entries below
    totals: np.ndarray
    bounds: np.ndarray
    exits: np.ndarray
    counts: np.ndarray

    def look_up(self, queries: Queries, before: Array, band_of_slot: Array) -> tuple[Array, Array, Array, Array]:
        """The total by query and context; then the cell (one of those, flattened), exit and count of each entry."""
        fields = (np.array(_fields(queries, before, band_of_slot), np.int64).T + 1).astype(np.uint64)
        rows = find(self.keys, (fields @ _MIX) >> 4 | _NUMBERS)
        known, flat = rows >= 0, rows.ravel()
        entries, cell = spread(self.bounds[flat], (self.bounds[flat + 1] - self.bounds[flat]) * known.ravel())
        return self.totals[rows] * known, cell, self.exits[entries], self.counts[entries]


def count_contexts(
    queries: Queries, before: Array, band_of_slot: Array, exits: Array, weights: Array, early: int
) -> tuple[Counts, Counts]:
    """Of the `early` first queries, and of all. One context at a time, since together they take gigabytes."""
    fields, weights = _fields(queries, before, band_of_slot), weights.astype(np.float32)
    is_early = np.arange(len(exits)) < early
    steps = pl.DataFrame({"exit": exits.astype(np.int32), "early": weights * is_early, "all": weights})
    parts: dict[str, list[tuple[Array, ...]]] = {"early": [], "all": []}
    for mix, number in zip(_MIX.T, _NUMBERS, strict=True):
        key = np.full(len(exits), mix.sum())
        for field in np.flatnonzero(mix):
            key += fields[field].astype(np.uint64) * mix[field]
        entries = steps.with_columns(key=key >> 4 | number).group_by("key", "exit").sum().sort("key", "exit")
        for name, its in parts.items():
            key, exit_, count = (column.to_numpy() for column in entries.filter(pl.col(name) > 0)["key", "exit", name])
            starts = np.flatnonzero(np.append(True, key[1:] != key[:-1]))
            sizes = np.diff(starts, append=len(key)).astype(np.int32)
            its.append((key[starts], np.add.reduceat(count, starts), sizes, exit_.astype(np.int16), count))

    def joined(name: str) -> Counts:
        keys, totals, sizes, exits, counts = map(np.concatenate, zip(*parts.pop(name), strict=True))
        return Counts(keys, totals, np.append(0, sizes).cumsum(dtype=np.int32), exits, counts)

    return joined("early"), joined("all")


def _fields(queries: Queries, before: Array, band_of_slot: Array) -> list[Array]:
    approach = (3 * np.log1p(queries.approach)).astype(np.int64)
    pace = (_PACES.searchsorted(queries.pace) + 1) * (queries.timed > 0)
    values = (queries.first, queries.origin, queries.toll_class, queries.medium, band_of_slot[queries.like_slot])
    return [queries.node, *queries.behind.T, *values, queries.slot % 24 // 3, pace, approach, *before.T]
