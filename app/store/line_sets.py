"""Capped sets of text lines in Redis, which know whether they are whole.

A value is a header and then lines. A set that was made by a write, after a flush or an eviction, may lack older lines,
so its header is a random token, and readers do not see it. Whoever gets that token loads the set from Postgres and
writes it back with the token as proof that the key was not lost again meanwhile. That seals it: the header becomes the
server's run id. So a set restored from an old snapshot is not sealed either.
"""

import asyncio
import secrets
from collections.abc import Sequence

from app.errors import Unavailable
from app.store.cache import Cache, reaching_redis

KEYS_AT_ONCE = 500  # a script blocks Redis while it runs: this many take a few milliseconds

_SEAL = "local seal = string.match(redis.call('INFO', 'server'), 'run_id:(%x+)'):sub(1, 12)"

# ARGV: cap, seconds to live, a new token, the lines of each key, and then the proof of each key, if there is any.
_MERGE = f"""{_SEAL}
local cap, seconds, token, unsealed = tonumber(ARGV[1]), ARGV[2], ARGV[3], {{}}
local olds = redis.call('MGET', unpack(KEYS))
for i, key in ipairs(KEYS) do
    local old = olds[i] or (token .. '\\n')
    local header, body = old:sub(1, 12), old:sub(13)
    for line in ARGV[3 + i]:gmatch('[^\\n]+') do
        if not body:find('\\n' .. line .. '\\n', 1, true) then body = body .. line .. '\\n' end
    end
    if #body > #old - 12 and #body > 8 * cap then
        local lines = {{}}
        for line in body:gmatch('[^\\n]+') do lines[#lines + 1] = line end
        if #lines > cap then
            table.sort(lines)
            body = '\\n' .. lines[1] .. '\\n' .. table.concat(lines, '\\n', #lines - cap + 2) .. '\\n'
        end
    end
    if header == ARGV[3 + #KEYS + i] then header = seal end
    if header ~= seal then unsealed[#unsealed + 1] = i .. ' ' .. header end
    redis.call('SET', key, header .. body, 'EX', seconds)
end
return table.concat(unsealed, ' ')
"""

_READ = f"""{_SEAL}
local values = redis.call('MGET', unpack(KEYS))
for i = 1, #KEYS do values[i] = values[i] and values[i]:sub(1, 12) == seal and values[i]:sub(14, -2) end
return values
"""


class LineSets:
    """Past the cap a set keeps its least line and its greatest ones, so writes are idempotent and commute."""

    def __init__(self, cache: Cache, name: str, cap: int, seconds: int) -> None:
        self.prefix, self.cap = f"{cache.prefix}{name}:", cap
        self._client, self._seconds, self._merge = cache.client, seconds, cache.client.register_script(_MERGE)

    def merge(self, names: Sequence[str], lines: Sequence[str], proofs: Sequence[str] = ()) -> dict[str, str]:
        """Add newline-separated lines to distinct sets. Returns the token of each set that is not sealed."""
        unsealed: dict[str, str] = {}
        with reaching_redis():
            for at in range(0, len(names), KEYS_AT_ONCE):
                part = slice(at, at + KEYS_AT_ONCE)
                arguments = [str(self.cap), str(self._seconds), "-" + secrets.token_hex(6)[1:], *lines[part]]
                arguments += proofs[part]
                reply = self._merge([self.prefix + name for name in names[part]], arguments).decode().split()
                unsealed |= {names[at + int(i) - 1]: token for i, token in zip(reply[::2], reply[1::2], strict=True)}
        return unsealed

    def forget(self, names: Sequence[str]) -> None:
        with reaching_redis():
            for at in range(0, len(names), 4 * KEYS_AT_ONCE):
                self._client.unlink(*(self.prefix + name for name in names[at : at + 4 * KEYS_AT_ONCE]))


class LineReader:
    """Reads for an event loop. Requests that wait at the same moment share one round trip."""

    def __init__(self, cache: Cache) -> None:
        self._client = cache.async_client()
        self._read = self._client.register_script(_READ)
        self._waiting: list[tuple[str, asyncio.Future[bytes | None]]] = []
        self._task: asyncio.Task[None] | None = None

    def get(self, sets: LineSets, name: str) -> asyncio.Future[bytes | None]:
        """The lines of a sealed set; None if there is none, or no Redis to ask."""
        loop = asyncio.get_running_loop()
        self._waiting.append((sets.prefix + name, future := loop.create_future()))
        if self._task is None or self._task.done():
            self._task = loop.create_task(self._drain())
        return future

    async def aclose(self) -> None:
        await self._client.aclose()

    async def _drain(self) -> None:
        while self._waiting:
            asked, self._waiting = self._waiting[:KEYS_AT_ONCE], self._waiting[KEYS_AT_ONCE:]
            try:
                with reaching_redis():
                    values = await self._read([key for key, _ in asked])
            except Unavailable:
                values = [None] * len(asked)
            for (_, future), value in zip(asked, values, strict=True):
                if not future.done():
                    future.set_result(value)
