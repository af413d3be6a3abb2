"""API keys, by their digest."""

from typing import Any

from app.store.database import Database


class Keys:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, digest: str, role: str, name: str | None) -> int:
        sql = "INSERT INTO keys (digest, role, name) VALUES (:digest, :role, :name) RETURNING id"
        return int(self._database.value(sql, digest=digest, role=role, name=name))

    def role(self, digest: str) -> str | None:
        role: str | None = self._database.value(
            "SELECT role FROM keys WHERE digest = :digest AND revoked IS NULL", digest=digest
        )
        return role

    def all(self) -> list[dict[str, Any]]:
        return self._database.rows("SELECT id, role, name, created, revoked FROM keys ORDER BY id")

    def revoke(self, key_id: int) -> bool:
        sql = "UPDATE keys SET revoked = coalesce(revoked, now()) WHERE id = :id RETURNING id"
        return self._database.value(sql, id=key_id) is not None
