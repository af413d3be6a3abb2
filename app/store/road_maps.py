"""Road maps by name, each with its library of routes. A map's `version` is new after every change."""

from typing import Any

from app.store.database import Database

Row = dict[str, Any]
_ABOUT = "name, version, updated, fingerprint, edges, bounds, routes"


class RoadMaps:
    def __init__(self, database: Database) -> None:
        self._database = database

    def describe(self, name: str | None = None) -> list[Row]:
        sql = f"SELECT {_ABOUT} FROM road_maps WHERE coalesce(name = :name, true) ORDER BY name"
        return self._database.rows(sql, name=name)

    def load(self, name: str) -> list[Row]:
        return self._database.rows("SELECT roads, library FROM road_maps WHERE name = :name", name=name)

    def put(self, name: str, fingerprint: str, edges: int, bounds: list[float], roads: bytes) -> None:
        """A library numbers the edges of its map, so it stays only with the same ones."""
        self._database.rows(
            """INSERT INTO road_maps AS old (name, fingerprint, edges, bounds, roads)
               VALUES (:name, :fingerprint, :edges, :bounds, :roads)
               ON CONFLICT (name) DO UPDATE SET version = DEFAULT, updated = DEFAULT, fingerprint = :fingerprint,
                   edges = :edges, bounds = excluded.bounds, roads = excluded.roads,
                   routes = CASE WHEN old.fingerprint = :fingerprint THEN old.routes ELSE 0 END,
                   library = CASE WHEN old.fingerprint = :fingerprint THEN old.library END""",
            name=name,
            fingerprint=fingerprint,
            edges=edges,
            bounds=bounds,
            roads=roads,
        )

    def put_library(self, name: str, routes: int, library: bytes) -> None:
        sql = """UPDATE road_maps SET version = DEFAULT, updated = DEFAULT, routes = :routes, library = :library
                 WHERE name = :name"""
        self._database.rows(sql, name=name, routes=routes, library=library)

    def remove(self, name: str) -> None:
        self._database.rows("DELETE FROM road_maps WHERE name = :name", name=name)
