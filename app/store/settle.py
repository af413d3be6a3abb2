"""Keeps the trips table equal to what the reads say. It runs beside ingest, never inside a batch."""

import polars as pl
from sqlalchemy import Connection

from app.store.database import Database, Lock, as_time, copy_in, frame_of, read_lines, run
from app.store.points import Points
from app.store.reads import READ_COLUMNS, SPAN_SCHEMA, Reads
from app.trips.assemble import assemble
from app.trips.identity import BY_VEHICLE, plates

OWNERS_AT_ONCE = 100_000
FIRST_VEHICLE_OWNER = BY_VEHICLE.ljust(32, "0")  # owners below it are trip ids


class Settler:
    def __init__(self, database: Database, points: Points, reads: Reads, silence: int) -> None:
        self._database, self._points, self._reads, self._silence = database, points, reads, silence

    def newest(self) -> int | None:
        """The last batch that is waiting."""
        newest: int | None = self._database.value("SELECT max(id) FROM unsettled")
        return newest

    def settle(self) -> None:
        """Bring in every read that was stored before this call."""
        if (newest := self.newest()) is not None:
            while self._settle_some(newest):
                pass

    def _settle_some(self, newest: int) -> bool:
        with self._database.transaction(Lock.SETTLE) as connection:
            batches = run(
                connection,
                """DELETE FROM unsettled WHERE id IN (
                       SELECT id FROM (SELECT id, sum(owners) OVER (ORDER BY id) - owners AS before FROM unsettled) all_
                       WHERE id <= :newest AND before < :most
                   ) RETURNING spans""",
                newest=newest,
                most=OWNERS_AT_ONCE,
            )
            spans = read_lines("".join(batches.scalars()), SPAN_SCHEMA).select("owner", "first", "last")
            if spans.is_empty():
                return False
            run(
                connection,
                """CREATE TEMPORARY TABLE IF NOT EXISTS spans (owner uuid, first timestamptz, last timestamptz)
                       ON COMMIT DELETE ROWS;
                   SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off;
                   SET LOCAL enable_bitmapscan = off""",
            )
            _stage(connection, spans)
            _stage(connection, pl.concat([spans, self._remove_touched(connection)]))
            rest = """FROM spans s, LATERAL (
                          SELECT * FROM reads WHERE owner = s.owner AND time BETWEEN s.first AND s.last OFFSET 0
                      ) r"""
            needed = {name: column for name, column in READ_COLUMNS.items() if name not in ("record_id", "extra")}
            reads = self._reads.named(frame_of(connection, needed, rest))
            copy_in(connection, "trips", self._rows(assemble(reads, self._silence)))
        return True

    def _remove_touched(self, connection: Connection) -> pl.DataFrame:
        """A trip id reaches its trip at any distance; a vehicle's read only reaches trips within the silence."""
        columns = {
            "owner": READ_COLUMNS["owner"],
            "first": ("micros(started)", pl.Int64),
            "last": ("micros(last_seen)", pl.Int64),
        }
        removed = f"""
            WITH r AS (
                DELETE FROM trips WHERE ctid = ANY(ARRAY(
                    SELECT t.ctid FROM spans s, LATERAL (
                        SELECT ctid, started, last_seen FROM trips WHERE owner = s.owner OFFSET 0
                    ) t WHERE s.owner < '{FIRST_VEHICLE_OWNER}' OR (
                        micros(t.last_seen) >= micros(s.first) - :silence
                        AND micros(t.started) <= micros(s.last) + :silence
                    )
                )) RETURNING owner, started, last_seen
            )"""
        return frame_of(connection, columns, "FROM r", removed, silence=self._silence)

    def _rows(self, trips: pl.DataFrame) -> pl.DataFrame:
        def array(items: pl.Series) -> pl.Series:
            return "{" + items.cast(pl.List(pl.String)).list.join(",") + "}"

        return trips.select(
            *("owner", "trip_id", "vehicle_id", "tag_id", "vehicle_class", "medium", "lane"),
            *map(as_time, ("started", "last_seen", "entered", "exited")),
            plate=plates(pl.col("vehicle_id")),
            entry=self._points.ids(trips["entry_id"]),
            exit=self._points.ids(trips["exit_id"]),
            gantries=array(self._points.ids(trips["gantries"])),
            times=array(trips["times"]),
        )


def _stage(connection: Connection, spans: pl.DataFrame) -> None:
    run(connection, "TRUNCATE spans")
    widest = spans.group_by("owner").agg(pl.min("first"), pl.max("last")).sort("owner")
    copy_in(connection, "spans", widest.select("owner", as_time("first"), as_time("last")))
