"""Keeps the trips table equal to what the reads say. It runs beside ingest, never inside a batch."""

import threading
from collections import defaultdict, deque
from collections.abc import Callable
from datetime import datetime

import polars as pl
from sqlalchemy import Connection

from app.feed.read import CAMERA
from app.store.database import Database, Lock, as_time, copy_in, frame_of, read_lines, run
from app.store.points import Points
from app.store.reads import READ_COLUMNS, Reads, on_days
from app.trips.assemble import END_READS, FORMS_TRIPS, assemble
from app.trips.identity import BY_VEHICLE, plates
from app.trips.trip import DAY

OWNERS_AT_ONCE = 150_000
BATCHES_AT_HAND = 32
HUNG_SECONDS = 120
FIRST_VEHICLE_OWNER = BY_VEHICLE.ljust(32, "0")  # owners below it are trip ids

SPAN_SCHEMA = {"owner": pl.String, "first": pl.Int64, "last": pl.Int64, "trip_id": pl.String, "vehicle_id": pl.String}
_COLUMNS = {name: column for name, column in READ_COLUMNS.items() if name not in ("record_id", "extra")}

_CLAIM = """
    DELETE FROM unsettled WHERE id IN (
        SELECT id FROM (SELECT id, sum(owners) OVER (ORDER BY id) - owners AS before FROM unsettled) waiting
        WHERE id <= :newest AND before < :most
    ) RETURNING id, stored, spans, live"""

# A span is the time in which an owner has new reads. OFFSET 0 holds the planner to one index look-up for each.
_SET_UP = """
    CREATE TEMPORARY TABLE IF NOT EXISTS spans (owner uuid, first bigint, last bigint, to_fetch boolean, live boolean)
        ON COMMIT DELETE ROWS;
    SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off"""

# A trip id reaches its trip at any distance, a vehicle's read only the trips within the silence. Their times join the
# spans, so that they are put together again.
_REMOVE_TOUCHED = f"""
    WITH removed AS (
        DELETE FROM trips WHERE ctid = ANY(ARRAY(
            SELECT t.ctid
            FROM spans s, LATERAL (SELECT ctid, started, last_seen FROM trips WHERE owner = s.owner OFFSET 0) t
            WHERE s.owner < '{FIRST_VEHICLE_OWNER}'
                OR micros(t.last_seen) >= s.first - :silence AND micros(t.started) <= s.last + :silence
        )) RETURNING owner, started, last_seen
    ), joined AS (
        INSERT INTO spans SELECT owner, micros(started), micros(last_seen), true, false FROM removed
    ) SELECT count(*) FROM removed"""

# Imported reads raise no alert, but they may disprove one.
_FOR_THE_RULES = """
    INSERT INTO uninspected (size, owners, firsts, lasts)
    SELECT count(*), array_agg(owner), array_agg(first), array_agg(last) FROM (
        SELECT *, row_number() OVER (ORDER BY first) / 20000 AS part FROM spans s
        WHERE live OR EXISTS (SELECT FROM alerts WHERE owner = s.owner AND state = 'active' AND source = 'live')
    ) touched GROUP BY part ORDER BY part"""

_DAYS = f"SELECT DISTINCT min(first) / {DAY}, max(last) / {DAY} FROM spans GROUP BY owner HAVING bool_or(to_fetch)"
_IN_SPAN = f"""
    SELECT * FROM reads WHERE owner = s.owner AND time BETWEEN s.first AND s.last AND kind <> {CAMERA} AND {{days}}"""
_WITHIN_SPANS = f"""
    FROM (
        SELECT owner, at_micros(min(first)) AS first, at_micros(max(last)) AS last
        FROM spans GROUP BY owner HAVING bool_or(to_fetch)
    ) s, LATERAL ({_IN_SPAN} LIMIT CASE WHEN s.owner < '{FIRST_VEHICLE_OWNER}' THEN {2 * END_READS} END) r"""
_ENDS_OF_SPANS = f"""
    FROM (
        SELECT owner, at_micros(min(first)) AS first, at_micros(max(last)) AS last
        FROM spans WHERE owner = ANY(CAST(:owners AS uuid[])) GROUP BY owner
    ) s, LATERAL (
        ({_IN_SPAN} ORDER BY time FETCH FIRST {END_READS} ROWS WITH TIES)
        UNION ({_IN_SPAN} ORDER BY time DESC FETCH FIRST {END_READS} ROWS WITH TIES)
    ) r"""

_ROW = [
    pl.col("owner", "trip_id", "vehicle_id", "tag_id", "vehicle_class", "medium", "lane", "mixed", "entry", "exit"),
    *map(as_time, ("started", "last_seen", "entered", "exited")),
    plates(pl.col("vehicle_id")).alias("plate"),
    *(("{" + pl.col(name).cast(pl.List(pl.String)).list.join(",") + "}").alias(name) for name in ("gantries", "times")),
]


