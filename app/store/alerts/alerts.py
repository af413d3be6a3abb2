"""The alerts table, and the feed of its changes."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection

from app.alerts.alert import Alert, Change, Changes, Handling, Source
from app.store.database import Database, Lock, run, take_lock, where_given
from app.trips.identity import plate

_LAST_EVENT = "greatest(reached, (SELECT max(id) FROM alert_events))"
# Before events are removed, so that a client may still resume from one of them.
REMEMBER_LAST_EVENT = f"UPDATE alert_feed SET reached = {_LAST_EVENT}"

_FOUND = [name for name in Alert.__struct_fields__ if name not in ("id", "handling", "notes")]
# An alert that comes back, changes its kind or grows more severe needs handling again.
_SAVE = f"""
    WITH saved AS (
        INSERT INTO alerts AS old SELECT * FROM json_populate_recordset(CAST(NULL AS alerts), :rows)
        ON CONFLICT (id) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in (*_FOUND, "plate"))},
            handling = CASE WHEN excluded.severity <= old.severity AND excluded.kind = old.kind
                AND (old.state <> 'withdrawn' OR excluded.state = 'withdrawn') THEN old.handling END
        RETURNING *
    ) INSERT INTO alert_events (change, alert, was_kind, was_severity)
    SELECT change, row_to_json(saved), was.kind, was.severity
    FROM unnest(CAST(:ids AS text[]), CAST(:changes AS text[])) WITH ORDINALITY given (id, change, place)
        JOIN saved USING (id) LEFT JOIN alerts was USING (id)
    WHERE saved.source = 'live' ORDER BY place"""
_HANDLE = """
    WITH saved AS (
        UPDATE alerts SET handling = :handling, notes = notes || CAST(:notes AS jsonb) WHERE id = :id RETURNING *
    ) INSERT INTO alert_events (change, alert) SELECT 'handled', row_to_json(saved) FROM saved WHERE source = 'live'"""


@dataclass(frozen=True)
class AlertFilter:
    """Without a `state`, withdrawn alerts are left out."""

    kind: list[str] | None = None
    subject: str | None = None
    severity: int | None = None
    state: str | None = None
    handling: str | None = None
    open: bool | None = None
    source: str | None = None
    stale: bool | None = None
    vehicle: str | None = None
    trip: str | None = None
    point: str | None = None
    since: int | None = None
    until: int | None = None
    before: tuple[int, str] | None = None  # the time and id of the last alert of the page before

    def sql(self) -> tuple[str, dict[str, Any]]:
        conditions = {
            **{name: f"{name} = :{name}" for name in ("subject", "state", "source", "stale")},
            "kind": "kind = ANY(:kind)",
            "severity": "severity >= :severity",
            "handling": "coalesce(handling, 'none') = :handling",
            "open": "(state = 'active' AND coalesce(handling, 'acknowledged') = 'acknowledged') = :open",
            "vehicle": "plate = :plate AND (vehicle_id = :vehicle OR plate = :vehicle)",
            "trip": "trip_id = :trip",
            "point": "point_id = :point",
            "since": "time >= :since",
            "until": "time <= :until",
            "before": "(time, id) < :before",
        }
        return where_given(self, conditions), vars(self) | {"plate": plate(self.vehicle or "")}


class Event(NamedTuple):
    id: int
    change: Change
    alert: Alert
    was: tuple[str, int] | None  # its kind and severity before


class Alerts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def save(self, connection: Connection, changes: Changes) -> None:
        """Write alerts, and put those with a change on the feed. Do this last: others wait for the commit."""
        if changes:
            take_lock(connection, Lock.ALERTS)
        for some in _without_repeats(changes):
            rows = [
                msgspec.structs.asdict(one) | {"plate": one.vehicle_id and plate(one.vehicle_id)} for _, one in some
            ]
            encoded = msgspec.json.encode(rows, enc_hook=lambda number: number.item()).decode()
            told = {one.id: change for change, one in some if change}
            run(connection, _SAVE, rows=encoded, ids=list(told), changes=list(told.values()))

    def handle(self, alert: str, handling: Handling, note: dict[str, Any]) -> None:
        with self._database.transaction(Lock.ALERTS) as connection:
            run(connection, _HANDLE, id=alert, handling=handling, notes=json.dumps([note]))

    def get(self, alert: str) -> Alert | None:
        return next(iter(self._select("id = :id", id=alert)), None)

    def search(self, wanted: AlertFilter, limit: int) -> list[Alert]:
        """Newest first."""
        where, values = wanted.sql()
        standing = "" if wanted.state else "AND state <> 'withdrawn'"
        return self._select(f"{where} {standing} ORDER BY time DESC, id DESC LIMIT :limit", **values, limit=limit)

    def of_owners(self, owners: list[str]) -> list[Alert]:
        return self._select("owner = ANY(CAST(:owners AS uuid[])) ORDER BY time, id", owners=f"{{{','.join(owners)}}}")

    def lasting(self, subject: str, since: int, sources: tuple[Source, ...] = ("live",)) -> list[Alert]:
        """The gantry or operations alerts that had not ended by then."""
        where = (
            "subject <> 'vehicle' AND subject = :subject AND source IN :sources AND (ended IS NULL OR ended >= :since)"
        )
        return self._select(where, subject=subject, since=since, sources=sources)

    def offenders(self, since: int | None, until: int | None, least: int, limit: int) -> list[dict[str, Any]]:
        where, values = AlertFilter(subject="vehicle", state="active", since=since, until=until).sql()
        sql = f"""SELECT vehicle_id, count(*) AS alerts, count(*) FILTER (WHERE handling = 'confirmed') AS confirmed,
                      sum(uncharged_m) AS uncharged_m, array_agg(DISTINCT kind) AS kinds, max(time) AS latest
                  FROM alerts WHERE {where} AND vehicle_id IS NOT NULL AND kind <> 'watched'
                      AND handling IS DISTINCT FROM 'dismissed'
                  GROUP BY 1 HAVING count(*) >= :least ORDER BY uncharged_m DESC, alerts DESC, 1 LIMIT :limit"""
        return self._database.rows(sql, **values, least=least, limit=limit)

    def last_event(self) -> int:
        return int(self._database.value(f"SELECT {_LAST_EVENT} FROM alert_feed"))

    def events(self, after: int, limit: int) -> list[Event]:
        sql = """SELECT id, change, CAST(alert AS text), was_kind, was_severity FROM alert_events
                 WHERE id > :after ORDER BY id LIMIT :limit"""
        rows = self._database.rows(sql, after=after, limit=limit)
        return [
            Event(
                row["id"],
                row["change"],
                _decode(row["alert"]),
                row["was_kind"] and (row["was_kind"], row["was_severity"]),
            )
            for row in rows
        ]

    def _select(self, where: str, **values: object) -> list[Alert]:
        rows = self._database.rows(
            f"SELECT CAST(row_to_json(a) AS text) AS alert FROM alerts a WHERE {where}", **values
        )
        return [_decode(row["alert"]) for row in rows]


def _without_repeats(changes: Changes) -> Iterator[Changes]:
    """An alert that changes twice is written twice, so that the feed has both."""
    some: dict[str, tuple[Change | None, Alert]] = {}
    for change, alert in changes:
        if alert.id in some:
            yield list(some.values())
            some = {}
        some[alert.id] = change, alert
    if some:
        yield list(some.values())


def _decode(text: str) -> Alert:
    alert = msgspec.json.decode(text, type=Alert)
    alert.owner = alert.owner and alert.owner.replace("-", "")
    return alert
