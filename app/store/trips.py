"""Questions to the trips table."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import date
from typing import Any

import polars as pl
from sqlalchemy import Connection

from app.store.database import Database, frame_of, read_lines, where_given
from app.store.points import Points
from app.store.reads import READ_COLUMNS
from app.store.settle import FIRST_VEHICLE_OWNER, SPAN_SCHEMA
from app.trips.identity import plate, plates
from app.trips.trip import HOUR, TRIP_SCHEMA

TRIP_COLUMNS: dict[str, tuple[str, Any]] = {
    **{name: (name, pl.String) for name in ("trip_id", "vehicle_id", "vehicle_class", "medium", "lane", "tag_id")},
    **{name: (f"micros({name})", pl.Int64) for name in ("entered", "exited", "started", "last_seen")},
    "entry_id": ("entry", pl.Int32),
    "exit_id": ("exit", pl.Int32),
    "gantries": ("gantries", pl.String),
    "times": ("times", pl.String),
}
_LISTS = [
    pl.col(name).str.replace("{", "[", literal=True).str.replace("}", "]", literal=True).str.json_decode(pl.List(dtype))
    for name, dtype in (("gantries", pl.Int32), ("times", pl.Int64))
]

# A read within the silence of now, on either side, and no exit. A stray read dated later changes nothing.
IN_TRANSIT = """exited IS NULL AND last_seen >= at_micros(:now - :silence) AND (
    coalesce(micros(entered) BETWEEN :now - :silence AND :now + :silence, false)
    OR EXISTS (SELECT FROM unnest(times) t WHERE t BETWEEN :now - :silence AND :now + :silence))"""
_LONG = "interval '4 hours'"  # as in the index `long_trips`


def seen_since(parameter: str) -> str:
    """SQL for `last_seen >= :parameter`, in a form that lets a latest start narrow the search to a few hours."""
    time = f"at_micros(:{parameter})"
    return f"last_seen >= {time} AND (started >= {time} - {_LONG} OR last_seen - started > {_LONG})"


@dataclass(frozen=True)
class TripFilter:
    """A trip matches `since` and `until` if it overlaps them; with a gantry, if it passed that then."""

    owner: str | None = None
    started: int | None = None
    vehicle: str | None = None
    tag: str | None = None
    gantry: str | None = None
    since: int | None = None
    until: int | None = None
    in_transit: bool | None = None
    after: tuple[int, str] | None = None  # the start and owner of the last trip of the page before


class Trips:
    def __init__(self, database: Database, points: Points, silence: int) -> None:
        self._database, self._points, self._silence = database, points, silence

    def count(self, now: int | None) -> dict[str, int]:
        sql = f"SELECT (SELECT trips FROM trip_tally) AS trips, count(*) AS in_transit FROM trips WHERE {IN_TRANSIT}"
        return self._database.rows(sql, now=now or 0, silence=self._silence)[0]

    def search(self, wanted: TripFilter, now: int | None, limit: int) -> pl.DataFrame:
        """Newest first: TRIP_SCHEMA, `owner`, `tag_id` and `in_transit`."""
        conditions = {
            "owner": "owner = :owner",
            "started": "micros(started) = :started",
            "vehicle": "plate = :plate AND (vehicle_id = :vehicle OR plate = :vehicle)",
            "tag": "tag_id = :tag",
            "gantry": """EXISTS (SELECT FROM points WHERE code = :gantry)
                AND gantries @> ARRAY[(SELECT id FROM points WHERE code = :gantry)] AND EXISTS (
                SELECT FROM unnest(gantries, times) passed (point, t) WHERE t BETWEEN coalesce(:since, t) AND
                    coalesce(:until, t) AND point = (SELECT id FROM points WHERE code = :gantry))""",
            "since": seen_since("since"),
            "until": "started <= at_micros(:until)",
            "in_transit": f"({IN_TRANSIT}) = :in_transit",
            "after": "started <= at_micros(:start) AND (micros(started), owner) < (:start, CAST(:start_owner AS uuid))",
        }
        where = where_given(wanted, conditions)
        # The index of starts is quickest for a long period. A short one with few matches would read it to its end.
        is_short = wanted.since is not None and wanted.until is not None and wanted.until - wanted.since <= 6 * HOUR
        order = "micros(started)" if is_short else "started"
        start, start_owner = wanted.after or (None, None)
        found = self.frame(
            {
                **TRIP_COLUMNS,
                "owner": READ_COLUMNS["owner"],
                "in_transit": (f"CAST({IN_TRANSIT} AS text)", pl.Boolean),
            },
            f"FROM (SELECT * FROM trips WHERE {where} ORDER BY {order} DESC, owner DESC LIMIT :limit) r",
            **vars(wanted),
            plate=plate(wanted.vehicle or ""),
            start=start,
            start_owner=start_owner,
            silence=self._silence,
            now=now or 0,
            limit=limit,
        )
        return found.sort("started", "owner", descending=True)

    def by_day(self, timezone: str) -> dict[date, int]:
        """The number of trips that started on each local day."""
        sql = """SELECT CAST(quarter AT TIME ZONE :zone AS date) AS day, sum(trips) AS trips FROM (
                     SELECT date_bin('15 min', started, 'epoch') AS quarter, count(*) AS trips FROM trips GROUP BY 1
                 ) quarters GROUP BY 1"""
        return {row["day"]: int(row["trips"]) for row in self._database.rows(sql, zone=timezone)}

    def started_in(self, periods: list[tuple[int, int]], step: int, share: float = 1.0) -> Iterator[pl.DataFrame]:
        """A `step` of time at a time. A `share` is of the vehicles: the same ones each time, with all their trips."""
        rest = """FROM trips WHERE started >= at_micros(:first) AND started < at_micros(:end)
                  AND (:share >= 1 OR hashtext(coalesce(plate, trip_id)) & 1048575 < :share * 1048576)"""
        loading: deque[Future[pl.DataFrame]] = deque()
        with ThreadPoolExecutor(2) as pool:
            for at, to in ((at, min(at + step, end)) for first, end in periods for at in range(first, end, step)):
                loading.append(pool.submit(self.frame, TRIP_COLUMNS, rest, first=at, end=to, share=share))
                if len(loading) > 2:
                    yield loading.popleft().result().select(*TRIP_SCHEMA)
            yield from (part.result().select(*TRIP_SCHEMA) for part in loading)

    def seen_between(self, first: int, last: int, limit: int) -> pl.DataFrame:
        """The latest trips that were on the road at some time between these."""
        rest = f"""FROM (SELECT * FROM trips WHERE {seen_since("first")} AND started <= at_micros(:last)
                        ORDER BY micros(last_seen) DESC LIMIT :limit) r"""  # not by the index, which starts at now
        return self.frame(TRIP_COLUMNS, rest, first=first, last=last, limit=limit).select(*TRIP_SCHEMA)

    def read_between(self, first: int, end: int) -> pl.DataFrame:
        """The trips that have a gantry read or their exit in this time."""
        rest = f"""FROM trips WHERE {seen_since("first")} AND started < at_micros(:end) AND (
                      SELECT bool_or(t >= :first AND t < :end) FROM unnest(times || micros(exited)) t)"""
        return self.frame(TRIP_COLUMNS, rest, first=first, end=end).select(*TRIP_SCHEMA)

    def sample_in_transit(self, now: int, limit: int) -> pl.DataFrame:
        rest = f"FROM (SELECT * FROM trips WHERE {IN_TRANSIT} ORDER BY random() LIMIT :limit) r"
        return self.frame(TRIP_COLUMNS, rest, now=now, silence=self._silence, limit=limit).select(*TRIP_SCHEMA)

    def of_vehicles(self, wanted: pl.DataFrame, limit: int) -> pl.DataFrame:
        """Each `vehicle`'s latest trips that began `before` its time."""
        rest = """FROM json_to_recordset(:wanted) w (its_plate text, vehicle text, before bigint), LATERAL (
                      SELECT * FROM trips WHERE plate = its_plate AND vehicle_id = vehicle
                          AND started < at_micros(before) ORDER BY started DESC LIMIT :limit
                  ) r"""
        wanted = wanted.with_columns(its_plate=plates(pl.col("vehicle"))).unique().sort("its_plate")
        found = self.frame(TRIP_COLUMNS, rest, wanted=wanted.write_json(), limit=limit)
        return found.select(*TRIP_SCHEMA).unique(["trip_id", "started"])

    def any_unsettled(self, wanted: pl.DataFrame) -> bool:
        """Whether some `vehicle` has reads from `before` its time that have not reached the trips yet."""
        sql = """SELECT EXISTS (
                     SELECT FROM unsettled, string_to_table(rtrim(spans, E'\\n'), E'\\n') line
                     JOIN json_to_recordset(:wanted) w (vehicle text, before bigint)
                         ON vehicle = split_part(line, E'\\t', 5)
                     WHERE CAST(split_part(line, E'\\t', 2) AS bigint) < before)"""
        return bool(self._database.value(sql, wanted=wanted.write_json()))

    def latest_of_plate(self, wanted: str, limit: int) -> pl.DataFrame:
        """`time`, `trip_id` and `vehicle_id` of the plate's last trips, with those not settled yet."""
        lines = self._database.value(
            f"""SELECT string_agg(line, E'\\n') FROM (
                    (SELECT concat(owner, E'\\t0\\t', micros(last_seen), E'\\t',
                            CASE WHEN owner < '{FIRST_VEHICLE_OWNER}' THEN trip_id END, E'\\t', vehicle_id) AS line
                     FROM (SELECT * FROM trips WHERE plate = :plate ORDER BY started DESC LIMIT :limit) its)
                    UNION ALL SELECT line FROM unsettled, string_to_table(spans, E'\\n') line
                    WHERE strpos(spans, :field) > 0 AND strpos(line, :field) > 0
                ) found""",
            plate=wanted,
            field=f"\t{wanted}",
            limit=limit,
        )
        spans = read_lines(lines or "", SPAN_SCHEMA).filter(plates(pl.col("vehicle_id")) == wanted)
        return spans.select("trip_id", "vehicle_id", time="last")

    def frame(
        self, columns: dict[str, tuple[str, Any]], rest: str, within: Connection | None = None, /, **parameters: Any
    ) -> pl.DataFrame:
        with nullcontext(within) if within else self._database.statement() as connection:
            trips = frame_of(connection, columns, rest, **parameters)
        return self._points.named(trips.with_columns(_LISTS), "entry_id", "exit_id", "gantries")
