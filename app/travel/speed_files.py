"""Reads files of five-minute speeds: Taiwan's M05A as it is published, or our own columns."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

import polars as pl

from app.errors import BadInput
from app.feed.files import expand, file_form, read_errors
from app.feed.formats import find_columns
from app.feed.json_files import json_form, json_table
from app.feed.mapping import Mapping
from app.feed.rows import Rows, Table, named_row
from app.feed.tables import read_tables
from app.feed.text import file_encoding
from app.feed.times import common_times, parse_time
from app.feed.values import BadValue, clean, label, shown
from app.travel.grid import OBSERVATION_SCHEMA

M05A_HEADER = ("TimeInterval", "GantryFrom", "GantryTo", "VehicleType", "SpaceMeanSpeed", "Traffic")
_COLUMNS: dict[str, tuple[str, ...]] = {
    field: (field, published) for field, published in zip(OBSERVATION_SCHEMA, M05A_HEADER, strict=True)
}
_NEEDED = ("time", "from_id", "to_id", "speed_kmh")
TAIWAN_GANTRY = re.compile(r"\d\d[A-Z][0-9A-Z]\d{3}[NSEW]")
_ROWS_AT_ONCE = 300_000


def read_speeds(paths: Sequence[Path], zone: ZoneInfo, mapping: Mapping | None = None) -> pl.DataFrame:
    """The observations in these files and folders. A row that cannot be read refuses them all.

    A speed of 0, which M05A gives where no vehicle passed, is kept: `Grid` takes it as a gap.
    """
    mapping = mapping or Mapping()
    frames = [OBSERVATION_SCHEMA.to_frame()]
    for path in expand(paths):
        with read_errors(path):
            for table in _tables(path, mapping):
                frames += (_observations(table, rows, mapping.timezone or zone, mapping) for rows in table.rows)
    return pl.concat(frames)


def time_type(path: Path, zone: ZoneInfo, mapping: Mapping) -> pl.Datetime:
    """The type in which times match those of this file, or of a folder's first: with a zone only if they state one."""
    with read_errors(path := expand([path])[0]):
        for table in _tables(path, mapping):
            for rows in table.rows:
                times = rows.take({"time": table.header.index(find_columns(_COLUMNS, table.header)["time"])})["time"]
                if isinstance(times.dtype, pl.Datetime):
                    return times.dtype
                readings = {parse_time(times[0], ZoneInfo(key), mapping.date_order) for key in ("UTC", "Asia/Taipei")}
                return pl.Datetime("us", zone.key if len(readings) == 1 else None)
    return pl.Datetime("us")


def _tables(path: Path, mapping: Mapping) -> Iterable[Table]:
    if other := re.match(r"TDCS_(M0[^5]A)", path.name):  # M04A has the same columns, with seconds
        raise BadInput(f"{path} is an {other[1]} file; the speeds are in M05A")
    if file_form(path) == "text" and json_form(path, encoding := file_encoding(path, mapping.encoding)):
        table = json_table(path, encoding, mapping.envelope)
        if not _find_header([list(table.header)]):
            raise BadInput(f"{path} {_lack(table.header)}")
        return [table]
    return read_tables(path, mapping, _find_header, _lack, _ROWS_AT_ONCE)


def _find_header(rows: list[list[str]]) -> tuple[tuple[str, ...], int] | None:
    for index, row in enumerate(map(named_row, rows)):
        if len(row) in (5, 6) and all(map(TAIWAN_GANTRY.fullmatch, row[1:3])):
            has_header = any(len(named_row(above)) >= len(_NEEDED) for above in rows[:index])
            return None if has_header else (M05A_HEADER, index)
        if find_columns(_COLUMNS, row).keys() >= set(_NEEDED):
            return row, index + 1
    return None


def _lack(header: tuple[str, ...]) -> str:
    missing = [field for field in _NEEDED if field not in find_columns(_COLUMNS, header)]
    return f"is not an M05A file and has no column {' or '.join(missing)}"


def _observations(table: Table, rows: Rows, zone: ZoneInfo, mapping: Mapping) -> pl.DataFrame:
    def refusal(index: int, reason: str) -> BadInput:
        return BadInput(f"{table.name} {table.unit} {rows.numbers[index]}: {reason}")

    def converted(texts: pl.Series, rule: Callable[[str], object]) -> pl.Series:
        """Values repeat, so each is read once."""
        values: dict[str | None, object] = {}
        for text in texts.unique(maintain_order=True):
            try:
                values[text] = rule(text or "")
                if values[text] is None and texts.name in _NEEDED[:3]:
                    raise BadValue("is empty")
            except BadValue as error:
                index = texts.eq_missing(text).arg_true()[0]
                raise refusal(index, f"{columns[texts.name]} {shown(text or '')} {error}") from None
        dtype = pl.Int64 if texts.name == "time" else OBSERVATION_SCHEMA[texts.name]
        return texts.replace_strict(pl.Series(list(values), dtype=pl.String), pl.Series(values.values(), dtype=dtype))

    if rows.faults:
        raise refusal(*min(rows.faults.items()))
    columns = find_columns(_COLUMNS, table.header)
    cells = rows.take({field: table.header.index(column) for field, column in columns.items()})
    times = cells.select(common_times(pl.col("time"), cells["time"].dtype, zone).alias("time")).to_series()
    if times.has_nulls():
        times = converted(cells["time"].cast(pl.String), partial(parse_time, zone=zone, order=mapping.date_order))
    rules = {"speed_kmh": _number, "volume": _number}
    found = pl.DataFrame([times, *(converted(texts, rules.get(texts.name, label)) for texts in cells.drop("time"))])
    return found.select(
        (pl.col(field) if field in columns else pl.lit(None)).cast(dtype).alias(field)
        for field, dtype in OBSERVATION_SCHEMA.items()
    )


def _number(text: str) -> float | None:
    value = clean(unicodedata.normalize("NFKC", text))
    try:
        return None if value is None else float(value.replace(",", "."))
    except ValueError:
        raise BadValue("is not a number") from None
