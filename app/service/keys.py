"""API keys. Only a digest is stored: keys are long and random, so a quick hash is enough."""

import asyncio
import hashlib
import hmac
import re
import secrets
import time
from typing import Any, Literal

from typing_extensions import TypedDict

from app.errors import NotFound
from app.service.runtime import Runtime
from app.service.times import iso
from app.store.keys import Holder

Role = Literal["viewer", "feeder", "operator"]
TRUSTED_SECONDS = 1.0  # how long an API process goes by a key's last look-up
TOKEN_SECONDS = 300


class Token(TypedDict):
    """A stream that was opened in time stays open."""

    token: str
    expires_in: int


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


def make_token(holder: Holder) -> Token:
    """It is signed with the key's digest, so every API process can check it and none need store it."""
    return {"token": _signed(holder, int(time.time()) + TOKEN_SECONDS), "expires_in": TOKEN_SECONDS}


class Roles:
    """The holders of keys, for an event loop. Requests with one key share one look-up."""

    def __init__(self, runtime: Runtime) -> None:
        self._keys = runtime.keys
        self._known: dict[str | int, tuple[float, asyncio.Future[Holder | None]]] = {}

    async def of(self, key: str | int) -> Holder | None:
        """Takes a key, or its id."""
        now, known = time.monotonic(), self._known.get(key)
        if known is None or known[0] < now:
            lookup = asyncio.to_thread(self._keys.holder, key if isinstance(key, int) else _digest(key))
            self._known = {other: entry for other, entry in self._known.items() if entry[0] >= now}
            known = self._known[key] = now + TRUSTED_SECONDS, asyncio.ensure_future(lookup)
        return known[1].result() if known[1].done() else await asyncio.shield(known[1])

    async def of_token(self, token: str) -> Holder | None:
        parts = re.fullmatch(r"([0-9]{1,9})\.([0-9]{1,12})\.[0-9a-f]{64}", token)
        holder = await self.of(int(parts[1])) if parts and int(parts[2]) >= time.time() else None
        return holder if holder and parts and hmac.compare_digest(token, _signed(holder, int(parts[2]))) else None


def _signed(holder: Holder, expires: int) -> str:
    claim = f"{holder.id}.{expires}"
    return f"{claim}.{hmac.digest(holder.digest.encode(), claim.encode(), 'sha256').hex()}"


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()
