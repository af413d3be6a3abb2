"""Capped sets of text lines in Redis, which know whether they are whole.

A value is a header and then lines. A set that was made by a write, after a flush or an eviction, may lack older lines,
so its header is a random token, and readers do not see it. Whoever gets that token loads the set from Postgres and
writes it back with the token as proof that the key was not lost again meanwhile. That seals it: the header becomes the
server's run id. So a set restored from an old snapshot is not sealed either.
"""

import secrets
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from app.errors import Unavailable
from app.store.cache import Cache, reaching_redis

KEYS_AT_ONCE = 500  # a script blocks Redis while it runs: this many take a few milliseconds

_SEAL = "local seal = string.match(redis.call('INFO', 'server'), 'run_id:(%x+)'):sub(1, 12)"

# Names and lines come joined in single arguments, which the client packs many times faster than separate ones.
# ARGV: the keys' prefix, cap, seconds to live, a new token, and records of a name, a proof and lines.
_MERGE = f"""{_SEAL}
local prefix, cap, seconds, fresh, unsealed = ARGV[1], tonumber(ARGV[2]), ARGV[3], ARGV[4] .. '\\n', {{}}
for name, proof, added in ARGV[5]:gmatch('([^\\n]+)\\n([^\\n]*)([^\\r]*)\\r') do
    local key = prefix .. name
    local old = redis.call('GET', key)
    local value = old or fresh
    for line in added:gmatch('\\n[^\\n]+') do
        if not value:find(line .. '\\n', 13, true) then value = value .. line:sub(2) .. '\\n' end
    end
    local header = value:sub(1, 12)
    if value ~= old and #value > 8 * cap then
        local lines = {{}}
        for line in value:sub(14):gmatch('[^\\n]+') do lines[#lines + 1] = line end
        if #lines > cap then
            table.sort(lines)
            value = header .. '\\n' .. lines[1] .. '\\n' .. table.concat(lines, '\\n', #lines - cap + 2) .. '\\n'
        end
    end
    if header == proof then
        value = seal .. value:sub(13)
    elseif header ~= seal then
        unsealed[#unsealed + 1] = header .. name
    end
    if value ~= old then redis.call('SET', key, value, 'EX', seconds) end
end
return table.concat(unsealed, '\\n')
"""

_READ = f"""{_SEAL}
local values = redis.call('MGET', unpack(KEYS))
for i = 1, #KEYS do values[i] = values[i] and values[i]:sub(1, 12) == seal and values[i]:sub(14, -2) end
return values
"""


class LineSets:
    """Past the cap a set keeps its least line and its greatest ones, so writes are idempotent and commute.

    Names and lines hold no line ends.
    """

    def __init__(self, cache: Cache, name: str, cap: int, seconds: int) -> None:
        self.prefix = f"{cache.prefix}{name}:"
        self._settings = (self.prefix, str(cap), str(seconds))
        self._merge = cache.client.register_script(_MERGE)

    def merge(self, lines: dict[str, str], proofs: dict[str, str] | None = None) -> dict[str, str]:
        """Add newline-separated lines to each named set. Returns the token of each set that is not sealed."""
        proof = (proofs or {}).get
        records = [f"{name}\n{proof(name, '')}\n{added}\r" for name, added in lines.items()]
        unsealed: list[str] = []
        with reaching_redis():
            for at in range(0, len(records), KEYS_AT_ONCE):
                token = "-" + secrets.token_hex(6)[1:]
                reply = self._merge([], [*self._settings, token, "".join(records[at : at + KEYS_AT_ONCE])])
                unsealed += reply.decode().split("\n") if reply else []
        return {line[12:]: line[:12] for line in unsealed}


class Reader:
    """Reads for an event loop. What is not in Redis, or cannot be asked of it, is None."""

    def __init__(self, cache: Cache) -> None:
        self._client = cache.async_client()
        self._read = self._client.register_script(_READ)

    async def sealed(self, sets: LineSets, names: Sequence[str]) -> list[bytes | None]:
        """The lines of each sealed set."""
        return await self._ask(self._read, [sets.prefix + name for name in names])

    async def values(self, prefix: str, names: Sequence[str]) -> list[bytes | None]:
        return await self._ask(self._client.mget, [prefix + name for name in names])

    async def aclose(self) -> None:
        await self._client.aclose()

    async def _ask(self, command: Callable[[list[str]], Awaitable[Any]], keys: list[str]) -> list[bytes | None]:
        try:
            with reaching_redis():
                parts = range(0, len(keys), KEYS_AT_ONCE)
                return [value for at in parts for value in await command(keys[at : at + KEYS_AT_ONCE])]
        except Unavailable:
            return [None] * len(keys)
