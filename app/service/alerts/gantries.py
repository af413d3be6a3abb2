"""The watch on gantries, which goes through the minutes of event time in order."""

from collections.abc import Iterator

from msgspec.structs import replace

from app.alerts.alert import Alert, Change, Changes
from app.alerts.health.evidence import gather
from app.alerts.health.monitor import Monitor
from app.alerts.scene import Scene
from app.service.alerts.inspector import STALE_AFTER
from app.service.alerts.judging import Judge
from app.service.runtime import Runtime
from app.store.database import Transaction
from app.trips.trip import DAY, FOREVER, HOUR, MINUTE

SETTLED_AFTER = MINUTE  # a minute is judged once the feed is this far past it
MOST_MINUTES, MOST_READS = 360, 400_000  # at a time


def watch_gantries(runtime: Runtime, judge: Judge, now: int) -> None:
    """Judge the minutes that live reads have filled since the last call, by any process. They must be settled."""
    end, vitals = (now - SETTLED_AFTER) // MINUTE, runtime.vitals
    if vitals.peek("gantries").get("minute", 0) > end + DAY // MINUTE:  # reads with wrong dates had moved now
        with vitals.moving("gantries") as (_, mark):
            mark["minute"] = end
    while vitals.peek("gantries").get("minute", 0) < end:
        with vitals.moving("gantries") as (connection, mark), vitals.moving("gantry_sums", connection) as (_, sums):
            baseline, reached = judge.knowledge().baseline, mark.get("minute", 0)
            if (minutes := next(stretches(runtime, reached, end, only_live=True), None)) is None:
                return
            mark["minute"] = minutes.stop
            if baseline.roads is None:
                continue
            known = {one.id: one for one in runtime.alerts.lasting("gantry", FOREVER)}
            monitor = Monitor(baseline, judge.tuning, sums, list(known.values()))
            changes: Changes = []
            for alert in advance(runtime, judge, monitor, minutes):
                stale = known[alert.id].stale if alert.id in known else now - alert.time > STALE_AFTER
                change: Change = "cleared" if alert.ended else "updated" if alert.id in known else "raised"
                known[alert.id] = replace(alert, stale=stale)
                changes.append((change, known[alert.id]))
            if sinces := [alert.since for change, alert in changes if change != "cleared"]:
                runtime.queue.add_alerted(connection, min(sinces) - HOUR, FOREVER)
            _call_in_exits(runtime, connection, judge, range(reached or minutes.start, minutes.stop))
            mark["suspected"] = monitor.suspected()
            sums.clear()
            sums.update(monitor.carried())
            runtime.alerts.save(connection, changes)


def _call_in_exits(runtime: Runtime, connection: Transaction, judge: Judge, minutes: range) -> None:
    """No read says that an exit is overdue, so the trips whose wait ends in these minutes are queued for the rules."""
    baseline, wait = judge.knowledge().baseline, int(judge.tuning.exit_wait_hours * HOUR)
    recorded = baseline.no_exit <= judge.tuning.exits_usually_missing
    if gantries := [code for code, node in baseline.network.gantries.items() if recorded[node]]:
        runtime.queue.add_without_exit(
            connection, minutes.start * MINUTE - wait, minutes.stop * MINUTE - wait, gantries
        )


def stretches(runtime: Runtime, first: int, end: int, only_live: bool) -> Iterator[range]:
    """The minutes that have reads, in parts of bounded size."""
    minutes, reads = range(0), 0
    for minute, count in runtime.vitals.busy_minutes(first, end, only_live):
        if minutes and (minute - minutes.start >= MOST_MINUTES or reads >= MOST_READS):
            yield minutes
            minutes, reads = range(0), 0
        minutes, reads = range(minutes.start if minutes else minute, minute + 1), reads + count
    if minutes:
        yield minutes


def advance(runtime: Runtime, judge: Judge, monitor: Monitor, minutes: range) -> Iterator[Alert]:
    first, end = minutes.start * MINUTE, minutes.stop * MINUTE
    scene = Scene(runtime.trips.read_between(first, end), monitor.baseline)
    evidence = gather(scene, runtime.vitals.late(minutes), minutes, judge.tuning)
    return monitor.advance(evidence, minutes, judge.closures(first))
