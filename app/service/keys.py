"""API keys. Only a digest is stored: keys are long and random, so a quick hash is enough."""

import asyncio
import hashlib
import secrets
import time
from typing import Any, Literal

from app.errors import NotFound
from app.service.runtime import Runtime
from app.service.times import iso

Role = Literal["viewer", "feeder", "operator"]
TRUSTED_SECONDS = 1.0  # how long an API process goes by a key's last look-up


def create_key(runtime: Runtime, role: Role, name: str | None = None) -> dict[str, Any]:
    key = "gc_" + secrets.token_hex(24)
    return {"id": runtime.keys.add(_digest(key), role, name), "role": role, "name": name, "key": key}


def list_keys(runtime: Runtime) -> list[dict[str, Any]]:
    zone = runtime.settings.timezone
    return [key | {name: iso(key[name], zone) for name in ("created", "revoked")} for key in runtime.keys.all()]


def revoke_key(runtime: Runtime, key_id: int) -> None:
    """When this returns, no API process accepts the key."""
    if not runtime.keys.revoke(key_id):
        raise NotFound(f"there is no key {key_id}; `gantrycast keys list` shows the ids")
    time.sleep(TRUSTED_SECONDS)


class Roles:
    """The roles of keys, for an event loop. Requests with one key share one look-up."""

    def __init__(self, runtime: Runtime) -> None:
        self._keys = runtime.keys
        self._known: dict[str, tuple[float, asyncio.Future[str | None]]] = {}

    async def of(self, key: str) -> str | None:
        now, known = time.monotonic(), self._known.get(key)
        if known is None or known[0] < now:
            lookup = asyncio.ensure_future(asyncio.to_thread(self._keys.role, _digest(key)))
            self._known = {other: entry for other, entry in self._known.items() if entry[0] >= now}
            known = self._known[key] = now + TRUSTED_SECONDS, lookup
        return known[1].result() if known[1].done() else await asyncio.shield(known[1])


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()
