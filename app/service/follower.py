"""What a process that answers keeps up with: event time, the current model and recent traffic."""

import threading
import time
from typing import NamedTuple

from app.prediction.predictor import Predictor
from app.prediction.traffic import LONG, Traffic
from app.service.models import NoModel
from app.service.predict import load_predictor
from app.service.runtime import Runtime
from app.service.travel.delays import with_delays
from app.trips.trip import SECOND

TRAFFIC_TRIPS = 50_000
TRAFFIC_SHARE = 0.03  # of the time, at most, goes on reading traffic again


class Current(NamedTuple):
    predictor: Predictor
    traffic: Traffic


class Follower:
    """Its methods are for threads beside the event loop, which only reads its fields."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.current: Current | None = None
        self.now = 0
        self._reads = self._traffic_reads = 0
        self._traffic_due = 0.0
        self._following = threading.Lock()

    @property
    def predictor(self) -> Predictor | None:
        return self.current.predictor if self.current else None

    def follow(self) -> None:
        """Move now on, and take up the current model."""
        with self._following:
            self._follow()

    def _follow(self) -> None:
        if (reads := self._runtime.reads.tally()["reads"]) != self._reads:
            self.now, self._reads = self._runtime.now() or 0, reads
        held = self.predictor
        predictor = load_predictor(self._runtime, held)
        traffic_is_old = self._reads != self._traffic_reads and time.monotonic() >= self._traffic_due
        if predictor and (predictor is not held or traffic_is_old):
            began, unsettled = time.monotonic(), self._runtime.queue.waiting(0, False).unsettled
            recent = self._runtime.trips.seen_between(self.now - LONG * SECOND, self.now, TRAFFIC_TRIPS)
            self.current = Current(
                predictor, with_delays(self._runtime, predictor, predictor.forecaster.traffic(recent))
            )
            self._traffic_reads = -1 if unsettled else self._reads
            self._traffic_due = began + max((time.monotonic() - began) / TRAFFIC_SHARE, 2)
        elif self.current:
            with_delays(self._runtime, *self.current)


def current_of(runtime: Runtime) -> Current:
    """For a command, which asks once."""
    follower = Follower(runtime)
    follower.follow()
    if follower.current is None:
        raise NoModel
    return follower.current
