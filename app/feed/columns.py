"""The cells of named columns, from a table in any form: for tracks, roads and speeds, which have no mappings."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

import polars as pl

from app.errors import BadInput
from app.feed.documents import BadJson, decode_record
from app.feed.files import file_form, open_seekable
from app.feed.formats import find_columns, fold
from app.feed.json_files import json_form, json_records
from app.feed.mapping import DateOrder, Mapping
from app.feed.rows import Table, named_row
from app.feed.tables import read_tables
from app.feed.text import file_encoding
from app.feed.times import YEAR_LAST
from app.feed.values import as_text, shown

BATCH = 250_000
_JSON_BATCH = 20_000  # these rows are Python objects
_TELLING_ROWS = 1000


@dataclass(frozen=True)
class Batch:
    cells: pl.DataFrame  # the wanted columns that were found, as text; the time and `numbers` may be typed
    origin: Callable[[int], str]  # of the row at an index
    faults: dict[int, str] = field(default_factory=dict)  # by index, why a row could not be cut into cells
    date_order: DateOrder | None = None

    def refusal(self, index: int, reason: str) -> BadInput:
        return BadInput(f"{self.origin(index)}: {reason}")

    def check_whole(self) -> None:
        if self.faults:
            raise self.refusal(*min(self.faults.items()))


@dataclass(frozen=True)
class Wanted:
    """What a sort of table holds."""

    columns: dict[str, tuple[str, ...]]  # each one's possible names, best first
    needed: tuple[str, ...]
    hint: str  # for a table that lacks any
    check_rows: Callable[[Path, int], None]  # refuses too many
    numbers: tuple[str, ...] = ()

    def lack(self, header: Sequence[str]) -> str:
        """Why a table with these columns is not of this sort; empty if it is."""
        found, folded = find_columns(self.columns, header), list(map(fold, header))
        if missing := [name for name in self.needed if name not in found]:
            return f"has no {' or '.join(missing)} column: {self.hint}"
        twice = [column for column in found.values() if folded.count(fold(column)) > 1]
        return f"has more than one column named {twice[0]!r}: rename or remove the others" if twice else ""

    def find_header(self, rows: list[list[str]]) -> tuple[tuple[str, ...], int] | None:
        return next(((names, at) for at, names in enumerate(map(named_row, rows), 1) if not self.lack(names)), None)


def read_columns(path: Path, mapping: Mapping, wanted: Wanted) -> Iterator[Batch]:
    if file_form(path) == "text":
        mapping = mapping.model_copy(update={"encoding": (encoding := file_encoding(path, mapping.encoding))})
        if json_form(path, encoding):
            yield from _json_batches(path, encoding, mapping.envelope, wanted)
            return
    for table in read_tables(path, mapping, wanted.find_header, wanted.lack, BATCH):
        places = {name: table.header.index(its) for name, its in find_columns(wanted.columns, table.header).items()}
        if table.about["file"] == "Parquet":
            yield from _parquet_batches(path, table, places, wanted)
        else:
            yield from (Batch(rows.take(places), _origin(table, rows.numbers), rows.faults) for rows in table.rows)


def with_date_order(batches: Iterable[Batch], order: DateOrder | None) -> Iterator[Batch]:
    """For one file's batches. Without an `order`, it is that which dates such as 23/2/2022 show, if they agree."""
    for batch in batches:
        times = batch.cells["time"]
        if not order and times.dtype == pl.String and times.head(_TELLING_ROWS).str.contains(YEAR_LAST).any():
            dates = times.unique().str.extract_groups(YEAR_LAST).struct.unnest()
            days, months = (int((dates[group].cast(pl.Int32, strict=False) > 12).sum()) for group in ("1", "2"))
            order = "day-first" if days > 10 * months else "month-first" if months > 10 * days else None
        yield replace(batch, date_order=order)


def gathered(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Joins small batches that are alike, so that a folder of many files is parsed about as fast as one."""
    held: list[Batch] = []
    rows = 0
    for batch in batches:
        if held and (batch.cells.schema, batch.date_order) != (held[0].cells.schema, held[0].date_order):
            yield _joined(held)
            held, rows = [], 0
        held.append(batch)
        if (rows := rows + batch.cells.height) >= BATCH // 2:
            yield _joined(held)
            held, rows = [], 0
    if held:
        yield _joined(held)


def _joined(batches: list[Batch]) -> Batch:
    starts = [0, *accumulate(batch.cells.height for batch in batches[:-1])]

    def origin(index: int) -> str:
        at = bisect_right(starts, index) - 1
        return batches[at].origin(index - starts[at])

    faults = {start + at: why for start, one in zip(starts, batches, strict=True) for at, why in one.faults.items()}
    return Batch(pl.concat((batch.cells for batch in batches), rechunk=True), origin, faults, batches[0].date_order)


def _origin(table: Table, numbers: Sequence[int]) -> Callable[[int], str]:
    return partial(_numbered, f"{table.name} {table.unit}", numbers)


def _numbered(unit: str, numbers: Sequence[int], index: int) -> str:
    return f"{unit} {numbers[index]}"


def _parquet_batches(path: Path, table: Table, places: dict[str, int], wanted: Wanted) -> Iterator[Batch]:
    """Numbers stay numbers: the way through text takes longer than all the rest."""
    with open_seekable(path) as stream:
        scan = pl.scan_parquet(stream)
        wanted.check_rows(path, scan.select(pl.len()).collect().item())
        types = scan.collect_schema().dtypes()
        numbers = [name for name in wanted.numbers if name in places and types[places[name]].is_numeric()]
        scan = scan.select(pl.nth(places[name]).cast(pl.Float64).alias(name) for name in numbers)
        for rows in table.rows:
            first, cells = rows.numbers[0] - 1, rows.take({name: places[name] for name in places.keys() - numbers})
            if numbers:
                block = scan.slice(first, rows.numbers[-1] - first).collect()
                filled = block if len(block) == len(cells) else block[[number - 1 - first for number in rows.numbers]]
                cells = cells.hstack(filled)
            yield Batch(cells.select(*places), _origin(table, rows.numbers), rows.faults)


def _json_batches(path: Path, encoding: str, envelope: str | None, wanted: Wanted) -> Iterator[Batch]:
    """The first objects must have the needed keys between them."""
    columns: dict[str, str] = {}
    count = 0
    for records, lines in json_records(path, encoding, envelope, _JSON_BATCH):
        numbers = lines or range(count + 1, (count := count + len(records)) + 1)
        origin = partial(_numbered, f"{path} {'line' if lines else 'record'}", numbers)
        objects, faults = _decoded(records)
        keys = [*dict.fromkeys(chain(columns.values(), *objects))]
        if not columns and (lacking := wanted.lack(keys)):
            if faults and not keys:
                raise BadInput(f"{origin(0)}: {faults[min(faults)]}")
            raise BadInput(f"{path} {lacking}; its keys seem to be {shown(', '.join(keys))}")
        columns = find_columns(wanted.columns, keys)
        cells = {name: [as_text(one.get(key)) for one in objects] for name, key in columns.items()}
        yield Batch(pl.DataFrame(cells, dict.fromkeys(cells, pl.String)), origin, faults)


def _decoded(records: list[bytes]) -> tuple[list[dict[str, Any]], dict[int, str]]:
    objects: list[dict[str, Any]] = []
    faults = {}
    for data in records:
        try:
            objects.append(decode_record(data))
        except BadJson as error:
            faults[len(objects)] = str(error)
            objects.append({})
    return objects, faults
