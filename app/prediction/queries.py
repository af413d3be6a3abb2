"""Trips so far, as the arrays that the models work on. Times are in seconds here."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import chain
from typing import Self

import numpy as np

from app.prediction.arrays import Array
from app.prediction.history import History
from app.prediction.roads import Roads
from app.trips.repair import Repair
from app.trips.trip import SECOND, Trip

LOOK_BACK = np.array([1, 3, 6])  # the places on the path so far that stand for it
ORDINARY_PACE = 0.45  # beyond it a vehicle stopped, or the read's time is made up


@dataclass(frozen=True)
class Queries:
    """One row for each. A pace is the log of a segment's time over its usual time."""

    node: Array
    behind: Array  # the nodes LOOK_BACK places earlier, or the origin
    origin: Array  # the entry, or elsewhere
    first: Array  # the first gantry, or the origin
    depth: Array  # gantries passed
    started: Array
    seen: Array
    slot: Array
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


def queries_of(trips: Sequence[Trip], repair: Repair, roads: Roads, labels: Labels) -> Queries:
    """Each trip at its last read."""
    nodes: list[list[int]] = []
    times: list[list[int]] = []
    unread: list[int] = []
    at, elsewhere, entries = 0, [roads.elsewhere], roads.network.entries
    for trip in trips:
        driven, when, inferred = repair.trip(trip)
        if trip.entry_id not in entries:
            if trip.entered is None:
                unread.append(at)
            driven, when = elsewhere + driven, [trip.entered or trip.started, *when]
            unread += [at + 1 + place for place in inferred]
        elif inferred:
            unread += [at + place for place in inferred]
        nodes.append(driven)
        times.append(when)
        at += len(driven)
    lengths = np.fromiter(map(len, nodes), np.int64, len(nodes))
    ends = lengths.cumsum()
    read = np.ones(at, bool)
    read[unread] = False
    toll_classes, media, slot = labels.toll_classes.get, labels.media.get, roads.chart.calendar.slot
    about = [
        (t.started, t.last_seen, slot(t.last_seen), toll_classes(t.vehicle_class or "", 0), media(t.medium or "", 0))
        for t in trips
    ]
    started, seen, *rest = np.array(about, np.int64).reshape(-1, 5).T
    node, time = (np.fromiter(chain.from_iterable(values), np.int64, at) for values in (nodes, times))
    timed = np.append(False, read[1:] & read[:-1])
    return _at(roads, node, time, timed, ends - lengths, ends - 1, started / SECOND, seen / SECOND, *rest)


def queries_at_steps(history: History, roads: Roads, labels: Labels) -> Queries:
    """Each trip at each of its steps."""
    steps, trips = history.steps, history.trips
    trip, time = steps["trip"].to_numpy(), steps["time"].to_numpy()
    toll_class, medium = (
        trips[name].replace_strict(known, default=0, return_dtype=int).fill_null(0).to_numpy()[trip]
        for name, known in (("vehicle_class", labels.toll_classes), ("medium", labels.media))
    )
    timed = steps["seconds"].shift().is_not_null().to_numpy()
    started = trips["started"].to_numpy()[trip] / SECOND
    rest = (started, time / SECOND, steps["slot"].to_numpy(), toll_class, medium)
    return _at(roads, steps["node"].to_numpy(), time, timed, trip.searchsorted(trip), np.arange(len(trip)), *rest)


def _at(roads: Roads, node: Array, time: Array, timed: Array, start: Array, at: Array, *about: Array) -> Queries:
    """Trips lie end to end in `node` and `time`; a query is of the one that begins at `start`, as it was at `at`."""
    way = np.append(-1, roads.way(node[:-1], node[1:]))
    way[start] = -1
    timed = timed & (way >= 0)
    usual = roads.seconds[way]
    seconds = np.maximum(np.diff(time, prepend=0) / SECOND, 0)
    pace = np.log((seconds + 1) / (usual + 1)).clip(-2, 2) * timed
    weight = usual * (timed & (np.abs(pace) < ORDINARY_PACE) & roads.is_gantry[roads.source[way]])
    sums = np.array([weight, weight * pace]).cumsum(axis=1)
    total, paced = sums[:, at] - sums[:, start]
    started, seen, slot, toll_class, medium = about
    return Queries(
        node=node[at],
        behind=node[np.maximum(at[:, None] - LOOK_BACK, start[:, None])],
        origin=node[start],
        first=node[np.minimum(start + 1, at)],
        depth=at - start,
        started=started,
        seen=seen,
        slot=slot,
        toll_class=toll_class,
        medium=medium,
        last_way=way[at],
        last_pace=pace[at],
        pace_before=pace[np.maximum(at - 1, start)],
        pace=(paced / (total + 60)).round(6),
        timed=total.round(3),
    )
