"""Model versions. Postgres keeps them all and says which is current; Redis holds a copy of that one."""

import json
from contextlib import suppress
from typing import Any

from app.errors import Unavailable
from app.store.cache import Cache, reaching_redis
from app.store.database import Database


class Models:
    def __init__(self, database: Database, cache: Cache) -> None:
        self._database, self._client, self._key = database, cache.client, f"{cache.prefix}model"

    def publish(self, data: bytes, summary: dict[str, Any]) -> int:
        """Store a version and make it current in one statement, then switch Redis to it in one command."""
        version: int = self._database.value(
            """WITH new AS (INSERT INTO models (summary, data) VALUES (:summary, :data) RETURNING version)
               UPDATE current_model SET version = new.version FROM new RETURNING new.version""",
            summary=json.dumps(summary),
            data=data,
        )
        self._cache(version, data)
        return version

    def current(self) -> int | None:
        version: int | None = self._database.value("SELECT version FROM current_model")
        return version

    def describe_current(self) -> dict[str, Any] | None:
        rows = self._database.rows("SELECT version, built, summary FROM models JOIN current_model USING (version)")
        return rows[0] if rows else None

    def data(self, version: int) -> bytes:
        with suppress(Unavailable), reaching_redis():
            held: Any = self._client.hmget(self._key, "version", "data")
            if held[0] == b"%d" % version:
                return bytes(held[1])
        data = bytes(self._database.value("SELECT data FROM models WHERE version = :version", version=version))
        self._cache(version, data)
        return data

    def _cache(self, version: int, data: bytes) -> None:
        """Whoever next finds Redis behind Postgres repeats this."""
        with suppress(Unavailable), reaching_redis():
            self._client.hset(self._key, mapping={"version": version, "data": data})
