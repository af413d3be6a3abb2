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

_FORGET = """
if redis.call('DBSIZE') == 0 then return end
for name in ARGV[2]:gmatch('[^\\n]+') do redis.call('UNLINK', ARGV[1] .. name) end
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
        self._merge, self._forget = map(cache.client.register_script, (_MERGE, _FORGET))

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

    def forget(self, names: Sequence[str]) -> None:
        with reaching_redis():
            for at in range(0, len(names), 8 * KEYS_AT_ONCE):
                self._forget([], [self.prefix, "\n".join(names[at : at + 8 * KEYS_AT_ONCE])])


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
