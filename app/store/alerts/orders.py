"""The watch list, the exempt list and planned closures."""

from typing import Any

from sqlalchemy import Connection

from app.store.database import Database, run


class OrderStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def vehicles(self, name: str | None = None) -> list[dict[str, Any]]:
        sql = "SELECT * FROM listed_vehicles WHERE list = coalesce(:name, list) ORDER BY list, vehicle_id"
        return self._database.rows(sql, name=name)

    def add_vehicle(self, name: str, vehicle: str, note: str | None, by: str) -> dict[str, Any]:
        sql = """INSERT INTO listed_vehicles VALUES (:name, :vehicle, :note, :by)
                 ON CONFLICT (list, vehicle_id) DO UPDATE SET note = excluded.note, by = excluded.by RETURNING *"""
        return self._database.rows(sql, name=name, vehicle=vehicle, note=note, by=by)[0]

    def remove_vehicle(self, name: str, vehicle: str) -> bool:
        sql = "DELETE FROM listed_vehicles WHERE list = :name AND vehicle_id = :vehicle RETURNING true"
        return bool(self._database.value(sql, name=name, vehicle=vehicle))

    def closures(self, since: int = 0) -> list[dict[str, Any]]:
        """Those that had not ended by then."""
        return self._database.rows("SELECT * FROM closures WHERE until >= :since ORDER BY since, id", since=since)

    def add_closure(self, connection: Connection, **closure: object) -> dict[str, Any]:
        sql = """INSERT INTO closures (gantries, since, until, note, by)
                 VALUES (:gantries, :since, :until, :note, :by) RETURNING *"""
        return dict(run(connection, sql, **closure).mappings().one())

    def remove_closure(self, closure: int) -> bool:
        return bool(self._database.value("DELETE FROM closures WHERE id = :id RETURNING true", id=closure))

    def unknown_gantries(self, codes: list[str]) -> list[str]:
        sql = """SELECT code FROM unnest(:codes) code EXCEPT SELECT code FROM points
                 EXCEPT SELECT point_id COLLATE "C" FROM registry_points ORDER BY 1"""
        return [row["code"] for row in self._database.rows(sql, codes=codes)]
