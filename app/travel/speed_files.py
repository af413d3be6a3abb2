"""Reads files of five-minute speeds: Taiwan's M05A as it is published, or our own columns."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

import polars as pl

from app.errors import BadInput, TooLarge
from app.feed.columns import Batch, Wanted, gathered, read_columns, with_date_order
from app.feed.files import expand, read_errors
from app.feed.mapping import Mapping
from app.feed.rows import named_row
from app.feed.times import common_times, parse_time
from app.feed.values import BadValue, clean, label, shown
from app.travel.grid import OBSERVATION_SCHEMA

M05A_HEADER = ("TimeInterval", "GantryFrom", "GantryTo", "VehicleType", "SpaceMeanSpeed", "Traffic")
TAIWAN_GANTRY = re.compile(r"\d\d[A-Z][0-9A-Z]\d{3}[NSEW]")
MAX_ROWS = 50_000_000  # in one reading: some 80 days of M05A
_FILLED = ("time", "from_id", "to_id")


class _Speeds(Wanted):
    def find_header(self, rows: list[list[str]]) -> tuple[tuple[str, ...], int] | None:
        """M05A has none, and is known by its gantries."""
        named = list(map(named_row, rows))
        for index, row in enumerate(named):
            if len(row) in (5, 6) and all(map(TAIWAN_GANTRY.fullmatch, row[1:3])):
                has_header = any(len(above) >= len(self.needed) for above in named[:index])
                return super().find_header(rows[:index]) if has_header else (M05A_HEADER, index)
        return super().find_header(rows)


def _check_rows(path: Path, rows: int) -> None:
    if rows > MAX_ROWS:
        raise TooLarge(f"{path} takes the speeds past the limit of {MAX_ROWS:,} rows; read fewer days at a time")


_SPEEDS = _Speeds(
    {field: (field, published) for field, published in zip(OBSERVATION_SCHEMA, M05A_HEADER, strict=True)},
    (*_FILLED, "speed_kmh"),
    "speeds are M05A, or need time, from_id, to_id and speed_kmh",
    _check_rows,
    ("speed_kmh", "volume"),
)


def read_speeds(paths: Sequence[Path], zone: ZoneInfo, mapping: Mapping | None = None) -> pl.DataFrame:
    """The observations in these files and folders. A row that cannot be read refuses them all.

    A speed of 0, which M05A gives where no vehicle passed, is kept: `Grid` takes it as a gap.
    """
    mapping = mapping or Mapping()
    frames = (_observations(batch, mapping.timezone or zone) for batch in gathered(_batches(paths, mapping)))
    return pl.concat([OBSERVATION_SCHEMA.to_frame(), *frames])


def time_type(path: Path, zone: ZoneInfo, mapping: Mapping) -> pl.Datetime:
    """The type in which times match those of this file, or of a folder's first: with a zone only if they state one."""
    for batch in _batches([path], mapping):
        times = batch.cells["time"]
        if isinstance(times.dtype, pl.Datetime):
            return times.dtype
        readings = {parse_time(times[0], ZoneInfo(key), batch.date_order) for key in ("UTC", "Asia/Taipei")}
        return pl.Datetime("us", zone.key if len(readings) == 1 else None)
    return pl.Datetime("us")


def _batches(paths: Sequence[Path], mapping: Mapping) -> Iterator[Batch]:
    rows = 0
    for path in expand(paths):
        if other := re.match(r"TDCS_(M0[^5]A)", path.name):  # M04A has the same columns, with seconds
            raise BadInput(f"{path} is an {other[1]} file; the speeds are in M05A")
        with read_errors(path):
            for batch in with_date_order(read_columns(path, mapping, _SPEEDS), mapping.date_order):
                _check_rows(path, rows := rows + batch.cells.height)
                yield batch


def _observations(batch: Batch, zone: ZoneInfo) -> pl.DataFrame:
    batch.check_whole()
    columns = (
        _column(batch, batch.cells[name], zone).cast(dtype) if name in batch.cells else pl.lit(None, dtype).alias(name)
        for name, dtype in OBSERVATION_SCHEMA.items()
    )
    return batch.cells.select(columns)


def _column(batch: Batch, cells: pl.Series, zone: ZoneInfo) -> pl.Series:
    if cells.name == "time":
        if cells.dtype != pl.String:
            times = cells.to_frame().select(common_times(pl.col("time"), cells.dtype, zone).alias("time")).to_series()
            if not times.has_nulls():
                return times
        return _converted(
            batch, cells.cast(pl.String), partial(parse_time, zone=zone, order=batch.date_order), pl.Int64()
        )
    if cells.name not in _SPEEDS.numbers:
        return _converted(batch, cells, label, pl.String())
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.null_count() > cells.null_count():
        numbers = numbers.fill_null(_converted(batch, cells.set(numbers.is_not_null(), None), _number, pl.Float64()))
    return numbers.fill_nan(None)


def _converted(batch: Batch, texts: pl.Series, rule: Callable[[str], object], dtype: pl.DataType) -> pl.Series:
    """Values repeat, so each is read once."""
    values: dict[str | None, object] = {}
    for text in texts.unique(maintain_order=True):
        try:
            values[text] = rule(text or "")
            if values[text] is None and texts.name in _FILLED:
                raise BadValue("is empty")
        except BadValue as error:
            raise batch.refusal(
                texts.eq_missing(text).arg_true()[0], f"{texts.name} {shown(text or '')} {error}"
            ) from None
    if dtype == pl.String and all(text == value for text, value in values.items()):
        return texts
    return texts.replace_strict(pl.Series(list(values), dtype=pl.String), pl.Series(values.values(), dtype=dtype))


def _number(text: str) -> float | None:
    value = clean(unicodedata.normalize("NFKC", text))
    try:
        return None if value is None else float(value.replace(",", "."))
    except ValueError:
        raise BadValue("is not a number") from None
