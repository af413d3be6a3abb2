"""Model versions. Postgres keeps them and says which is current; Redis holds a copy of that one."""

import json
from contextlib import suppress
from typing import Any

from app.errors import Unavailable
from app.store.cache import Cache
from app.store.database import Database, run

PART_BYTES = 2 * 2**20
MOST_IN_REDIS = 256 * 2**20  # a larger model would push the trips out, and is read from Postgres

_PROMOTE = """
    UPDATE current_model SET version = :version, earlier = array_remove(earlier || version, NULL)
    WHERE version IS DISTINCT FROM :version"""
_DESCRIBE = """
    SELECT m.version, built, summary, held_back, coalesce(m.version = c.version, false) AS current
    FROM models m, current_model c"""
# The newest stays too: a restore would else give its number out again.
_OLD = """
    SELECT m.version FROM models m, current_model c
    WHERE built < at_micros(:cut) AND m.version < (SELECT max(version) FROM models)
        AND m.version IS DISTINCT FROM c.version AND m.version IS DISTINCT FROM earlier[cardinality(earlier)]"""
_REMOVE = """
    UPDATE current_model SET earlier = ARRAY(SELECT one FROM unnest(earlier) one WHERE one <> ALL(:versions));
    DELETE FROM model_parts WHERE version = ANY(:versions);
    DELETE FROM models WHERE version = ANY(:versions)"""


class Models:
    def __init__(self, database: Database, cache: Cache) -> None:
        self._database, self._redis, self._key = database, cache, f"{cache.prefix}model"

    def add(self, data: bytes, norms: str, summary: dict[str, Any], held_back: str | None) -> int:
        """Store a version and, unless there is a reason to hold it back, make it current with the same commit."""
        with self._database.transaction() as connection:
            sql = "INSERT INTO models (summary, norms, held_back) VALUES (:summary, :norms, :reason) RETURNING version"
            version: int = run(connection, sql, summary=json.dumps(summary), norms=norms, reason=held_back).scalar_one()
            for at in range(0, len(data), PART_BYTES):
                sql = "INSERT INTO model_parts VALUES (:version, :at, :data)"
                run(connection, sql, version=version, at=at, data=data[at : at + PART_BYTES])
            if held_back is None:
                run(connection, _PROMOTE, version=version)
        if held_back is None:
            self._cache(version, data)
        return version

    def promote(self, version: int) -> None:
        self._database.rows(_PROMOTE, version=version)
        self.data(version)

    def roll_back(self) -> int | None:
        """Make current the version that was so before this one; None if there is none."""
        version: int | None = self._database.value(
            """UPDATE current_model SET version = earlier[cardinality(earlier)], earlier = trim_array(earlier, 1)
               WHERE cardinality(earlier) > 0 RETURNING version"""
        )
        if version is not None:
            self.data(version)
        return version

    def expire(self, cut: int, dry_run: bool) -> int:
        """Remove and count those built before a time, but not the current one nor the one before it."""
        with self._database.transaction() as connection:
            run(connection, "SELECT FROM current_model FOR UPDATE")
            versions = list(run(connection, _OLD, cut=cut).scalars())
            if versions and not dry_run:
                run(connection, _REMOVE, versions=versions)
        return len(versions)

    def current(self) -> int | None:
        version: int | None = self._database.value("SELECT version FROM current_model")
        return version

    def describe(self, version: int | None) -> dict[str, Any] | None:
        """A version, or the current one."""
        rows = self._database.rows(f"{_DESCRIBE} WHERE m.version = coalesce(:version, c.version)", version=version)
        return rows[0] if rows else None

    def describe_latest(self, limit: int) -> list[dict[str, Any]]:
        return self._database.rows(f"{_DESCRIBE} ORDER BY m.version DESC LIMIT :limit", limit=limit)

    def norms(self, version: int) -> str:
        return str(self._database.value("SELECT norms FROM models WHERE version = :version", version=version))

    def data(self, version: int) -> bytes:
        with suppress(Unavailable), self._redis.unless_silent():
            held: Any = self._redis.client.hmget(self._key, "version", "data")
            if held[0] == b"%d" % version:
                return bytes(held[1])
        sql = "SELECT data FROM model_parts WHERE version = :version ORDER BY position"
        data = b"".join(row["data"] for row in self._database.rows(sql, version=version))
        if version == self.current():
            self._cache(version, data)
        return data

    def _cache(self, version: int, data: bytes) -> None:
        """Whoever next finds Redis behind Postgres repeats this."""
        if len(data) <= MOST_IN_REDIS:
            with suppress(Unavailable), self._redis.unless_silent():
                self._redis.client.hset(self._key, mapping={"version": version, "data": data})
