"""Habit profiles: kept in Redis for the vehicles on the road, and made from the trips table.

A profile matters only for the trips before the current one, so it is made when a vehicle is read on a trip that it
lacks, and dropped when a trip that is over changes. It need not be right about the current trip.
"""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import compress

import polars as pl

from app.errors import Unavailable
from app.store.cache import Cache
from app.store.settle import Settler
from app.store.trips import Trips
from app.trips.past import MAX_TRIPS, Past, holds, past_from_profiles, profiles_of
from app.trips.trip import DAY, MINUTE, SECOND, TRIP_SCHEMA, Trip

LATE = 10 * MINUTE  # a read that is older may belong to an earlier trip
KEPT_SECONDS = 6 * 3600
MOST_OUTDATED = 1_000_000


class Habits:
    def __init__(
        self, cache: Cache, trips: Trips, settler: Settler, now: Callable[[], int | None], silence: int
    ) -> None:
        self.prefix = f"{cache.prefix}habit:"
        self._cache, self._trips, self._settler, self._now, self._silence = cache, trips, settler, now, silence
        self._settled: deque[pl.DataFrame] = deque(maxlen=100)
        self._outdated: deque[str] = deque(maxlen=MOST_OUTDATED)  # vehicles whose profiles Redis has yet to drop
        settler.listener = self._follow

    def trips_before(self, trips: pl.DataFrame) -> pl.DataFrame:
        """The stored trips that are these trips' habit."""
        return self._trips.of_vehicles(self._settled_for(trips), MAX_TRIPS)

    def past(self, trips: Sequence[Trip], held: Sequence[bytes | None] | None = None) -> Past:
        """From the profiles that Redis `held`, which are asked for if they are not given."""
        vehicles = [trip.vehicle_id or "" for trip in trips]
        if held is None:
            held = [None] * len(trips)
            with suppress(Unavailable), self._cache.unless_silent():
                held = self._cache.values(self.prefix, vehicles)
        stale = [trip for its, trip in zip(held, trips, strict=True) if not suffices(its, trip)]
        loaded = self._make(self._settled_for(pl.DataFrame(stale, TRIP_SCHEMA, orient="row"))) if stale else {}
        return past_from_profiles([loaded.get(one, its or b"") for one, its in zip(vehicles, held, strict=True)], trips)

    def warm(self) -> None:
        """Make the profiles that vehicles on the road lack, before anyone asks."""
        self._drop(set())
        if settled := [self._settled.popleft() for _ in range(len(self._settled))]:
            moving = _starts(pl.concat(settled).filter("on_road")).unique()
            for part in moving.iter_slices(5000):
                with suppress(Unavailable):
                    self._warm(part)

    def _warm(self, moving: pl.DataFrame) -> None:
        with self._cache.unless_silent():
            held = self._cache.values(self.prefix, moving["vehicle"].to_list())
        if any(lacks := [not holds(its or b"", at) for its, at in zip(held, moving["before"].to_list(), strict=True)]):
            self._make(moving.filter(lacks))
            for meanwhile in self._settled.copy():  # what was just made may be from before these
                self._forget(meanwhile)

    def _settled_for(self, trips: pl.DataFrame) -> pl.DataFrame:
        wanted = _starts(trips)
        if self._trips.any_unsettled(wanted):
            self._settler.settle()
        return wanted

    def _make(self, wanted: pl.DataFrame) -> dict[str, bytes]:
        profiles = profiles_of(self._trips.of_vehicles(wanted.with_columns(pl.col("before") + DAY), MAX_TRIPS + 1))
        with suppress(Unavailable), self._cache.unless_silent():
            self._cache.remember(self.prefix, profiles, KEPT_SECONDS)
        return profiles

    def _follow(self, settled: pl.DataFrame) -> None:
        """If Redis misses this, a reader still finds out that a profile is from before the current trip."""
        now, last_seen, exited = self._now() or 0, pl.col("last_seen"), pl.col("exited").is_not_null()
        over = exited | (last_seen < now - LATE)
        on_road = ~exited & (last_seen >= now - self._silence)
        changed = settled.select("vehicle_id", "started", over=over, on_road=on_road)
        self._settled.append(changed)
        self._forget(changed)

    def _forget(self, changed: pl.DataFrame) -> None:
        self._drop({*compress(changed["vehicle_id"].to_list(), changed["over"].to_list())} - {None})

    def _drop(self, vehicles: set[str]) -> None:
        """Those that Redis misses wait for the next call."""
        with suppress(IndexError):
            while True:
                vehicles.add(self._outdated.popleft())
        try:
            with self._cache.unless_silent():
                self._cache.forget(self.prefix, list(vehicles))
        except Unavailable:
            self._outdated.extend(vehicles)


def suffices(profile: bytes | None, trip: Trip) -> bool:
    return not trip.vehicle_id or holds(profile or b"", trip.started)


def _starts(trips: pl.DataFrame) -> pl.DataFrame:
    return trips.select(vehicle="vehicle_id", before=pl.col("started") // SECOND * SECOND).drop_nulls()
