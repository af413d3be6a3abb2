"""Runs the rules on the trips that live reads have touched, one round at a time across all processes.

So a round sees every read that any consumer has committed, and two consumers cannot each miss the other's half of an
incident.
"""

import logging
import time
import traceback
from itertools import groupby
from typing import Any

import polars as pl
from msgspec.structs import replace

from app.alerts.alert import Alert, Changes
from app.alerts.scene import Scene
from app.alerts.tuning import EARLIER_CLASSES
from app.prediction.answer import Options
from app.prediction.predictor import Predictor
from app.prediction.traffic import LONG, Traffic
from app.service.alerts.judging import Judge, Verdicts, by_row
from app.service.runtime import Runtime
from app.service.travel.delays import with_delays
from app.store.database import Lock, Transaction, is_outage
from app.trips.trip import MINUTE, SECOND, TRIP_SCHEMA, trips_in_frame

STALE_AFTER = 10 * MINUTE
TRAFFIC_TRIPS, TRAFFIC_SECONDS = 3000, 20
VEHICLE_TRIPS = 1000  # of one vehicle in a round, so that a runaway plate keeps no other alert waiting
MOST_PASSED_OVER = 3  # in a round; with more the fault is not theirs, and all stay in the queue
log = logging.getLogger(__name__)


