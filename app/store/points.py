"""Gantries and stations are stored as integers, which Postgres hands out so that all processes agree.

They count up from 1 with no gaps, so an id is the place of its code in an Enum. 0 is "elsewhere".
"""

from typing import NamedTuple

import polars as pl

from app.store.database import Database, Lock, run

_NUMBER = """
    INSERT INTO points SELECT (SELECT count(*) FROM points) + row_number() OVER (ORDER BY code), code
    FROM unnest(:codes) code WHERE code NOT IN (SELECT code FROM points)"""


class _Known(NamedTuple):
    enum: pl.Enum
    physical: pl.DataType
    size: int


class Points:
    """Both translations take values or lists of them, and leave null as it is."""

    def __init__(self, database: Database) -> None:
        self._database, self._known = database, _known([])

    def ids(self, codes: pl.Series) -> pl.Series:
        """Codes that are new are numbered first."""
        ids = _numbered(codes, self._known)
        if _flat(ids).null_count() > _flat(codes).null_count():
            new = _flat(codes).filter(_flat(ids).is_null()).drop_nulls().unique().to_list()
            with self._database.transaction(Lock.POINTS) as connection:
                run(connection, _NUMBER, codes=new)
            ids = _numbered(codes, self._load())
        return ids

    def named(self, frame: pl.DataFrame, *columns: str) -> pl.DataFrame:
        """With codes in place of the ids in these columns."""
        known = self._known
        if any((_flat(frame[name]).max() or 0) >= known.size for name in columns):  # type: ignore[operator]
            known = self._load()

        def code(ids: pl.Expr) -> pl.Expr:
            return pl.when(ids > 0).then(ids.cast(known.physical)).cat.to(known.enum).cast(pl.String)

        return frame.with_columns(
            pl.col(name).list.eval(code(pl.element())) if frame[name].dtype == pl.List else code(pl.col(name))
            for name in columns
        )

    def _load(self) -> _Known:
        self._known = known = _known(self._database.value("SELECT array_agg(code ORDER BY id) FROM points") or [])
        return known


def _known(codes: list[str]) -> _Known:
    enum = pl.Enum(["", *codes])
    return _Known(enum, pl.Series(dtype=enum).to_physical().dtype, len(codes) + 1)


def _flat(values: pl.Series) -> pl.Series:
    return values.explode() if values.dtype == pl.List else values


def _numbered(codes: pl.Series, known: _Known) -> pl.Series:
    return codes.cast(pl.List(known.enum) if codes.dtype == pl.List else known.enum, strict=False).to_physical()
