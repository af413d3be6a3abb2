"""The record of who looked up which vehicle and who changed what. Times are the wall clock's, in microseconds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import msgspec
from sqlalchemy import Connection
from xxhash import xxh3_128_hexdigest

from app.store.database import Database, Lock, run, where_given
from app.trips.identity import plate

Kind = Literal["lookup", "change"]
Outcome = Literal["started", "done", "failed"]

# An erased vehicle's name is not written again, unless it has made a trip since.
_WRITE = """
    INSERT INTO audit AS old (time, last_time, count, subject, fold, key_id, erased, kind, actor, action, vehicle_id,
        trip_id, outcome, detail)
    SELECT at_micros(e.time), at_micros(last_time), count, coalesce(gone.subject, e.subject), fold, key_id,
        gone.subject IS NOT NULL, kind, actor, action, CASE WHEN gone.subject IS NULL THEN vehicle_id END,
        CASE WHEN gone.subject IS NULL THEN trip_id END, outcome, detail
    FROM json_to_recordset(:rows) e (time bigint, last_time bigint, count bigint, subject uuid, exact uuid, fold uuid,
        key_id integer, kind text, actor text, action text, vehicle_id text, trip_id text, plate text, outcome text,
        detail jsonb)
    LEFT JOIN LATERAL (
        SELECT subject FROM erased WHERE digest IN (e.subject, e.exact) AND NOT EXISTS (
            SELECT FROM trips t WHERE t.plate = e.plate AND e.vehicle_id IN (t.vehicle_id, t.plate)
        ) LIMIT 1
    ) gone ON true
    ON CONFLICT (subject, fold) DO UPDATE
    SET count = old.count + excluded.count, last_time = greatest(old.last_time, excluded.last_time)"""
_AT_ONCE = 5000


class Entry(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    time: int
    last_time: int
    count: int
    kind: Kind
    actor: str
    key_id: int | None
    action: str
    vehicle_id: str | None
    trip_id: str | None
    outcome: Outcome | None = None
    detail: dict[str, Any] | None = None
    fold: str | None = None  # entries that have the same one are added up
    plate: str | None = None  # this and the digests are filled in as it is written
    subject: str | None = None
    exact: str | None = None


@dataclass(frozen=True)
class AuditFilter:
    vehicle: str | None = None
    trip: str | None = None
    actor: str | None = None
    key_id: int | None = None
    action: str | None = None
    kind: Kind | None = None
    since: int | None = None
    until: int | None = None
    before: tuple[int, int] | None = None  # the time and id of the last entry of the page before


def digest(name: str) -> str:
    """Stands for a vehicle or trip in the record, and outlasts its erasure."""
    return xxh3_128_hexdigest(b"audit\0" + name.encode())


class Audit:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, entries: Sequence[Entry], replacing: Sequence[int] = ()) -> list[int]:
        """All or none. Returns the ids of changes, which a later call may replace with entries of the same time."""
        ids: list[int] = []
        with self._database.transaction(Lock.AUDIT) as connection:
            if replacing:
                sql = "DELETE FROM audit WHERE time = at_micros(:time) AND id IN :ids"
                run(connection, sql, time=entries[0].time, ids=tuple(replacing))
            for at in range(0, len(entries), _AT_ONCE):
                ids += self.write(connection, entries[at : at + _AT_ONCE])
        return ids

    def write(self, connection: Connection, entries: Sequence[Entry]) -> list[int]:
        for entry in entries:
            name = entry.vehicle_id or entry.trip_id or ""
            entry.plate = plate(name)
            entry.subject, entry.exact = digest(entry.plate), digest(name)
        sql = f"WITH written AS ({_WRITE} RETURNING id, kind) SELECT id FROM written WHERE kind = 'change'"
        return list(run(connection, sql, rows=msgspec.json.encode(entries).decode()).scalars())

    def search(self, wanted: AuditFilter, limit: int) -> list[dict[str, Any]]:
        """Newest first. A vehicle's entries include those that name only one of its trips."""
        conditions = {
            "vehicle": """subject = ANY(CAST(:subjects AS uuid[])) AND (
                vehicle_id IS NULL OR vehicle_id IN (:vehicle, :plate) OR :vehicle = :plate AND subject = :own)""",
            "trip": "trip_id = :trip",
            "actor": "actor = :actor",
            "key_id": "key_id = :key_id",
            "action": "strpos(lower(action), lower(:action)) > 0",
            "kind": "kind = :kind",
            "since": "time >= at_micros(:since) - interval '1 hour' AND last_time >= at_micros(:since)",
            "until": "time <= at_micros(:until)",
            "before": "(time, id) < (at_micros(:time), :id)",
        }
        where = where_given(wanted, conditions)
        time, last = wanted.before or (None, None)
        return self._database.rows(
            f"SELECT *, micros(time) AS micros FROM audit WHERE {where} ORDER BY time DESC, id DESC LIMIT :limit",
            **vars(wanted),
            subjects=self._subjects(wanted.vehicle) if wanted.vehicle else None,
            plate=plate(wanted.vehicle or ""),
            own=digest(plate(wanted.vehicle or "")),
            time=time,
            id=last,
            limit=limit,
        )

    def _subjects(self, vehicle: str) -> list[str]:
        sql = "SELECT array_agg(trip_id) FROM trips WHERE plate = :plate AND :vehicle IN (vehicle_id, plate)"
        trip_ids = self._database.value(sql, plate=plate(vehicle), vehicle=vehicle) or []
        return [digest(plate(name)) for name in (vehicle, *trip_ids)]
