"""The trips that wait for the rules. A batch's commit puts them here; the commit of their alerts takes them off."""

from typing import NamedTuple

import numpy as np
import polars as pl
from sqlalchemy import Connection

from app.alerts.tuning import TAG_DELAY
from app.feed.read import CAMERA
from app.store.alerts.suspects import FOLLOWED
from app.store.database import Database, Lock, is_held, run
from app.trips.identity import COLOURED, plates
from app.trips.trip import MINUTE

OWNERS_AT_ONCE = 40_000
LONGEST_DEFERRAL = "5 minutes"  # for a backlog; by then its partitions have all passed those trips

# While a backlog is worked off, partitions are hours apart in event time and trips are full of passing gaps.
_READY = f"""due <= :now AND (
    :regardless OR queued < now() - interval '{LONGEST_DEFERRAL}' OR (SELECT behind_until < now() FROM tally))"""

_SET_UP = """
    CREATE TEMPORARY TABLE IF NOT EXISTS asked (owner uuid, first bigint, last bigint, sighted bool)
        ON COMMIT DELETE ROWS;
    SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off"""

# The trip that a camera's vehicle was on, if that gantry did not read its tag.
_SIGHTED = f"""
    SELECT t.owner, micros(t.started), micros(t.started), true FROM seen, LATERAL (
        SELECT * FROM trips WHERE plate = seen.plate AND started <= at_micros(seen.time) ORDER BY started DESC LIMIT 1
    ) t WHERE coalesce(micros(t.exited), micros(t.last_seen) + {FOLLOWED}) >= seen.time AND point <> ALL(t.gantries)"""

_CLAIM = f"""
    WITH claimed AS (
        DELETE FROM uninspected WHERE id = ANY(ARRAY(
            SELECT id FROM (
                SELECT id, sum(size) OVER (ORDER BY id) - size AS before FROM uninspected
                WHERE id <= :newest AND {_READY}
            ) ready WHERE before < {OWNERS_AT_ONCE}
        )) RETURNING *
    ), seen AS (
        SELECT field[1] AS plate, CAST(field[2] AS integer) AS point, CAST(field[3] AS bigint) AS time
        FROM claimed, string_to_table(rtrim(sightings, E'\\n'), E'\\n') line, string_to_array(line, E'\\t') field
    ), added AS (
        INSERT INTO asked SELECT given.*, sighted FROM claimed, unnest(owners, firsts, lasts) given
        UNION ALL {_SIGHTED}
    ) SELECT max(id) FROM claimed"""

_CHOOSE = f"""
    INSERT INTO asked SELECT owner, micros(started), micros(started), false FROM trips
        WHERE started >= at_micros(:first) AND started < at_micros(:end);
    WITH seen AS (
        SELECT regexp_replace(vehicle_id, :coloured, '\\1') AS plate, point, micros(time) AS time FROM reads
        WHERE kind = {CAMERA} AND time >= at_micros(:first) AND time < at_micros(:end + {FOLLOWED})
    ) INSERT INTO asked {_SIGHTED} AND t.started >= at_micros(:first) AND t.started < at_micros(:end)"""


class Waiting(NamedTuple):
    newest: int | None  # of the entries that are ready
    unsettled: bool  # whether live reads have yet to reach their trips
    neglected: bool  # whether either has been so for some seconds, with no process at work on it
    behind: bool  # whether a backlog is being worked off


class Queue:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add_sightings(self, connection: Connection, reads: pl.DataFrame) -> None:
        """They wait for the tags' reads, which leave nearly none of them to look into."""
        cameras = reads.lazy().filter(pl.col("kind") == CAMERA)
        seen = cameras.select(plates(pl.col("vehicle_id")), "point", "time").drop_nulls().collect(engine="in-memory")
        if len(seen):
            lines = seen.write_csv(include_header=False, separator="\t", quote_style="never")
            sql = "INSERT INTO uninspected (due, size, sightings) VALUES (:due, :size, :lines)"
            run(connection, sql, due=int(np.median(seen["time"])) + TAG_DELAY, size=len(seen), lines=lines)

    def add(self, connection: Connection, trips: pl.DataFrame, due: int = 0) -> None:
        """`trips` has `owner`, `started` and `last_seen`."""
        if len(trips):
            arrays = {
                name: f"{{{trips[name].cast(pl.String).str.join(',')[0]}}}"
                for name in ("owner", "started", "last_seen")
            }
            sql = """INSERT INTO uninspected (due, sighted, size, owners, firsts, lasts)
                     VALUES (:due, true, :size, :owner, :started, :last_seen)"""
            run(connection, sql, due=due, size=len(trips), **arrays)

    def add_alerted(self, connection: Connection, since: int, until: int) -> None:
        """Have the trips with a live alert of that time judged again."""
        sql = """INSERT INTO uninspected (sighted, size, owners, firsts, lasts)
                 SELECT true, count(*), array_agg(owner), array_agg(since), array_agg(since) FROM alerts
                 WHERE subject = 'vehicle' AND state = 'active' AND source = 'live'
                     AND time >= :since AND since <= :until
                 HAVING count(*) > 0"""
        run(connection, sql, since=since, until=until)

    def add_without_exit(self, connection: Connection, first: int, end: int, gantries: list[str]) -> None:
        """The live trips that were last read in this time, have no exit, and ended at or just after these gantries."""
        sql = f"""INSERT INTO uninspected (size, owners, firsts, lasts)
                  SELECT count(*), array_agg(owner), array_agg(micros(started)), array_agg(micros(started)) FROM trips
                  WHERE last_seen >= at_micros(:first) AND last_seen < at_micros(:end) AND exited IS NULL
                      AND gantries[cardinality(gantries) - 1:]
                          && ARRAY(SELECT id FROM points WHERE code = ANY(:gantries))
                      AND (SELECT live FROM traffic WHERE minute = micros(last_seen) / {MINUTE})
                  HAVING count(*) > 0"""
        run(connection, sql, first=first, end=end, gantries=gantries)

    def waiting(self, now: int, regardless: bool) -> Waiting:
        """`regardless` is of any backlog."""
        sql = f"""SELECT newest, live > 0 AS unsettled, behind_until > now() AS behind,
                      CASE WHEN least(queued, stored) < now() - interval '3 s'
                          THEN NOT {is_held(Lock.SETTLE, Lock.INSPECT)} ELSE false END AS neglected
                  FROM tally, (SELECT count(*) AS live, min(stored) AS stored FROM unsettled WHERE live) batches,
                      (SELECT max(id) AS newest, min(queued) FILTER (WHERE due = 0) AS queued
                       FROM uninspected WHERE {_READY}) ready"""
        return Waiting(**self._database.rows(sql, now=now, regardless=regardless)[0])

    def claim(self, connection: Connection, now: int, newest: int, regardless: bool) -> int | None:
        """Move some entries to the connection's `asked` table. Returns the last of them, if any."""
        reached: int | None = run(
            connection, f"{_SET_UP}; {_CLAIM}", now=now, newest=newest, regardless=regardless
        ).scalar()
        return reached

    def asked_owners(self, connection: Connection) -> list[str]:
        return list(run(connection, "SELECT DISTINCT CAST(owner AS text) FROM asked").scalars())

    def choose(self, connection: Connection, first: int, end: int) -> None:
        """Put the trips that began in this time in `asked`, whether or not they wait."""
        run(connection, _SET_UP)
        run(connection, _CHOOSE, first=first, end=end, coloured=COLOURED.pattern)
