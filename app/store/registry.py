"""The declared network."""

import polars as pl
from sqlalchemy import Connection

from app.feed.registry import POINT_SCHEMA, SEGMENT_SCHEMA, Registry
from app.store.database import Database, copy_in, frame_of, run


class RegistryStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, registries: list[Registry]) -> None:
        """All or nothing. A later value replaces an earlier one; an empty cell leaves it."""
        with self._database.transaction() as connection:
            for registry in registries:
                _upsert(connection, "registry_points", registry.points, ["point_id", "kind"])
                _upsert(connection, "registry_segments", registry.segments, ["from_id", "to_id"])

    def load(self) -> Registry:
        return Registry(self.points(), self._whole("registry_segments", SEGMENT_SCHEMA))

    def points(self) -> pl.DataFrame:
        return self._whole("registry_points", POINT_SCHEMA)

    def _whole(self, table: str, schema: pl.Schema) -> pl.DataFrame:
        columns = {name: (f"CAST({name} AS text)", dtype) for name, dtype in schema.items()}
        with self._database.statement() as connection:
            return frame_of(connection, columns, f"FROM {table}").sort(schema.names()[:2])


def _upsert(connection: Connection, table: str, rows: pl.DataFrame, key: list[str]) -> None:
    changes = ", ".join(f"{name} = coalesce(excluded.{name}, old.{name})" for name in rows.columns if name not in key)
    run(connection, f"CREATE TEMPORARY TABLE incoming (LIKE {table})")
    copy_in(connection, "incoming", rows.unique(key, keep="last"))
    run(
        connection,
        f"""INSERT INTO {table} AS old SELECT * FROM incoming ON CONFLICT ({", ".join(key)}) DO UPDATE SET {changes};
            DROP TABLE incoming""",
    )
