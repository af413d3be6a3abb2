"""Trips so far, as the arrays that the models work on. Times are in seconds here."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from app.network.learn import visits_of
from app.network.network import Network
from app.prediction.arrays import Array
from app.prediction.history import History
from app.prediction.roads import Roads
from app.trips.repair import Repair
from app.trips.trip import SECOND, Trip

STRETCHES = np.array([1, 3, 6, 1 << 40])  # of the path before the latest node, in nodes; the last is all its gantries
ORDINARY_PACE = 0.45  # beyond it a vehicle stopped, or the read's time is made up


@dataclass(frozen=True)
class Queries:
    """One row for each. A pace is the log of a segment's time over its usual time."""

    trip_id: Array
    vehicle_id: Array
    vehicle_class: Array
    node: Array
    behind: Array  # a hash of each of the STRETCHES
    passed: Array  # the `Roads.loop_bit`s of the path before the latest node
    origin: Array  # the entry, or elsewhere
    first: Array  # the first gantry, or the origin
    approach: Array  # seconds from an entry elsewhere to the first gantry, which tell how far off it is; else 0
    depth: Array  # gantries passed
    started: Array
    seen: Array
    slot: Array
    like_slot: Array  # among `Labels`
    toll_class: Array  # among `Labels`; 0 for any other
    medium: Array
    last_way: Array  # or -1
    last_pace: Array
    pace_before: Array
    pace: Array  # over the ordinary segments so far
    timed: Array  # their usual seconds

    def __len__(self) -> int:
        return len(self.node)

    def __getitem__(self, rows: Array | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))


@dataclass(frozen=True)
class Labels:
    """The toll classes and media that a model tells apart, numbered from 1."""

    toll_classes: dict[str, int]
    media: dict[str, int]
    slots: list[int]  # what each calendar slot is taken for

    def number(self, trips: pl.DataFrame) -> list[Array]:
        """The toll class and the medium of each trip."""
        return [
            trips[name].replace_strict(known, default=0, return_dtype=pl.Int64).fill_null(0).to_numpy()
            for name, known in (("vehicle_class", self.toll_classes), ("medium", self.media))
        ]


class _Flat(NamedTuple):
    """Repaired trips end to end, each beginning with its origin."""

    node: Array
    time: Array
    timed: Array  # whether reads show both this node's time and the one's before


def queries_of(trips: Sequence[Trip], repair: Repair, roads: Roads, labels: Labels) -> Queries:
    """Each trip at its last read. For a few trips this is quicker than `queries_in`, and gives the same."""
    nodes: list[int] = []
    times: list[int] = []
    unread, bounds, entries = [], [0], roads.network.entries
    for trip in trips:
        driven, when, inferred = repair.trip(trip)
        if trip.entry_id not in entries:
            if trip.entered is None:
                unread.append(len(nodes))
            nodes.append(roads.elsewhere)
            times.append(trip.entered or trip.started)
        if inferred:
            unread += [len(nodes) + place for place in inferred]
        nodes += driven
        times += when
        bounds.append(len(nodes))
    read, ends = np.ones(len(nodes), bool), np.array(bounds)
    read[unread] = False
    toll_class, medium, slot = labels.toll_classes.get, labels.media.get, roads.chart.calendar.slot
    numbers = [
        (t.started, t.last_seen, slot(t.last_seen), toll_class(t.vehicle_class or "", 0), medium(t.medium or "", 0))
        for t in trips
    ]
    flat = _Flat(np.array(nodes), np.array(times), np.append(False, read[1:] & read[:-1]))
    names = np.array([trip[:3] for trip in trips], object).T
    return _at(roads, labels, flat, ends[:-1], ends[1:] - 1, [*names, *np.array(numbers).T])


def knows_last_gantry(network: Network) -> pl.Expr:
    return pl.col("gantries").list.last().is_in(list(network.gantries)).fill_null(True)


