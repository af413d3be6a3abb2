"""Gantries and stations are stored as integers, which Postgres hands out so that all processes agree."""

import polars as pl

from app.store.database import Database


class Points:
    """Both translations take a series of values or of lists, and leave null as it is."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._known = pl.DataFrame(schema={"id": pl.Int32, "code": pl.String})

    def ids(self, codes: pl.Series) -> pl.Series:
        """Codes that are new are numbered first."""
        known = self._known
        if new := _missing(codes, known["code"]):
            self._database.rows(
                """INSERT INTO points (code) SELECT code FROM unnest(:codes) code
                   WHERE code NOT IN (SELECT code FROM points) ON CONFLICT DO NOTHING""",
                codes=new,
            )
            known = self._load()
        return _translate(codes, known["code"], known["id"])

    def codes(self, ids: pl.Series) -> pl.Series:
        known = self._known
        if any(_missing(ids, known["id"])):
            known = self._load()
        return _translate(ids, known["id"], known["code"])

    def _load(self) -> pl.DataFrame:
        self._known = known = pl.DataFrame(self._database.rows("SELECT id, code FROM points"), self._known.schema)
        return known


def _missing(values: pl.Series, known: pl.Series) -> list[object]:
    distinct = (values.explode() if values.dtype == pl.List else values).drop_nulls().unique()
    return distinct.filter(~distinct.is_in(known.implode())).sort().to_list()


def _translate(values: pl.Series, old: pl.Series, new: pl.Series) -> pl.Series:
    if values.dtype == pl.List:
        return values.list.eval(pl.element().replace_strict(old, new, default=None, return_dtype=new.dtype))
    return values.replace_strict(old, new, default=None, return_dtype=new.dtype)
