"""Makes the outlook. Only the trips that were read since the last time are predicted again."""

from typing import NamedTuple

import numpy as np
import polars as pl

from app.prediction.arrays import Array
from app.prediction.outlook.fleet import Fleet, fleet_of, no_fleet
from app.prediction.outlook.flows import Flows, flows_of
from app.prediction.outlook.hops import Hops, hops_of
from app.prediction.outlook.totals import DRAWS, Totals, add_up
from app.prediction.predictor import Predictor
from app.prediction.traffic import LONG, Traffic
from app.service.follower import TRAFFIC_TRIPS
from app.service.runtime import Runtime
from app.service.travel.delays import with_delays
from app.store.flows import FlowStore
from app.trips.past import past_from_trips
from app.trips.trip import MINUTE, SECOND, TRIP_SCHEMA, until


class Sight(NamedTuple):
    now: int
    in_transit: int
    totals: Totals
    flows: Flows


class Lookout:
    def __init__(self, runtime: Runtime, predictor: Predictor) -> None:
        self.predictor, self._runtime, self._silence = predictor, runtime, predictor.model.usual.silence
        self._store = FlowStore(runtime.database, runtime.trips, self._silence)
        self._trips = TRIP_SCHEMA.to_frame().with_columns(version=pl.Series(dtype=pl.Int64))
        self._fleet, self._now = no_fleet(DRAWS), 0
        self._hops = hops_of(self._trips, predictor.roads)  # their trips are versions
        self._traffic: tuple[int, Traffic] | None = None

    def look(self) -> Sight:
        self.follow()
        flows = flows_of(self._hops, self.predictor.roads, self._now)
        totals = add_up(self.predictor.forecaster, self._fleet, self._hops, flows.seconds, self._now)
        in_transit = _heard_since(self._now - self._runtime.settings.silence_us)
        return Sight(self._now, self._trips.select(in_transit.sum()).item(), totals, flows)

    def follow(self, most: int | None = None) -> bool:
        """Take in the trips that have changed, predict so many of them, and say whether that was all."""
        runtime, predictor = self._runtime, self.predictor
        runtime.settler.settle()
        now = runtime.now() or 0
        known = self._trips["version"].to_numpy()
        if not 0 <= now - self._now < self._silence:  # what was cut off or let go may count again
            known = known[:0]
        since = now - self._silence
        versions, new = self._store.changes(since, now + self._silence, known)
        new = without_strays(new, now + self._silence).with_columns(new["version"])
        unchanged = np.intersect1d(versions, known, assume_unique=True)
        trips = pl.concat([self._trips.filter(_among(self._trips["version"], unchanged)), new], rechunk=True)

        added = hops_of(new, predictor.roads)
        added = added._replace(trip=new["version"].to_numpy()[added.trip]).where(added.time >= since)
        kept = self._hops.where(_among(self._hops.trip, unchanged) & (self._hops.time >= since))
        hops = Hops(*map(np.append, kept, added))

        stays = _among(self._fleet.vehicle, unchanged) & (self._fleet.seen >= (now - self._silence) / SECOND)
        fleet = self._fleet[np.flatnonzero(stays)]
        waiting = trips.filter(~_among(trips["version"], fleet.vehicle), _heard_since(now - self._silence))
        waiting = waiting.filter(predictor.answerable())
        some = waiting[:most]
        fresh = predicted(runtime, predictor, some, self._traffic_of(trips, now), now, DRAWS, some["version"])
        self._trips, self._hops, self._fleet, self._now = trips, hops, Fleet.joined([fleet, fresh]), now
        return len(some) == len(waiting)

    def _traffic_of(self, trips: pl.DataFrame, now: int) -> Traffic:
        if not self._traffic or not 0 <= now - self._traffic[0] < MINUTE:
            recent = trips.filter(pl.col("last_seen") >= now - LONG * SECOND).top_k(TRAFFIC_TRIPS, by="last_seen")
            self._traffic = now, self.predictor.forecaster.traffic(recent)
        return with_delays(self._runtime, self.predictor, self._traffic[1])


def without_strays(trips: pl.DataFrame, latest: int) -> pl.DataFrame:
    return until(trips, latest) if (trips["last_seen"] > latest).any() else trips.select(*TRIP_SCHEMA)


def predicted(
    runtime: Runtime, predictor: Predictor, trips: pl.DataFrame, traffic: Traffic, now: int, draws: int, keys: pl.Series
) -> Fleet:
    if trips.is_empty():
        return no_fleet(draws)
    queries, past = predictor.queries_in(trips), past_from_trips(runtime.habits.trips_before(trips), trips)
    return fleet_of(predictor.forecaster, keys.to_numpy(), queries, past, traffic, now / SECOND, draws)


def _heard_since(time: int) -> pl.Expr:
    return pl.col("exited").is_null() & (pl.col("last_seen") >= time)


def _among(values: pl.Series | Array, wanted: Array) -> Array:
    return pl.Series(values, dtype=pl.Int64).is_in(pl.Series(wanted).implode()).to_numpy()
