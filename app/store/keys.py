"""API keys, by their digest."""

from typing import Any, NamedTuple

from app.store.database import Database


class Holder(NamedTuple):
    id: int
    role: str
    name: str
    digest: str


class Keys:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, digest: str, role: str, name: str | None) -> int:
        sql = "INSERT INTO keys (digest, role, name) VALUES (:digest, :role, :name) RETURNING id"
        return int(self._database.value(sql, digest=digest, role=role, name=name))

    def holder(self, key: str | int) -> Holder | None:
        """By its digest or its id, unless it is revoked."""
        sql = f"""SELECT id, role, coalesce(name, 'key ' || id) AS name, digest FROM keys
                  WHERE {"id" if isinstance(key, int) else "digest"} = :key AND revoked IS NULL"""
        return next((Holder(**row) for row in self._database.rows(sql, key=key)), None)

    def all(self) -> list[dict[str, Any]]:
        return self._database.rows("SELECT id, role, name, created, revoked FROM keys ORDER BY id")

    def revoke(self, key_id: int) -> bool:
        sql = "UPDATE keys SET revoked = coalesce(revoked, now()) WHERE id = :id RETURNING id"
        return self._database.value(sql, id=key_id) is not None
