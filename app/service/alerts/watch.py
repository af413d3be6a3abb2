"""Keeps trips and alerts close behind the reads, in every process that takes live ones."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from app.service.alerts.operations import check_feed
from app.service.alerts.outbox import relaying
from app.service.background import repeating
from app.service.runtime import Runtime
from app.store.alerts.vitals import BEHIND_SECONDS
from app.trips.trip import MINUTE

if TYPE_CHECKING:
    from app.service.alerts.inspector import Inspector
    from app.service.alerts.judging import Judge

ROUND_GAP_SECONDS, IDLE_SECONDS = 0.005, 1.0
BACKLOG_SETTLE_SECONDS = 15.0  # a trip is then settled once, and not after each of its reads
GANTRY_SECONDS, LONGEST_GANTRY_SECONDS = 0.5, 20.0
FEED_SECONDS, HABIT_SECONDS = 2.0, 0.5
GANTRIES_FIRST = 15 * MINUTE  # with the watch on gantries further behind, no vehicle is judged before it


class Watch:
    """Work is left to the process whose reads caused it, unless that neglects it: so answering stays quick."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._working = runtime, threading.Lock()
        self._looked = self._settled = time.monotonic()
        self._owes_a_look = False  # when the feed pauses: its last reads may have made more due than their round knew
        self._gantries_due = 0  # the event time up to which trips are settled

    def catch_up(self, regardless: bool) -> None:
        """Raise the alerts that the stored reads allow: `regardless` of a backlog, or else if it ends in a moment."""
        runtime, patience = self._runtime, time.monotonic() + BEHIND_SECONDS
        while not regardless and runtime.queue.waiting(0, False).behind and time.monotonic() < patience:
            time.sleep(0.1)
        with self._working:
            for _ in range(2):  # a round may queue the other trips of a vehicle
                while self._round(runtime.now() or 0, regardless, gantries_within=0):
                    pass

    def flush(self) -> None:
        """Finish the work that this process's reads caused, unless a backlog goes on."""
        with self._working:
            if self._runtime.stirred.is_set():
                self._runtime.stirred.clear()
                self._round(self._runtime.recent_now())
                self._owes_a_look = True

    def inspect(self) -> None:
        runtime = self._runtime
        if runtime.stirred.wait(IDLE_SECONDS / 10):
            self.flush()
        elif time.monotonic() >= self._looked + IDLE_SECONDS:
            self._looked = time.monotonic()
            owed = self._owes_a_look
            now = (runtime.now() or 0) if owed else runtime.recent_now()
            waiting = runtime.queue.waiting(now, regardless=False)
            if waiting.neglected or (owed and waiting.newest is not None):
                with self._working:
                    self._round(now)
            if owed and not waiting.behind:
                self._owes_a_look = False

    def watch_gantries(self) -> None:
        now, self._gantries_due = self._gantries_due, 0
        if now:
            self._watch_gantries(now)

    def prepare(self) -> None:
        """Load the rules and the model, so that the first alert does not wait for them."""
        self._judge.knowledge()

    def _round(self, now: int, regardless: bool = False, gantries_within: int = GANTRIES_FIRST) -> bool:
        """Says whether it left trips for the next."""
        runtime = self._runtime
        waiting = runtime.queue.waiting(now, regardless)
        behind = waiting.behind and not regardless
        if waiting.unsettled and not (behind and time.monotonic() < self._settled + BACKLOG_SETTLE_SECONDS):
            runtime.settler.settle()
            self._settled, waiting = time.monotonic(), runtime.queue.waiting(now, regardless)
        if waiting.newest is None:
            return False
        if not behind:
            self._gantries_due = now
            if runtime.vitals.peek("gantries").get("minute", 0) * MINUTE < now - gantries_within:
                self._watch_gantries(now)
        self._inspector.put_off = 0
        while self._inspector.inspect(now, waiting.newest, regardless):
            pass
        if self._inspector.put_off:
            runtime.stirred.set()
        return bool(self._inspector.put_off)

    def _watch_gantries(self, now: int) -> None:
        from app.service.alerts.gantries import watch_gantries

        watch_gantries(self._runtime, self._judge, now)

    @cached_property
    def _judge(self) -> "Judge":
        """The models are slow to import, and a command that finds nothing to do needs none."""
        from app.service.alerts.judging import Judge

        return Judge(self._runtime, self._runtime.settings.alerts)

    @cached_property
    def _inspector(self) -> "Inspector":
        from app.service.alerts.inspector import Inspector

        return Inspector(self._runtime, self._judge)


@contextmanager
def attending(runtime: Runtime) -> Iterator[None]:
    """What every long-running process does, so that it goes on while any of them is left."""

    def watch_feed() -> None:
        check_feed(runtime)

    with relaying(runtime), repeating(watch_feed, FEED_SECONDS):
        yield


@contextmanager
def watching(runtime: Runtime) -> Iterator[Watch]:
    watch = Watch(runtime)
    with (
        attending(runtime),
        repeating(runtime.habits.warm, HABIT_SECONDS),
        repeating(watch.inspect, ROUND_GAP_SECONDS),
        repeating(watch.watch_gantries, GANTRY_SECONDS, LONGEST_GANTRY_SECONDS),
    ):
        yield watch
