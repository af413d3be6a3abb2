"""Picks the fields of reads out of tables."""

from collections.abc import Callable, Generator, Iterator
from functools import partial
from pathlib import Path

import polars as pl

from app.feed import m06a
from app.feed.chunk import Chunk
from app.feed.formats import SET_FIELDS, Plan, fold, plan_for
from app.feed.mapping import READ_FIELDS, Mapping
from app.feed.read import Reject
from app.feed.rows import Rows, Table, named_row
from app.feed.tables import read_tables
from app.feed.values import NO_VALUE, tidy


def tables_of_reads(path: Path, mapping: Mapping, size: int) -> Generator[Table]:
    return read_tables(path, mapping, partial(_find_header, mapping), lambda names: lack(names, mapping) or "", size)


def _find_header(mapping: Mapping, rows: list[list[str]]) -> tuple[tuple[str, ...], int] | None:
    for index, row in enumerate(rows):
        if lack(named_row(row), mapping) is None:
            return named_row(row), index + 1
    start = m06a.first_trip(rows)
    return None if start is None else (m06a.HEADER, start)


def lack(header: tuple[str, ...], mapping: Mapping) -> str | None:
    """Why a table with these columns cannot be read, if it cannot."""
    plan = plan_for(header, mapping)
    folded = list(map(fold, header))
    for field, column in mapping.fields.items():
        if column and field in READ_FIELDS and fold(column) not in folded:
            return f"has no column {column!r}, which the feed's settings name for {field}"
    layout = plan.default
    needed = ("time",) if (mapping.kind or layout.format.kind) in ("entry", "exit") else ("time", "point_id")
    for field in needed:
        if field not in layout.columns:
            return f"has no {layout.format.columns[field][0]} column: if another column holds it, {SET_FIELDS}"
    for column in layout.columns.values():
        if folded.count(fold(column)) > 1:
            return f"has more than one column named {column!r}: rename or remove the others"
    return None


def table_chunks(path: Path, mapping: Mapping, size: int) -> Generator[Chunk]:
    count = 0
    trip_ids = m06a.TripIds()
    for table in tables_of_reads(path, mapping, size):
        plan = plan_for(table.header, mapping)
        for rows in table.rows:
            origin = partial(_origin, table, rows)
            if table.header == m06a.HEADER:
                yield m06a.trips_chunk(rows, trip_ids, origin)
            else:
                places = pl.int_range(count + 1, count + 1 + len(rows.numbers), eager=True).cast(pl.String)
                yield rows_chunk(rows, table.header, plan, places, origin)
            count += len(rows.numbers)


def _origin(table: Table, rows: Rows, index: int) -> str:
    return tidy(f"{table.name} {table.unit} {rows.numbers[index]}")


def rows_chunk(
    rows: Rows, header: tuple[str, ...], plan: Plan, places: pl.Series, origin: Callable[[int], str]
) -> Chunk:
    parts = []
    for layout, chosen in zip(plan.layouts, _choices(rows, header, plan), strict=True):
        if chosen is not None and not chosen.any():
            continue
        frame = rows.take({field: header.index(column) for field, column in layout.columns.items()})
        frame = frame.with_columns(place=places).with_row_index("row")
        if "time" not in frame:
            frame = frame.with_columns(time=pl.lit(None, pl.String))
        if chosen is not None:
            frame = frame.filter(chosen)
        if rows.faults:
            frame = frame.filter(~pl.col("row").is_in(list(rows.faults)))
        parts.append((layout.format, frame))

    def rejects(reasons: dict[int, str]) -> list[Reject]:
        lines = zip(reasons.items(), rows.raw(list(reasons)), strict=True)
        return [Reject(raw, reason, origin(index), places[index], header) for (index, reason), raw in lines]

    return Chunk(parts, rows.faults, rejects)


def _choices(rows: Rows, header: tuple[str, ...], plan: Plan) -> Iterator[pl.Series | None]:
    """For each layout of the plan, which rows take it; None for all of them."""
    if not plan.marks:
        yield None
        return
    marks = rows.take({str(at): header.index(column) for at, (column, _) in enumerate(plan.marks)})
    layouts = plan.layouts
    options = [
        pl.when(~pl.col(str(at)).str.strip_chars().str.to_lowercase().is_in(NO_VALUE)).then(layouts.index(layout))
        for at, (_, layout) in enumerate(plan.marks)
    ]
    choice = marks.select(pl.coalesce(*options, 0)).to_series()
    for at in range(len(layouts)):
        yield choice == at
