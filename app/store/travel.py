"""Five-minute travel times and speeds, a row for each step, and the forecasts that are made from them."""

import json
import secrets
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import polars as pl
from sqlalchemy import Connection

from app.store.database import Database, Lock, run
from app.store.trips import TRIP_COLUMNS, Trips

Source = Literal["travel_times", "travel_speeds"]
Row = dict[str, Any]

CELL = np.dtype([("series", "<i4"), ("value", "<f4"), ("volume", "<f4")])
STEPS_AT_ONCE = 96
_NAMES = ("from_id", "to_id", "vehicle_class")
_TRIP_COLUMNS = {
    name: column for name, column in TRIP_COLUMNS.items() if column[1] != pl.String or name in ("gantries", "times")
} | {"vehicle_class": TRIP_COLUMNS["vehicle_class"]}

_NUMBER = """
    INSERT INTO travel_series SELECT (SELECT count(*) FROM travel_series) + row_number() OVER () - 1, * FROM (
        SELECT * FROM unnest(:from_id, :to_id, :vehicle_class)
        EXCEPT SELECT from_id, to_id, vehicle_class FROM travel_series ORDER BY 1, 2, 3) new"""
_INPUTS = """
    SELECT (SELECT max(imported) FROM travel_speeds) AS imported,
        (SELECT coalesce(sum(hashtext(CAST(p AS text))), 0) FROM registry_points p)
        + (SELECT coalesce(sum(hashtext(CAST(s AS text))), 0) FROM registry_segments s) AS registry"""
# Stray rows with a later date move nothing: a step needs a quarter of the usual size, or half of it after a break.
_LAST_IMPORTED = """
    WITH latest AS (SELECT step, length(cells) AS size FROM travel_speeds ORDER BY step DESC LIMIT 2016)
    SELECT max(step) FROM (SELECT *, step - lag(step) OVER (ORDER BY step) AS gap FROM latest) steps
    WHERE size > 0 AND size * CASE WHEN gap <= 12 THEN 4 ELSE 2 END
        >= (SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY size) FROM latest)"""
_EXTENT = """
    SELECT least(min(step), (SELECT min(minute) / 5 FROM traffic WHERE minute >= :first * 5)) FROM travel_speeds
    WHERE step >= :first"""