class Settler:
    def __init__(self, database: Database, points: Points, reads: Reads, silence: int) -> None:
        self.listener: Callable[[pl.DataFrame], None] = lambda _: None  # gets the settled trips
        self._database, self._points, self._reads, self._silence = database, points, reads, silence
        # By id and time: after a crash, Postgres may give the id of a batch that it lost to another.
        self._at_hand: deque[tuple[tuple[int, datetime], pl.DataFrame]] = deque(maxlen=BATCHES_AT_HAND)
        self._turn = threading.Lock()  # threads that waited in Postgres would take all the pool's connections

    def note(self, connection: Connection, reads: pl.DataFrame, all_new: bool, live: bool) -> None:
        """In a batch's transaction, put its owners down for settling. New reads are kept at hand, to save a query."""
        reads = reads.filter(FORMS_TRIPS)
        spans = reads.group_by("owner", "trip_id", "vehicle_id").agg(first=pl.min("time"), last=pl.max("time"))
        if len(spans):
            batch = run(
                connection,
                """INSERT INTO unsettled (owners, days, live, spans) VALUES (:owners, :days, :live, :spans)
                   RETURNING id, stored""",
                live=live,
                owners=len(spans),
                days=reads["day"].unique().to_list(),
                spans=spans.select(*SPAN_SCHEMA).write_csv(include_header=False, separator="\t", quote_style="never"),
            ).one()
            if all_new:
                self._at_hand.append(((batch.id, batch.stored), reads.select(*_COLUMNS)))

    def settle(self) -> None:
        """Bring in every read that was stored before this call."""
        if (newest := self._database.value("SELECT max(id) FROM unsettled")) is not None:
            while self._settle_some(newest):
                pass

    def _settle_some(self, newest: int) -> bool:
        """Says whether more may be left."""
        with self._turn, self._database.transaction(Lock.SETTLE, HUNG_SECONDS) as connection:
            batches = {(row.id, row.stored): row for row in run(connection, _CLAIM, newest=newest, most=OWNERS_AT_ONCE)}
            if not batches:
                return False
            held = {batch: reads for batch, reads in self._at_hand.copy() if batch in batches}
            alike: dict[tuple[bool, bool], list[str]] = defaultdict(list)
            for batch, row in batches.items():
                alike[batch not in held, row.live].append(row.spans)
            spans = pl.concat(
                read_lines("".join(lines), SPAN_SCHEMA).lazy().with_columns(to_fetch=to_fetch, live=live)
                for (to_fetch, live), lines in alike.items()
            )
            run(connection, _SET_UP)
            widest = (
                spans.group_by("owner")
                .agg(pl.min("first"), pl.max("last"), pl.col("to_fetch", "live").any())
                .sort("owner")
            )
            copy_in(connection, "spans", widest.collect(engine="in-memory"))
            replaced = run(connection, f"{_FOR_THE_RULES}; {_REMOVE_TOUCHED}", silence=self._silence).scalar_one()
            fetched = self._fetch(connection)
            others = [
                reads.filter(~pl.col("owner").is_in(fetched["owner"].unique().implode())) for reads in held.values()
            ]
            trips = assemble(pl.concat([fetched, *others]), self._silence)
            self._put(connection, trips, replaced)
        self.listener(trips)
        return bool(max(batches)[0] < newest)

    def remake(self, connection: Connection, which: str, **parameters: object) -> list[tuple[str, str | None]]:
        """Put the trips that meet a condition together again, since they have lost reads. The rules are not asked.

        The caller holds the settling lock. Returns each one's owner and vehicle, both before and after.
        """
        sql = f"""{_SET_UP};
            WITH removed AS (DELETE FROM trips WHERE {which} RETURNING *), noted AS (
                INSERT INTO spans SELECT owner, micros(started), micros(last_seen), true, false FROM removed
            ) SELECT encode(uuid_send(owner), 'hex') AS owner, vehicle_id FROM removed"""
        before = [(row.owner, row.vehicle_id) for row in run(connection, sql, **parameters)]
        trips = assemble(self._fetch(connection), self._silence)
        self._put(connection, trips, len(before))
        run(connection, "SET LOCAL enable_seqscan = DEFAULT; SET LOCAL enable_bitmapscan = DEFAULT")
        return [*before, *trips.select("owner", "vehicle_id").iter_rows()]

    def recount(self, connection: Connection, more: int) -> None:
        """Whoever adds or removes trips calls this, under the lock for settling."""
        if more:
            run(connection, "UPDATE trip_tally SET trips = trips + :more", more=more)

    def _put(self, connection: Connection, trips: pl.DataFrame, replaced: int) -> None:
        copy_in(connection, "trips", self._rows(trips))
        self.recount(connection, len(trips) - replaced)

    def _fetch(self, connection: Connection) -> pl.DataFrame:
        """The reads within the spans. Of a trip id that has too many, only those that its trip is made of."""
        days = on_days(run(connection, _DAYS).all())
        reads, owner = frame_of(connection, _COLUMNS, _WITHIN_SPANS.format(days=days)), pl.col("owner")
        cut_short = (owner == owner.shift(2 * END_READS - 1)) & (owner < FIRST_VEHICLE_OWNER)
        if owners := reads.select(owner.filter(cut_short)).to_series().to_list():
            ends = frame_of(connection, _COLUMNS, _ENDS_OF_SPANS.format(days=days), owners=owners)
            reads = pl.concat([reads.filter(~owner.is_in(owners)), ends])
        return self._reads.named(reads)

    def _rows(self, trips: pl.DataFrame) -> pl.DataFrame:
        points = {"entry": "entry_id", "exit": "exit_id", "gantries": "gantries"}
        numbered = {name: self._points.ids(trips[codes]) for name, codes in points.items()}
        return pl.DataFrame([*trips.drop("gantries"), *(ids.alias(name) for name, ids in numbered.items())]).select(
            _ROW
        )
