"""Removes what is past the retention period, in short transactions. Each step may be repeated."""

from collections.abc import Callable
from datetime import date
from typing import Any

from sqlalchemy import Connection

from app.store.alerts.alerts import REMEMBER_LAST_EVENT
from app.store.database import Database, Lock, lock_tables, run
from app.store.reads import partition_name, partitions
from app.store.settle import FIRST_VEHICLE_OWNER, Settler
from app.trips.trip import DAY, MINUTE

ROWS_AT_ONCE = 5000
DAY_MINUTES = DAY // MINUTE

# The rows of each table that are older than `:cut`.
_OLD = {
    "trips": "last_seen < at_micros(:cut)",
    "alerts": f"""subject = 'vehicle' AND time < :cut AND NOT EXISTS (  -- its time may be that of a stray read
        SELECT FROM trips WHERE owner = alerts.owner AND owner < '{FIRST_VEHICLE_OWNER}'
            AND last_seen >= at_micros(:cut))""",
    "samples": "as_of < at_micros(:cut)",
    "uninspected": "greatest(due, (SELECT max(last) FROM unnest(lasts) last)) < :cut",
    "late_reads": f"minute < :cut / {MINUTE}",
    **dict.fromkeys(("travel_times", "travel_speeds"), f"step < :cut / {5 * MINUTE}"),
    "rejects": "received < at_micros(:cut)",
    "audit": "time < at_micros(:cut) AND (kind = 'lookup' OR vehicle_id IS NOT NULL OR trip_id IS NOT NULL)",
    "erased": "time < at_micros(:cut)",
}
_WITH_THEM = {
    "alerts": "DELETE FROM alert_events WHERE alert ->> 'id' = ANY(ARRAY(SELECT id FROM removed))",
    "rejects": "UPDATE tally SET removed_rejects = removed_rejects + (SELECT count(*) FROM removed)",
}
_STRADDLING = "started < at_micros(:cut) AND last_seen >= at_micros(:cut)"

Forget = Callable[[list[str], list[str]], None]  # is given the owners and vehicles of trips that have changed


class Expiry:
    def __init__(self, database: Database, settler: Settler) -> None:
        self._database, self._settler = database, settler

    def traffic_by_day(self, timezone: str) -> dict[date, tuple[int, int]]:
        """Each local day's number of reads, and of points (modulo 64)."""
        sql = """SELECT CAST(to_timestamp(minute * 60.0) AT TIME ZONE :zone AS date) AS day, sum(reads) AS reads,
                     bit_count(CAST(bit_or(points) AS bit(64))) AS points FROM traffic GROUP BY 1"""
        return {row["day"]: (int(row["reads"]), row["points"]) for row in self._database.rows(sql, zone=timezone)}

    def days_before(self, cut: int) -> list[int]:
        with self._database.statement() as connection:
            return [day for day in partitions(connection) if (day + 1) * DAY <= cut]

    def count(self, table: str, cut: int) -> int:
        if table == "reads":
            sql = f"SELECT coalesce(sum(reads), 0) FROM traffic WHERE minute < :cut / {MINUTE}"
        else:
            sql = f"SELECT count(*) FROM {table} WHERE {_OLD[table]}"
        return int(self._database.value(sql, cut=cut))

    def drop_day(self, day: int) -> int | None:
        """Returns its number of reads, or None if a long query is in the way."""
        name = partition_name(day)
        with self._database.transaction() as connection:
            run(connection, f"LOCK TABLE {name} IN SHARE UPDATE EXCLUSIVE MODE")  # only autovacuum has to give way
            if not lock_tables(connection, ["reads", name]):
                return None
            sql = f"""DROP TABLE {name};
                WITH removed AS (DELETE FROM traffic WHERE minute >= :first AND minute < :end RETURNING reads),
                    total AS (SELECT coalesce(sum(reads), 0) AS reads FROM removed)
                UPDATE tally SET removed_reads = removed_reads + total.reads FROM total RETURNING total.reads"""
            return int(run(connection, sql, first=day * DAY_MINUTES, end=(day + 1) * DAY_MINUTES).scalar_one())

    def remove_trips(self, cut: int, forget: Forget) -> int:
        """Those that had ended. One that went on is made again from the reads that it has left."""
        removed, full = 0, True
        while full:
            with self._database.transaction(Lock.SETTLE) as connection:
                sql = f"{_removing('trips')} SELECT replace(CAST(owner AS text), '-', ''), vehicle_id FROM removed"
                rows: list[Any] = list(run(connection, sql, cut=cut))
                removed, full = removed + len(rows), len(rows) == ROWS_AT_ONCE
                self._settler.recount(connection, -len(rows))
                if not full:
                    rows += self._settler.remake(connection, _STRADDLING, cut=cut)
            forget([owner for owner, _ in rows], [vehicle for _, vehicle in rows if vehicle])
        return removed

    def remove(self, table: str, cut: int) -> int:
        removed, some = 0, ROWS_AT_ONCE
        while some == ROWS_AT_ONCE:
            with self._database.transaction(Lock.ALERTS if table == "alerts" else None) as connection:
                removed += (some := _remove_some(connection, table, cut))
        return removed


def _remove_some(connection: Connection, table: str, cut: int) -> int:
    if table == "alerts":
        run(connection, REMEMBER_LAST_EVENT)
    also = f", also AS ({_WITH_THEM[table]})" if table in _WITH_THEM else ""
    return int(run(connection, f"{_removing(table)}{also} SELECT count(*) FROM removed", cut=cut).scalar_one())


def _removing(table: str) -> str:
    return f"""WITH removed AS (DELETE FROM {table} WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM {table} WHERE {_OLD[table]} LIMIT {ROWS_AT_ONCE} FOR UPDATE SKIP LOCKED)) RETURNING *)"""
