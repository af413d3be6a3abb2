"""The reads table, and the tallies that commit with each batch."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, timedelta
from typing import Any

import polars as pl
from psycopg2.errors import UniqueViolation
from sqlalchemy import Connection

from app.store.database import Database, Lock, as_time, copy_in, frame_of, run, take_lock
from app.store.points import Points
from app.trips.identity import EVIDENCE
from app.trips.trip import DAY, MINUTE

PLAIN_COPY_FROM = 2000  # reads in a batch

READ_COLUMNS: dict[str, tuple[str, Any]] = {
    "owner": ("encode(uuid_send(r.owner), 'hex')", pl.String),
    "time": ("micros(r.time)", pl.Int64),
    "kind": ("r.kind", pl.UInt8),
    "point_id": ("r.point", pl.Int32),
    **{name: (f"r.{name}", pl.String) for name in ("trip_id", *EVIDENCE)},
}


def _rank(table: str) -> str:
    return "(" + ", ".join(f"coalesce({table}.{name}, '')" for name in EVIDENCE) + ")"


# A row that was inserted, and not updated, has no xmax.
_MERGE = f"""
    WITH merged AS (
        INSERT INTO {{partition}} AS old SELECT * FROM staged WHERE time >= :day AND time < :day + 1
        ON CONFLICT (owner, time, point, kind) DO UPDATE
        SET {", ".join(f"{name} = excluded.{name}" for name in EVIDENCE)} WHERE {_rank("excluded")} > {_rank("old")}
        RETURNING date_trunc('minute', time) AS minute, xmax = 0 AS new
    )
    SELECT micros(minute) / {MINUTE} AS minute, count(*) FILTER (WHERE new) AS new FROM merged GROUP BY merged.minute
