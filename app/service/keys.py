"""API keys. Only a digest is stored: keys are long and random, so a quick hash is enough."""

import asyncio
import hashlib
import hmac
import re
import secrets
import time
from typing import Any, Literal, NamedTuple

from typing_extensions import TypedDict

from app.errors import NotFound, Unavailable
from app.service.runtime import Runtime
from app.service.times import iso
from app.store.keys import Holder

Role = Literal["viewer", "feeder", "operator"]
TRUSTED_SECONDS = 1.0  # how long an API process goes by a key's last look-up
HUNG_SECONDS = 10.0  # every request needs a look-up, so none that comes to a hung Postgres waits longer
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


class _Lookup(NamedTuple):
    until: float
    holder: asyncio.Future[Holder | None]


def _heed(lookup: asyncio.Future[Holder | None]) -> None:
    """Keeps asyncio from logging the failure of a look-up that no request waited for."""
    if not lookup.cancelled():
        lookup.exception()


class Roles:
    """The holders of keys, for an event loop. Requests with one key share one look-up, which is renewed early."""

    def __init__(self, runtime: Runtime) -> None:
        self._keys = runtime.keys
        self._known: dict[str | int, list[_Lookup]] = {}  # the latest two

    async def of(self, key: str | int) -> Holder | None:
        """Takes a key, or its id."""
        now, lookups = time.monotonic(), self._known.get(key, [])
        if not lookups or lookups[-1].until < now + TRUSTED_SECONDS / 2:
            found = asyncio.to_thread(self._keys.holder, key if isinstance(key, int) else _digest(key))
            self._known = {other: its for other, its in self._known.items() if its[-1].until >= now}
            lookups = self._known[key] = [*lookups[-1:], _Lookup(now + TRUSTED_SECONDS, asyncio.ensure_future(found))]
            lookups[-1].holder.add_done_callback(_heed)
        for lookup in reversed(lookups):
            if lookup.holder.done() and lookup.until >= now:
                return lookup.holder.result()
        if not (await asyncio.wait([lookups[-1].holder], timeout=HUNG_SECONDS))[0]:
            raise Unavailable(f"Postgres: no answer in {HUNG_SECONDS:g} s")
        return lookups[-1].holder.result()

    async def of_token(self, token: str) -> Holder | None:
        parts = re.fullmatch(r"([0-9]{1,9})\.([0-9]{1,12})\.[0-9a-f]{64}", token)
        holder = await self.of(int(parts[1])) if parts and int(parts[2]) >= time.time() else None
        return holder if holder and parts and hmac.compare_digest(token, _signed(holder, int(parts[2]))) else None


def _signed(holder: Holder, expires: int) -> str:
    claim = f"{holder.id}.{expires}"
    return f"{claim}.{hmac.digest(holder.digest.encode(), claim.encode(), 'sha256').hex()}"


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()
