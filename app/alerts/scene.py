"""Some trips, laid out for the rules: as they were read, and as repair says they were driven."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import polars as pl

from app.alerts.alert import duration
from app.alerts.baseline import Baseline
from app.alerts.tuning import LATELY
from app.feed.read import GANTRY
from app.network.learn import visits_of
from app.prediction.arrays import Array
from app.trips.repair import STRAY_AFTER
from app.trips.trip import FOREVER, SECOND

MADE_UP_SECONDS = 10  # two reads this close are one passage and a charge that was made up for another
Read = dict[str, Any]
ReadsOf = Callable[[list[int]], dict[int, list[Read]]]


class Fault(NamedTuple):
    since: int
    until: int
    clock: bool


class Others(Protocol):
    """Stored trips that a rule may compare a suspect with."""

    def lasting(self, length: int, first: int, last: int) -> pl.DataFrame:
        """Those of at least this length that were on the road between these times."""

    def lately_at(self, gantry: str, time: int) -> pl.DataFrame:
        """The LATELY latest that this gantry read up to this time."""


class Track:
    """Trips' nodes end to end. A row's hop is the one that arrives at it; a trip's first row has none."""

    def __init__(self, visits: pl.DataFrame, baseline: Baseline) -> None:
        self.visits = visits
        self.trip, self.node, self.time = (visits[name].to_numpy() for name in ("trip", "node", "time"))
        self.follows = self.trip == np.roll(self.trip, 1)
        self.follows[:1] = False
        self.goes_on = np.roll(self.follows, -1)
        self.before = np.roll(self.node, 1)
        self.segment = np.where(self.follows, baseline.segment(self.before, self.node), -1)
        self.seconds = (self.time - np.roll(self.time, 1)) / SECOND * self.follows
        self.usual = baseline.seconds[self.segment]
        self.is_gantry = baseline.kinds[self.node] == GANTRY

    def rows(self, trip: int) -> slice:
        return slice(*self.trip.searchsorted(np.array([trip, trip + 1], self.trip.dtype)).tolist())


class Scene:
    """`trips` has TRIP_SCHEMA and:

    - `earlier_classes`: of the vehicle's latest trips before this one;
    - `mixed`: whether its reads disagree on the plate, tag or class;
    - `sighted`: whether a camera saw its vehicle at a gantry that did not read its tag.

    `reads_of` gives some trips' stored reads in time order, with the cameras' sightings of their vehicles.
    Without `others`, the scene holds all trips of its time.
    """

    def __init__(
        self,
        trips: pl.DataFrame,
        baseline: Baseline,
        now: int = 0,
        faults: dict[int, list[Fault]] | None = None,
        reads_of: ReadsOf = lambda _: {},
        others: Others | None = None,
    ) -> None:
        self.trips, self.baseline, self.faults, self.reads_of = trips, baseline, faults or {}, reads_of
        self.now, self.codes, self._others = now, baseline.network.codes, others

    @cached_property
    def read(self) -> Track:
        """Without strays, immediate repeats, and the reads of a gantry whose clock is off."""
        visits = visits_of(self.trips, self.baseline.network, every_trip=True)
        trip, node, time = (column.to_numpy() for column in visits)
        keep = np.ones(len(trip), bool)
        keep[1:] = (trip[1:] != trip[:-1]) | (node[1:] != node[:-1])
        exited = self.trips["exited"].fill_null(FOREVER).to_numpy()[trip]
        keep &= time <= exited + STRAY_AFTER
        for row in (np.flatnonzero((trip[1:] == trip[:-1]) & (np.diff(time) > STRAY_AFTER)) + 1).tolist():
            earlier = node[trip.searchsorted(trip[row]) : row]
            keep[row] &= self.baseline.place[node[row]] not in self.baseline.place[earlier]
        for gantry, faults in self.faults.items():
            for fault in faults:
                if fault.clock:
                    keep &= ~((node == gantry) & (time >= fault.since) & (time <= fault.until))
        return Track(visits.filter(keep), self.baseline)

    @cached_property
    def driven(self) -> Track:
        return Track(self.baseline.repair.visits(self.read.visits), self.baseline)

    @cached_property
    def inferred(self) -> Array:
        return self.driven.visits["inferred"].to_numpy()

    @cached_property
    def unread(self) -> Array:
        """By row of `driven`: neither that gantry nor its opposite read the trip at any time.

        A trip through a gantry that the model lacks took roads that it lacks, and so missed nothing that we know of.
        """
        baseline, rows = self.baseline, np.flatnonzero(self.inferred)
        read, driven = self.read, self.driven
        unread = np.zeros(len(driven.node), bool)
        gaps = np.zeros(len(self.trips), bool)
        gaps[driven.trip[rows]] = True
        its = gaps[read.trip]
        unread[rows] = ~np.isin(
            driven.trip[rows].astype(np.int64) * baseline.size + baseline.place[driven.node[rows]],
            read.trip[its].astype(np.int64) * baseline.size + baseline.place[read.node[its]],
        )
        passed = self.trips["gantries"].filter(gaps)
        is_new = baseline.network.nodes(GANTRY, passed.explode().drop_nulls()) < 0
        gaps[np.flatnonzero(gaps).repeat(passed.list.len().to_numpy())[is_new]] = False
        unread[rows] &= gaps[driven.trip[rows]]
        return unread

    def lasting(self, seconds: int, first: int, last: int) -> "Scene":
        return self._of(self._others.lasting(seconds * SECOND, first, last)) if self._others else self

    def lately_at(self, gantry: int, time: int) -> "Scene":
        if self._others:
            return self._of(self._others.lately_at(self.codes[gantry], time))
        rows = np.flatnonzero((self.read.node == gantry) & (self.read.time <= time))
        return self._of(self.trips[self.read.trip[rows[self.read.time[rows].argsort()[-LATELY:]]]])

    def _of(self, trips: pl.DataFrame) -> "Scene":
        return Scene(trips, self.baseline, self.now, self.faults)

    def took(self, start: int, finish: int, seconds: float, usual: float) -> tuple[str, dict[str, Any]]:
        """The reason and the facts of a finding about a drive's time."""
        first, last = self.baseline.name(start), self.baseline.name(finish)
        usually = f", where {duration(usual)} is usual" if first != last else ""
        facts = {"from": self.codes[start], "to": self.codes[finish], "seconds": seconds, "usual_seconds": round(usual)}
        return f"Took {duration(seconds)} from {first} to {last}{usually}", facts

    def is_faulty(self, gantry: int, time: int) -> bool:
        return any(fault.since <= time <= fault.until for fault in self.faults.get(gantry, ()))

    def codes_of(self, nodes: Iterable[int]) -> list[str]:
        return [self.codes[node] for node in nodes]
