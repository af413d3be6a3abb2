"""Habit profiles: kept in Redis for the vehicles on the road, and made from the trips table.

A profile matters only for the trips before the current one, so it is made again when a vehicle begins a trip, and
dropped when a trip that is over changes. It need not be right about the current trip.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress

import polars as pl

from app.errors import Unavailable
from app.store.cache import Cache
from app.store.settle import Settler
from app.store.trips import Trips
from app.trips.past import MAX_TRIPS, profiles_of
from app.trips.trip import DAY, MINUTE, SECOND, TRIP_SCHEMA, Trip

LATE = 10 * MINUTE  # a read that is older may belong to an earlier trip
KEPT_SECONDS = 6 * 3600


class Habits:
    def __init__(
        self, cache: Cache, trips: Trips, settler: Settler, now: Callable[[], int | None], silence: int
    ) -> None:
        self.prefix = f"{cache.prefix}habit:"
        self._cache, self._trips, self._settler, self._now, self._silence = cache, trips, settler, now, silence
        settler.listener = self._follow

    def trips_before(self, trips: pl.DataFrame) -> pl.DataFrame:
        """The stored trips that are these trips' habit."""
        return self._trips.of_vehicles(self._settled_for(trips), MAX_TRIPS)

    def load(self, trips: Sequence[Trip]) -> dict[str, bytes]:
        """The profiles of these trips' vehicles, whether or not Redis is there to remember them."""
        return self._make(self._settled_for(pl.DataFrame(trips, TRIP_SCHEMA, orient="row")))

    def _settled_for(self, trips: pl.DataFrame) -> pl.DataFrame:
        wanted = _starts(trips)
        if self._trips.any_unsettled(wanted):
            self._settler.settle()
        return wanted

    def _make(self, wanted: pl.DataFrame) -> dict[str, bytes]:
        profiles = profiles_of(self._trips.of_vehicles(wanted.with_columns(pl.col("before") + DAY), MAX_TRIPS + 1))
        with suppress(Unavailable):
            self._cache.remember(self.prefix, profiles, KEPT_SECONDS)
        return profiles

    def _follow(self, settled: pl.DataFrame) -> None:
        """If Redis misses this, a reader still finds out that a profile is from before the current trip."""
        settled, now = settled.drop_nulls("vehicle_id"), self._now() or 0
        over = pl.col("exited").is_not_null() | (pl.col("last_seen") < now - LATE)
        with suppress(Unavailable):
            self._cache.forget(self.prefix, settled.filter(over)["vehicle_id"].unique().to_list())
        on_road = settled.filter(
            pl.col("is_new") | over, pl.col("exited").is_null(), pl.col("last_seen") >= now - self._silence
        )
        if len(on_road):
            self._make(_starts(on_road))


def _starts(trips: pl.DataFrame) -> pl.DataFrame:
    return trips.select(vehicle="vehicle_id", before=pl.col("started") // SECOND * SECOND).drop_nulls()
