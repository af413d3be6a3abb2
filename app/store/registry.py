"""The declared network."""

import polars as pl
from sqlalchemy import Connection

from app.feed.registry import POINT_SCHEMA, SEGMENT_SCHEMA, Registry
from app.store.database import Database, copy_in, run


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
        points = self._database.rows(f"SELECT {', '.join(POINT_SCHEMA)} FROM registry_points ORDER BY 1, 2")
        segments = self._database.rows(f"SELECT {', '.join(SEGMENT_SCHEMA)} FROM registry_segments ORDER BY 1, 2")
        return Registry(pl.DataFrame(points, POINT_SCHEMA), pl.DataFrame(segments, SEGMENT_SCHEMA))


def _upsert(connection: Connection, table: str, rows: pl.DataFrame, key: list[str]) -> None:
    changes = ", ".join(f"{name} = coalesce(excluded.{name}, old.{name})" for name in rows.columns if name not in key)
    run(connection, f"CREATE TEMPORARY TABLE incoming (LIKE {table})")
    copy_in(connection, "incoming", rows.unique(key, keep="last"))
    run(
        connection,
        f"""INSERT INTO {table} AS old SELECT * FROM incoming ON CONFLICT ({", ".join(key)}) DO UPDATE SET {changes};
            DROP TABLE incoming""",
    )