class Steps:
    """Frames here have a `step`, a `value` and a `volume`, and a series by its names or by its number."""

    def __init__(self, database: Database, trips: Trips) -> None:
        self._database, self._trips = database, trips

    def series(self) -> pl.DataFrame:
        """In the order of their numbers, which count from 0."""
        sql = """SELECT array_agg(from_id ORDER BY id) AS from_id, array_agg(to_id ORDER BY id) AS to_id,
                     array_agg(nullif(vehicle_class, '') ORDER BY id) AS vehicle_class FROM travel_series"""
        found = self._database.rows(sql)[0]
        return pl.DataFrame({name: found[name] or [] for name in _NAMES}, dict.fromkeys(_NAMES, pl.String))

    def numbered(self, cells: pl.DataFrame) -> pl.DataFrame:
        """With `series` in place of the names."""
        if len(new := cells.select(_NAMES).unique().join(known := self.series(), _NAMES, "anti", nulls_equal=True)):
            with self._database.transaction(Lock.TRAVEL_SERIES) as connection:
                run(connection, _NUMBER, **new.fill_null("").to_dict(as_series=False))
            known = self.series()
        numbers = known.with_row_index("series").cast({"series": pl.Int32})
        return cells.join(numbers, _NAMES, nulls_equal=True, maintain_order="left").drop(_NAMES)

    def cells(self, source: Source, steps: Sequence[int]) -> Iterator[pl.DataFrame]:
        sql = f"SELECT step, cells FROM {source} WHERE step = ANY(:steps)"
        for at in range(0, len(steps), STEPS_AT_ONCE):
            rows = self._database.rows(sql, steps=list(steps[at : at + STEPS_AT_ONCE]))
            numbers, sizes = [row["step"] for row in rows], [len(row["cells"]) // CELL.itemsize for row in rows]
            cells = np.frombuffer(b"".join(row["cells"] for row in rows), CELL)
            columns = {name: cells[name].copy() for name in CELL.names or ()}
            yield pl.DataFrame({"step": np.repeat(np.array(numbers, np.int64), sizes), **columns})

    def put_times(self, cells: pl.DataFrame, reads: dict[int, int], segments: int) -> None:
        """Replaces the steps of `reads`, even those without a cell."""
        sql = """INSERT INTO travel_times SELECT step, reads, :segments, cells
                 FROM unnest(:steps, CAST(:reads AS bigint[]), :cells) given (step, reads, cells) ON CONFLICT (step)
                 DO UPDATE SET reads = excluded.reads, segments = excluded.segments, cells = excluded.cells"""
        if steps := sorted(reads):
            counts = [reads[step] for step in steps]
            self._database.rows(sql, steps=steps, reads=counts, segments=segments, cells=_packed(cells, steps))

    def put_speeds(self, segments: pl.DataFrame, parts: Iterable[tuple[list[int], pl.DataFrame]]) -> None:
        """Replaces the steps of every part, or of none. Other imports wait while the parts are drawn."""
        sql = """INSERT INTO travel_speeds SELECT step, clock_timestamp(), cells
                 FROM unnest(:steps, :cells) given (step, cells)
                 ON CONFLICT (step) DO UPDATE SET imported = excluded.imported, cells = excluded.cells"""
        with self._database.transaction(Lock.TRAVEL_IMPORT) as connection:
            for steps, cells in parts:
                run(connection, sql, steps=steps, cells=_packed(cells, steps))
            sql = "INSERT INTO travel_segments SELECT * FROM unnest(:from_id, :to_id) ON CONFLICT DO NOTHING"
            run(connection, sql, **segments.to_dict(as_series=False))

    def imported_segments(self) -> list[tuple[str, str]]:
        return [(row["from_id"], row["to_id"]) for row in self._database.rows("TABLE travel_segments")]

    def measured_from(self, first: int, last: int) -> list[Row]:
        sql = "SELECT step, reads, segments FROM travel_times WHERE step BETWEEN :first AND :last"
        return self._database.rows(sql, first=first, last=last)

    def reads(self, first: int, last: int) -> np.ndarray:
        """The number that are stored, for each step."""
        sql = """SELECT minute / 5 AS step, sum(reads) AS reads FROM traffic
                 WHERE minute BETWEEN :first * 5 AND :last * 5 + 4 GROUP BY 1"""
        counts = np.zeros(last - first + 1, np.int64)
        for row in self._database.rows(sql, first=first, last=last):
            counts[row["step"] - first] = row["reads"]
        return counts

    def trips_backwards(self, bounds: list[int], earliest_start: int) -> Iterator[pl.DataFrame]:
        """The trips on the road between the first and the last of these falling times, each once, as of one moment.

        After each part, all that were read from the next bound on have been given.
        """
        rest = """FROM trips WHERE last_seen >= at_micros(:first) AND (:whole OR last_seen < at_micros(:end))
                  AND started >= at_micros(:earliest) AND started < at_micros(:end)"""
        with self._database.transaction() as connection:
            run(connection, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            for end, first in pairwise(bounds):
                times = {"first": first, "end": end, "earliest": earliest_start}
                yield self._trips.frame(_TRIP_COLUMNS, rest, connection, whole=end == bounds[0], **times)

    def first_with_data(self, first: int) -> int | None:
        step: int | None = self._database.value(_EXTENT, first=first)
        return step

    def last_imported(self) -> int | None:
        step: int | None = self._database.value(_LAST_IMPORTED)
        return step

    def extent(self, source: Source) -> Row:
        sql = f"""SELECT min(step) AS first, max(step) AS last,
                      CAST(coalesce(sum(length(cells)), 0) / {CELL.itemsize} AS bigint) AS cells
                  FROM {source} WHERE length(cells) > 0"""
        return self._database.rows(sql)[0]


class Forecasts:
    """A method's fit and its bulletin share a row, so nobody gets one with another's."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def inputs(self) -> Row:
        """What changes when speeds or a network are imported."""
        return self._database.rows(_INPUTS)[0]

    def describe(self) -> dict[str, Row]:
        sql = "SELECT method, fit_id, built, summary, bulletin_id, made_from FROM travel_forecasts ORDER BY 1"
        return {row["method"]: row for row in self._database.rows(sql)}

    def newer(self, method: str, fit_id: str | None, bulletin_id: str | None) -> Row | None:
        """The method's row, where `fit` and `bulletin` are None if they have these ids."""
        sql = """SELECT fit_id, bulletin_id, CASE WHEN fit_id IS DISTINCT FROM :fit THEN fit END AS fit,
                     CASE WHEN bulletin_id IS DISTINCT FROM :bulletin THEN bulletin END AS bulletin
                 FROM travel_forecasts WHERE method = :method"""
        return next(iter(self._database.rows(sql, method=method, fit=fit_id, bulletin=bulletin_id)), None)

    def newer_jams(self, bulletin_id: str | None) -> Row | None:
        """The default method's `bulletin_id` and `jams`, unless they are this bulletin's."""
        sql = "SELECT bulletin_id, jams FROM travel_forecasts WHERE method = 'best' AND bulletin_id <> :held"
        return next(iter(self._database.rows(sql, held=bulletin_id or "")), None)

    def outdate(self, step: int) -> None:
        """Marks the fits that have learnt from over an hour since this step."""
        sql = """UPDATE travel_forecasts SET summary = summary || jsonb_build_object('outdated', 1)
                 WHERE CAST(summary ->> 'last' AS integer) > :step + 12"""
        self._database.rows(sql, step=step)

    def put_fit(self, connection: Connection, method: str, fit: bytes, summary: Row) -> None:
        """The same transaction must put its bulletin."""
        sql = """DELETE FROM travel_forecasts WHERE method = :method;
                 INSERT INTO travel_forecasts VALUES (:method, :id, now(), :summary, :fit, '', '', '', '')"""
        run(connection, sql, method=method, id=secrets.token_hex(8), summary=json.dumps(summary), fit=fit)

    def put_bulletin(self, connection: Connection, method: str, made_from: str, bulletin: bytes, jams: bytes) -> None:
        sql = """UPDATE travel_forecasts SET bulletin_id = :id, made_from = :made, bulletin = :bulletin, jams = :jams
                 WHERE method = :method"""
        run(connection, sql, method=method, id=secrets.token_hex(8), made=made_from, bulletin=bulletin, jams=jams)

    def remove(self, fit_id: str) -> None:
        self._database.rows("DELETE FROM travel_forecasts WHERE fit_id = :id", id=fit_id)


def _packed(cells: pl.DataFrame, steps: list[int]) -> list[bytes]:
    cells = cells.sort("step", "series")
    packed, step = np.empty(len(cells), CELL), cells["step"].to_numpy()
    for name in CELL.names or ():
        packed[name] = cells[name].to_numpy()
    bounds = zip(step.searchsorted(steps), step.searchsorted(steps, "right"), strict=True)
    return [packed[first:end].tobytes() for first, end in bounds]
