"""Connections to Redis. It holds only what Postgres can give again."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import redis
import redis.asyncio
import redis.asyncio.retry
import redis.retry
from redis.backoff import NoBackoff

from app.errors import BadInput, Unavailable

_OPTIONS: dict[str, Any] = {"socket_timeout": 10, "socket_connect_timeout": 2, "protocol": 2}


class Cache:
    def __init__(self, url: str, instance: str) -> None:
        """Our writes are idempotent, so one more try on a fresh connection is safe, and hides a restart."""
        try:
            self.client = redis.Redis.from_url(url, retry=redis.retry.Retry(NoBackoff(), 1), **_OPTIONS)
        except ValueError:
            raise BadInput("GANTRYCAST_REDIS_URL must look like redis://:password@host:6379/0") from None
        self.prefix = f"gc:{instance[:8]}:"
        self._url = url

    def async_client(self) -> redis.asyncio.Redis:
        """A client for the running event loop; the caller closes it."""
        return redis.asyncio.Redis.from_url(self._url, retry=redis.asyncio.retry.Retry(NoBackoff(), 1), **_OPTIONS)

    def ping(self) -> None:
        with reaching_redis():
            self.client.ping()

    def close(self) -> None:
        self.client.close()


@contextmanager
def reaching_redis() -> Iterator[None]:
    try:
        yield
    except (redis.RedisError, OSError) as error:
        raise Unavailable(f"Redis: {error}") from None