def queries_in(trips: pl.DataFrame, repair: Repair, roads: Roads, labels: Labels) -> Queries:
    """Each trip of a frame at its last read."""
    unnamed = trips.with_row_index("trip").filter(
        ~pl.col("entry_id").is_in(list(roads.network.entries)).fill_null(False)
    )
    origins = unnamed.select(
        "trip",
        node=pl.lit(roads.elsewhere, pl.Int64),
        time=pl.coalesce("entered", "started"),
        inferred=pl.col("entered").is_null(),
    )
    visits = repair.visits(visits_of(trips, roads.network, every_trip=True))
    trip, node, time, inferred = map(pl.Series.to_numpy, pl.concat([origins, visits]).sort("trip", maintain_order=True))
    flat = _Flat(node, time, np.append(False, ~(inferred[1:] | inferred[:-1])))
    ends, seen = trip.searchsorted(np.arange(len(trips) + 1, dtype=trip.dtype)), trips["last_seen"].to_numpy()
    names = [trips[name].to_numpy() for name in ("trip_id", "vehicle_id", "vehicle_class")]
    numbers = [trips["started"].to_numpy(), seen, roads.chart.calendar.slots(seen), *labels.number(trips)]
    return _at(roads, labels, flat, ends[:-1], ends[1:] - 1, names + numbers)


def queries_at_steps(history: History, roads: Roads, labels: Labels) -> Queries:
    """Each trip at each of its steps, without the names."""
    trip, node, time, slot = (history.steps[name].to_numpy() for name in ("trip", "node", "time", "slot"))
    flat = _Flat(node, time, history.steps["seconds"].shift().is_not_null().to_numpy())
    started, *numbered = (
        values[trip] for values in (history.trips["started"].to_numpy(), *labels.number(history.trips))
    )
    nameless = [np.broadcast_to(np.array(None), len(trip))] * 3
    at = np.arange(len(trip))
    start = np.maximum.accumulate(at * np.append(True, trip[1:] != trip[:-1]))
    return _at(roads, labels, flat, start, at, [*nameless, started, time, slot, *numbered])


def _at(roads: Roads, labels: Labels, flat: _Flat, start: Array, at: Array, about: list[Array]) -> Queries:
    """A query is of the trip that begins at `start`, as it was at `at`."""
    node, time, timed = flat
    way = np.append(-1, roads.way(node[:-1], node[1:]))
    way[start] = -1
    has_times, timed, first = timed, timed & (way >= 0), np.minimum(start + 1, at)
    usual = roads.seconds[way]
    seconds = np.maximum(np.diff(time, prepend=0) / SECOND, 0)
    pace = np.log((seconds + 1) / (usual + 1)).clip(-2, 2) * timed
    weight = usual * (timed & (np.abs(pace) < ORDINARY_PACE) & roads.is_gantry[roads.source[way]])
    sums = np.array([weight, weight * pace]).cumsum(axis=1)
    total, paced = sums[:, at] - sums[:, start]
    hashes = np.append(0, roads.node_hash[node].cumsum())
    stretches = np.maximum(at[:, None] - STRETCHES, start[:, None])
    stretches[:, -1] = first
    trip_id, vehicle_id, vehicle_class, started, seen, slot, toll_class, medium = about
    return Queries(
        trip_id=trip_id,
        vehicle_id=vehicle_id,
        vehicle_class=vehicle_class,
        node=node[at],
        behind=hashes[at, None] - hashes[stretches],
        passed=_passed(roads, node, start, at),
        origin=node[start],
        first=node[first],
        approach=(seconds * has_times)[first] * (at > start) * (node[start] == roads.elsewhere),
        depth=at - start,
        started=started / SECOND,
        seen=seen / SECOND,
        slot=slot,
        like_slot=np.array(labels.slots)[slot],
        toll_class=toll_class,
        medium=medium,
        last_way=way[at],
        last_pace=pace[at],
        pace_before=pace[np.maximum(at - 1, start)],
        pace=(paced / (total + 60)).round(6),
        timed=total.round(3),
    )


def _passed(roads: Roads, node: Array, start: Array, at: Array) -> Array:
    if not roads.chart.loops:
        return np.zeros(len(at), np.int64)
    passed: Array = np.bitwise_or.reduceat(roads.loop_bit[node], np.array([start, at]).T.ravel())[::2]
    return passed
