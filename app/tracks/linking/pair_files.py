"""Reads a table of pairs of tracks."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from app.errors import BadInput, TooLarge
from app.feed.files import read_errors
from app.feed.formats import find_columns
from app.feed.mapping import Mapping
from app.feed.rows import named_row
from app.feed.tables import read_tables
from app.feed.values import BadValue, field_value, shown
from app.ragged import Array

COLUMNS: dict[str, tuple[str, ...]] = {"a": ("a", "track_a", "轨迹A"), "b": ("b", "track_b", "轨迹B")}
MOST_PAIRS = 2_000_000


def read_pairs(path: Path, mapping: Mapping, ids: list[str]) -> tuple[Array, Array]:
    """The places in `ids` of the columns `a` and `b`."""
    places, found = {name: place for place, name in enumerate(ids)}, list[int]()
    with read_errors(path):
        for table in read_tables(path, mapping, _find_header, _lack, 50_000):
            columns = {name: table.header.index(its) for name, its in find_columns(COLUMNS, table.header).items()}
            for rows in table.rows:
                if len(found) + 2 * len(rows.numbers) > 2 * MOST_PAIRS:
                    raise TooLarge(f"{path} holds more than the limit of {MOST_PAIRS:,} pairs; score it in parts")
                for at, pair in enumerate(rows.take(columns).select(*COLUMNS).iter_rows()):
                    try:
                        if at in rows.faults:
                            raise BadValue(rows.faults[at])
                        found += [places[cell] if cell in places else _place(cell or "", places) for cell in pair]
                    except BadValue as error:
                        raise BadInput(f"{table.name} {table.unit} {rows.numbers[at]}: {error}") from None
    if not found:
        raise BadInput(f"{path} holds no pairs")
    return np.array(found[::2]), np.array(found[1::2])


def _place(cell: str, places: dict[str, int]) -> int:
    """An id is tidied as those of tracks are."""
    try:
        name = field_value("track_id", cell, codes={}, mainland=False)
    except BadValue as error:
        raise BadValue(f"{shown(cell)} {error}") from None
    if name not in places:
        raise BadValue(f"there is no track {shown(cell)} with a usable point" if name else "a or b is empty")
    return places[name]


def _lack(header: Sequence[str]) -> str:
    return "" if len(find_columns(COLUMNS, header)) == 2 else "needs the columns a and b, which hold ids of tracks"


def _find_header(rows: list[list[str]]) -> tuple[tuple[str, ...], int] | None:
    return next(((names, at) for at, names in enumerate(map(named_row, rows), 1) if not _lack(names)), None)