class Inspector:
    def __init__(self, runtime: Runtime, judge: Judge) -> None:
        self._runtime, self._judge = runtime, judge
        self.put_off = 0  # trips that were left for a later round, since the caller last set this back
        self._traffic: tuple[Predictor, float, Traffic] | None = None

    def inspect(self, now: int, newest: int, regardless: bool) -> bool:
        """Take some of the queue, up to that entry. Says whether more may be left."""
        runtime = self._runtime
        with runtime.database.transaction(Lock.INSPECT) as connection:
            if (reached := runtime.queue.claim(connection, now, newest, regardless)) is None:
                return False
            changes = self._changes_around(connection, now, None, [])
            runtime.alerts.save(connection, sorted(changes, key=lambda change: (change[1].time, change[1].id)))
        return reached < newest

    def _changes_around(
        self, connection: Transaction, now: int, owners: list[str] | None, passed_over: list[str]
    ) -> Changes:
        """A trip that the rules fail on is found by halving, and passed over, so that it stops no other's alerts."""
        try:
            with connection.begin_nested():
                return self._changes_of(connection, now, owners)
        except Exception as error:
            if is_outage(error) or connection.invalidated or len(passed_over) >= MOST_PASSED_OVER:
                raise
            owners = owners or self._runtime.queue.asked_owners(connection)
            if len(owners) <= 1:
                passed_over += owners
                place = traceback.extract_tb(error.__traceback__)[-1]  # its message may quote a plate
                log.error("The rules failed on a trip: %s at %s:%s", type(error).__name__, place.filename, place.lineno)
                return []
        halves = owners[: len(owners) // 2], owners[len(owners) // 2 :]
        return [change for half in halves for change in self._changes_around(connection, now, half, passed_over)]

    def _changes_of(self, connection: Transaction, now: int, owners: list[str] | None) -> Changes:
        runtime = self._runtime
        trips = self._fair_share(connection, runtime.suspects.asked(connection, owners))
        verdicts = self._judge.verdicts(trips, now, runtime.vitals.peek("gantries").get("suspected", {}), [])
        scene, found = verdicts.scene, self._judge.alerts(verdicts)
        stored = by_row(runtime, scene.trips)
        self._look_again(connection, verdicts, stored)
        self._meet(scene, found)
        rows = [row for row in sorted({*found, *stored}) if scene.trips["asked"][row]]
        return [change for row in rows for change in _changes(stored.get(row, []), found.get(row), now)]

    def _fair_share(self, connection: Transaction, trips: pl.DataFrame) -> pl.DataFrame:
        """A vehicle with a crowd of trips has its earliest judged, and the rest go to the back of the queue."""
        if len(trips) <= VEHICLE_TRIPS or (trips["vehicle_id"].drop_nulls().unique_counts() <= VEHICLE_TRIPS).all():
            return trips
        place = pl.col("started").rank("ordinal").over("vehicle_id", "asked")
        surplus = pl.col("asked") & pl.col("vehicle_id").is_not_null() & (place > VEHICLE_TRIPS)
        self._runtime.queue.add(connection, later := trips.filter(surplus))
        self.put_off += len(later)
        return trips.filter(~surplus)

    def _look_again(self, connection: Transaction, verdicts: Verdicts, stored: dict[int, list[Alert]]) -> None:
        """At findings that are not due yet, and at a twin whose own alert may change."""
        scene, queue, trips = verdicts.scene, self._runtime.queue, verdicts.scene.trips
        waiting = {(one.due, row) for row, found in verdicts.findings.items() for one in found if one.due > scene.now}
        for due, pairs in groupby(sorted(waiting), lambda pair: pair[0]):
            queue.add(connection, trips[[row for _, row in pairs]].filter("asked"), due)

        found_now = {
            (row, one.facts["other_trip_id"], one.reason)
            for row, found in verdicts.findings.items()
            for one in found
            if "other_trip_id" in one.facts
        }
        found_before = {
            (row, one["other_trip_id"], one["reason"])
            for row, alerts in stored.items()
            for alert in alerts
            for one in alert.evidence["findings"]
            if alert.state == "active" and "other_trip_id" in one
        }
        # Only for news of an asked trip: else the trips of one plate would put each other in the queue for ever.
        if news := found_now ^ found_before:
            # In a crowd each round sees other neighbours, so a trip that is only looked at again passes nothing on.
            echo = pl.col("sighted") & (pl.len().over("vehicle_id") > EARLIER_CLASSES)
            asked = set(trips.filter("asked", ~echo)["trip_id"])
            twins = {row for row, other, _ in news if other in asked and not trips["asked"][row]}
            queue.add(connection, trips[sorted(twins)])

    def _meet(self, scene: Scene, found: dict[int, Alert]) -> None:
        """Add the likely exits of the vehicles that are still on the road."""
        runtime = self._runtime
        if not found or (predictor := self._judge.knowledge().predictor) is None:
            return
        since, whole = (
            scene.now - runtime.settings.silence_us,
            trips_in_frame(scene.trips[list(found), list(TRIP_SCHEMA)]),
        )
        on_road = {
            row: trip
            for row, trip in zip(found, whole, strict=True)
            if trip.last_seen >= since and not predictor.objection(trip)
        }
        if trips := list(on_road.values()):
            past, traffic = runtime.habits.past(trips), self._recent_traffic(predictor, scene.now)
            answers = predictor.predict(predictor.queries_of(trips), Options(top=3), past, traffic, scene.now)
            for row, answer in zip(on_road, answers, strict=True):
                found[row].meet = answer["exits"]

    def _recent_traffic(self, predictor: Predictor, now: int) -> Traffic:
        if not self._traffic or self._traffic[0] is not predictor or self._traffic[1] < time.monotonic():
            recent = self._runtime.trips.seen_between(now - LONG * SECOND, now, TRAFFIC_TRIPS)
            self._traffic = predictor, time.monotonic() + TRAFFIC_SECONDS, predictor.forecaster.traffic(recent)
        return with_delays(self._runtime, predictor, self._traffic[2])


def _changes(stored: list[Alert], found: Alert | None, now: int) -> Changes:
    """Newer reads and ETAs alone are written, but are no news for the feed."""
    stored = sorted(stored, key=lambda alert: alert.state != "active")
    was, others = (stored[0], stored[1:]) if stored and found else (None, stored)
    changes: Changes = [
        ("withdrawn", replace(alert, state="withdrawn", ended=now, meet=[]))
        for alert in others
        if alert.state == "active" and (found or alert.kind != "watched")  # it was seen, though it has left the list
    ]
    if found and was and was.state == "active" and was.source == "live":
        found = replace(found, id=was.id, stale=was.stale)
        if found.kind == was.kind == "watched":
            found.time, found.point_id = was.time, was.point_id
        if _gist(found) != _gist(was) or (found.evidence, found.meet) != (was.evidence, was.meet):
            changes.append(("updated" if _gist(found) != _gist(was) else None, found))
    elif found:
        changes.append(("raised", replace(found, id=was.id if was else found.id, stale=now - found.time > STALE_AFTER)))
    return changes


def _gist(alert: Alert) -> tuple[Any, ...]:
    return alert.reason, alert.severity, alert.trip_id, [one["kind"] for one in alert.evidence["findings"]]
