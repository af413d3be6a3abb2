"""Erases one vehicle from Postgres, in one transaction, and from Redis."""

from typing_extensions import TypedDict

from app.errors import BadInput
from app.feed.values import tidy
from app.service import live
from app.service.runtime import Runtime
from app.store.database import Lock, take_lock
from app.store.erasure import jobs, reads, search, texts
from app.trips.mentions import ENCODINGS, Vehicle, is_distinctive


class Erasure(TypedDict):
    """What went, or would go. `mentions` are others' reads, alerts and notes that lose only its name.

    `jobs` are those on tracks whose results name it, and unfinished ones, whose inputs cannot be searched.

    `text_searched` is false for an id such as 12, which cannot be told from other text in rejects and notes.
    """

    erased: bool
    vehicle_ids: list[str]
    reads: int
    trips: int
    alerts: int
    rejects: int
    list_entries: int
    mentions: int
    jobs: int
    audit_entries: int
    text_searched: bool


def erase_vehicle(runtime: Runtime, name: str, dry_run: bool) -> Erasure:
    """A dry run does the same and takes it back, so its counts are exact."""
    if not (name := tidy(name)):
        raise BadInput("name the vehicle by its plate or pseudonym")
    database = runtime.database
    runtime.settler.settle()
    owners, searched = search.find_owners(database, Vehicle(name)), runtime.alerts.last_event()
    with database.statement() as connection:
        traces = reads.trace(connection, name, owners)
    alerts = search.find_alerts(database, traces.vehicle)
    encodings = {*ENCODINGS, *(feed.encoding for feed in runtime.settings.feeds.values() if feed.encoding)}
    is_searchable = is_distinctive(traces.vehicle.plate)
    rejects = search.find_rejects(runtime.rejects, traces.vehicle, encodings) if is_searchable else []
    if not dry_run:
        _forget(runtime, traces)  # if Redis is down, stop while a second try can still find the keys

    with database.transaction(Lock.INSPECT) as connection:
        take_lock(connection, Lock.SETTLE)  # in this order, since a round of the rules may settle
        traces = reads.trace(connection, name, owners)
        minutes, mentions = reads.remove_reads(connection, traces), reads.redact_reads(connection, traces)
        trips = reads.remake_trips(connection, runtime.settler, traces)
        own_alerts, other_alerts = texts.erase_alerts(connection, traces, alerts, searched)
        listings, notes = texts.erase_listings(connection, traces.vehicle)
        entries = texts.erase_in_audit(connection, traces)
        removed_rejects = runtime.rejects.remove(connection, rejects)
        removed_jobs = jobs.erase_jobs(connection, traces)
        reads.discount(connection, minutes, removed_rejects)
        if dry_run:
            connection.rollback()
    if not dry_run:
        runtime.settler.settle()
        _forget(runtime, traces)
    return {
        "erased": not dry_run,
        "vehicle_ids": list(filter(traces.vehicle.has_id, traces.vehicle_ids)),
        "reads": len(minutes),
        "trips": trips,
        "alerts": own_alerts,
        "rejects": removed_rejects,
        "list_entries": listings,
        "mentions": mentions + other_alerts + notes,
        "jobs": removed_jobs,
        "audit_entries": entries,
        "text_searched": is_searchable,
    }


def _forget(runtime: Runtime, traces: reads.Traces) -> None:
    live.forget_trips(runtime, traces.owners("its"), [traces.vehicle.name, *traces.vehicle_ids])
