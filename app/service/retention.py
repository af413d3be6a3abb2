"""Removes what is older than the retention period. Nothing is, until the operator sets one."""

from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import datetime

from app.errors import Unavailable
from app.service import live
from app.service.audit.trail import SERVICE, record_change, wall_clock
from app.service.runtime import Runtime
from app.service.times import iso, to_micros
from app.store.database import Lock
from app.store.expiry import Expiry
from app.trips.ageing import first_day_kept
from app.trips.trip import DAY, MINUTE


@dataclass
class Expired:
    """What was removed, or would be. Reads from `kept_from` on stay; it is None while none is old enough."""

    kept_from: str | None = None
    days: int = 0
    reads: int = 0
    trips: int = 0
    alerts: int = 0
    rejects: int = 0
    audit_entries: int = 0
    models: int = 0
    speed_steps: int = 0  # five minutes each, from speed files
    days_postponed: int = 0  # since a long query was reading them


def enforce_retention(runtime: Runtime) -> Expired | None:
    """For workers to call at any time. None if no period is set, or another process is at it or takes a backup."""
    settings = runtime.settings
    if not (settings.retention_days or settings.audit_retention_days):
        return None
    with runtime.database.holding(Lock.RETENTION, wait=False) as held:
        expired = _expire(runtime, settings.retention_days, dry_run=False) if held else None
    if expired and expired != Expired(expired.kept_from, days_postponed=expired.days_postponed):
        record_change(runtime, SERVICE, "retention", asdict(expired))
    return expired


def expire(runtime: Runtime, days: int | None, dry_run: bool) -> Expired:
    """For a person who asks: it waits for its turn."""
    if dry_run:
        runtime.settler.settle()
        return _expire(runtime, days, dry_run)
    with runtime.database.holding(Lock.RETENTION):
        return _expire(runtime, days, dry_run)


def _expire(runtime: Runtime, days: int | None, dry_run: bool) -> Expired:
    """Rejects, models and the audit record go by the wall clock, and speed files by their own times."""
    expiry, expired = Expiry(runtime.database, runtime.settler), Expired()
    act = expiry.count if dry_run else expiry.remove
    if days and (cut := _cut(runtime, expiry, days)) is not None:
        if dry_run:
            expired.days = len(expiry.days_before(cut))
            expired.reads, expired.trips = expiry.count("reads", cut), expiry.count("trips", cut)
        else:
            cut = _drop_days(expiry, cut, expired)
            expired.trips = _remove_trips(runtime, expiry, cut)
            for table in ("uninspected", "samples", "late_reads", "travel_times"):
                expiry.remove(table, cut)
        expired.kept_from, expired.alerts = iso(cut, runtime.settings.timezone), act("alerts", cut)
    if days:
        expired.rejects = act("rejects", wall_clock() - days * DAY)
        expired.models = runtime.models.expire(wall_clock() - days * DAY, dry_run)
    if days and (last := runtime.travel_steps.last_imported()) is not None:
        expired.speed_steps = act("travel_speeds", (min(last * 5 * MINUTE, wall_clock()) // DAY - days) * DAY)
    if audit_days := runtime.settings.audit_retention_days or days:
        expired.audit_entries = act("audit", wall_clock() - audit_days * DAY)
        act("erased", wall_clock() - audit_days * DAY)
    return expired


def _cut(runtime: Runtime, expiry: Expiry, days: int) -> int | None:
    """The start of the first partition that stays."""
    zone = runtime.settings.timezone
    first = first_day_kept(expiry.traffic_by_day(zone.key), days, datetime.now(zone).date())
    return to_micros(first.isoformat(), zone) // DAY * DAY if first else None


def _drop_days(expiry: Expiry, cut: int, expired: Expired) -> int:
    """Oldest first. Returns the time before which no read is left."""
    old = expiry.days_before(cut)
    for day in old:
        if (reads := expiry.drop_day(day)) is None:
            expired.days_postponed = len(old) - expired.days
            return day * DAY
        expired.days, expired.reads = expired.days + 1, expired.reads + reads
    return cut


def _remove_trips(runtime: Runtime, expiry: Expiry, cut: int) -> int:
    def forget(owners: list[str], vehicles: list[str]) -> None:
        with suppress(Unavailable):  # what Redis holds expires by itself within hours
            live.forget_trips(runtime, owners, vehicles)

    runtime.settler.settle()  # or a batch that some process has at hand would bring its trips back
    return expiry.remove_trips(cut, forget)