"""


class Reads:
    def __init__(self, database: Database, points: Points) -> None:
        self._database, self._points = database, points
        self._partitions: set[int] = set()
        self._all_new_batches = 0  # in a row; set back by a duplicate

    def prepare(self, reads: pl.DataFrame) -> pl.DataFrame:
        """Number the points and make the partitions, before the batch's own transaction begins.

        The reads come distinct and sorted, and are written in one order by all, so that writers do not deadlock.
        """
        reads = reads.with_columns(point=self._points.ids(reads["point_id"]).fill_null(0), day=pl.col("time") // DAY)
        for day in sorted(set(reads["day"].unique()) - self._partitions):
            with self._database.transaction() as connection:
                make_partition(connection, day)
            self._partitions.add(day)
        return reads.sort("day", maintain_order=True)

    def write(self, connection: Connection, reads: pl.DataFrame) -> pl.DataFrame:
        """Store prepared reads. Returns each `minute` in which one was stored or bettered, with its new `reads`.

        A plain COPY is twice as fast as a merge but fails on any read that is there already, so it is tried only on
        large batches, and only while the last ones were all new.
        """
        _hold_partitions(connection, reads["day"].unique(maintain_order=True).to_list())
        rows = reads.select("owner", as_time("time"), "point", "kind", "trip_id", *EVIDENCE)
        if len(reads) >= PLAIN_COPY_FROM and self._all_new_batches >= 0:
            with suppress(UniqueViolation), connection.begin_nested():
                copy_in(connection, "reads", rows)
                return reads.group_by(minute=pl.col("time") // MINUTE).agg(reads=pl.len())
        run(connection, "CREATE TEMPORARY TABLE IF NOT EXISTS staged (LIKE reads) ON COMMIT DELETE ROWS")
        copy_in(connection, "staged", rows)
        minutes = [
            tuple(row)
            for day in reads["day"].unique(maintain_order=True)
            for row in run(connection, _MERGE.format(partition=partition_name(day)), day=_date(day))
        ]
        changed = pl.DataFrame(minutes, {"minute": pl.Int64, "reads": pl.Int64}, orient="row")
        self._all_new_batches = self._all_new_batches + 1 if changed["reads"].sum() == len(reads) else -2
        return changed

    def count(
        self, connection: Connection, reads: pl.DataFrame, changed: pl.DataFrame, duplicates: int, live: bool
    ) -> None:
        """All batches share these rows, so they are written last, and in one order."""
        if len(changed):
            self._count_traffic(connection, reads, changed, live)
        sql = "UPDATE tally SET reads = reads + :new, duplicates = duplicates + :duplicates"
        run(connection, sql, new=changed["reads"].sum(), duplicates=duplicates)

    def of_owners(self, owners: list[str]) -> pl.DataFrame:
        """The reads of each owner's latest trips, settled or not. Only the days that can hold them are searched."""
        wanted = "{" + ",".join(owners) + "}"
        with self._database.transaction() as connection:
            days = run(
                connection,
                f"""SET LOCAL enable_seqscan = off;
                    SELECT day, day FROM unsettled, unnest(days) day
                    UNION SELECT micros(started) / {DAY}, micros(last_seen) / {DAY}
                    FROM unnest(CAST(:owners AS uuid[])) wanted, LATERAL (
                        SELECT started, last_seen FROM trips WHERE owner = wanted ORDER BY started DESC LIMIT 3
                    ) latest""",
                owners=wanted,
            )
            rest = f"FROM reads r WHERE owner = ANY(CAST(:owners AS uuid[])) AND {on_days(days.all())}"
            found = frame_of(connection, READ_COLUMNS, rest, owners=wanted)
        return self.named(found)

    def named(self, reads: pl.DataFrame) -> pl.DataFrame:
        return self._points.named(reads, "point_id")

    def tally(self) -> dict[str, int]:
        """These only rise: `reads` counts those that were removed later too."""
        return self._database.rows("SELECT reads, duplicates FROM tally")[0]

    def removed(self) -> dict[str, int]:
        """By retention and erasure."""
        return self._database.rows("SELECT removed_reads AS reads, removed_rejects AS rejects FROM tally")[0]

    def _count_traffic(self, connection: Connection, reads: pl.DataFrame, changed: pl.DataFrame, live: bool) -> None:
        minutes = (
            reads.group_by(minute=pl.col("time") // MINUTE)
            .agg(
                points=(pl.lit(2, pl.UInt64) ** (pl.col("point") % 64).cast(pl.UInt32)).bitwise_or(),
                latest=pl.max("time"),
            )
            .join(changed, on="minute")
            .with_columns(pl.col("points").reinterpret(signed=True))
            .sort("minute")
        )
        run(
            connection,
            """INSERT INTO traffic AS old
               SELECT *, :live FROM unnest(:minute, :reads, CAST(:points AS bigint[]), :latest)
               ON CONFLICT (minute) DO UPDATE SET reads = old.reads + excluded.reads, live = old.live OR :live,
                   points = old.points | excluded.points, latest = greatest(old.latest, excluded.latest)""",
            **minutes.to_dict(as_series=False),
            live=live,
        )


def partitions(connection: Connection) -> list[int]:
    """The days that have one, in order."""
    sql = """SELECT to_date(right(relname, 8), 'YYYYMMDD') - date 'epoch'
             FROM pg_inherits JOIN pg_class ON oid = inhrelid WHERE inhparent = to_regclass('reads') ORDER BY 1"""
    return list(run(connection, sql).scalars())


def on_days(ranges: Iterable[Sequence[int]]) -> str:
    """SQL for reads within these first and last days. Without it, each query plans for every partition and locks it."""
    within = " OR ".join(f"time >= '{_date(a)}' AND time < '{_date(b + 1)}'" for a, b in _joined(ranges))
    return f"({within or 'false'})"


def make_partition(connection: Connection, day: int) -> None:
    """Attaching, unlike CREATE TABLE ... PARTITION OF, stops no reader or writer."""
    take_lock(connection, Lock.PARTITION)
    name, bounds = partition_name(day), f"FROM ('{_date(day)}') TO ('{_date(day + 1)}')"
    sql = "SELECT FROM pg_class WHERE relname = :name AND relispartition AND pg_table_is_visible(oid)"
    if run(connection, sql, name=name).first() is None:
        run(connection, f"CREATE TABLE {name} (LIKE reads INCLUDING ALL)")
        run(connection, f"ALTER TABLE reads ATTACH PARTITION {name} FOR VALUES {bounds}")


def _hold_partitions(connection: Connection, days: list[int]) -> None:
    """Retention may have dropped one that this process knew of. It can drop none while the lock is held."""
    sql = """LOCK ONLY reads IN ROW EXCLUSIVE MODE;
             SELECT day FROM unnest(CAST(:days AS integer[]), CAST(:names AS text[])) given (day, name)
             WHERE to_regclass(name) IS NULL"""
    for day in run(connection, sql, days=days, names=list(map(partition_name, days))).scalars().all():
        make_partition(connection, day)


def _date(day: int) -> date:
    return date(1970, 1, 1) + timedelta(day)


def partition_name(day: int) -> str:
    return f"reads_{_date(day):%Y%m%d}"


def _joined(ranges: Iterable[Sequence[int]]) -> list[list[int]]:
    """
    >>> _joined([(5, 5), (1, 2), (2, 3)])
    [[1, 3], [5, 5]]
    """
    joined: list[list[int]] = []
    for first, last in sorted(map(tuple, ranges)):
        if joined and first <= joined[-1][1] + 1:
            joined[-1][1] = max(joined[-1][1], last)
        else:
            joined.append([first, last])
    return joined
