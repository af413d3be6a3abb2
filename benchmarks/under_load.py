"""Reads from Kafka and requests for predictions at once: how soon an answer changes, and how long a request takes."""

import asyncio
import gc
import json
import random
import time
from collections import Counter
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import psutil
import uvloop

from app.feed.read import GANTRY
from app.simulation.province import build_province
from app.simulation.simulator import Simulator
from benchmarks.common import Figures, command
from benchmarks.live_site import RATE, Site, live_site

REQUESTS, PROBES = 500, 10  # a second; a probe follows one read, and its requests come on top
PROBE_SECONDS, WARM_UP_SECONDS = 0.02, 15
CONNECTIONS = 64


def run(seconds: int = 75, rate: int = RATE, requests: int = REQUESTS, seed: int = 11, trips: int = 340_000) -> Figures:
    """A simulated day, played fast enough to reach the rate; then a rebuild beside it, for 45 s more."""
    province, end = build_province(seed), seconds + 45
    earlier = Simulator(province, seed, 60_000).day(date(2024, 5, 13), False)
    day = Simulator(province, seed, trips).day(date(2024, 5, 14), False)
    reads = pl.concat([earlier.reads, day.reads]).sort("arrival")
    is_live = pl.col("arrival") >= day.trips["entry_time"].min() + timedelta(hours=6)
    live = reads.filter(is_live).head(rate * end)
    with live_site(province, reads.filter(~is_live), live, rate) as site:
        load = Load(site, live, requests)
        gc.freeze()
        uvloop.run(load.run(seconds))
    figures: Figures = {"simulated reads/s": len(site.sent) / (site.sent[-1] - site.sent[0])}
    for name, first, last in (("", WARM_UP_SECONDS, seconds), ("beside a rebuild, ", seconds, end)):
        for what, timed in (("request", load.requests), ("Kafka to a changed answer", load.changes)):
            if delays := [1000 * took for began, took in timed if first <= began - site.sent[0] < last]:
                shown = "  ".join(f"{value:.1f}" for value in np.percentile(delays, [50, 90, 99]))
                figures[f"{name}{what}, p50, p90 and p99 in ms, of {len(delays):,}"] = shown
    figures["statuses"] = str(dict(load.statuses))
    return figures | {f"{name}, MB each minute": " ".join(map(str, sizes)) for name, sizes in load.memory.items()}


def lighter(seconds: int = 75) -> Figures:
    return run(seconds, 1000, 100)


def soak() -> Figures:
    return lighter(1200)


class Load:
    """A request is timed from when it was due, so a stall counts against all that it holds up."""

    def __init__(self, site: Site, live: pl.DataFrame, per_second: int) -> None:
        self.requests: list[tuple[float, float]] = []
        self.changes: list[tuple[float, float]] = []
        self.statuses: Counter[int] = Counter()
        self.memory: dict[str, list[int]] = {name: [] for name in (*site.processes, "Redis")}
        self._site, self._per_second, self._random = site, per_second, random.Random(0)
        self._idle: asyncio.Queue[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = asyncio.Queue()
        time_ = pl.col("time").dt.epoch("s")
        news = (pl.col("kind") == GANTRY) & (time_ > time_.cum_max().shift().over("trip_id"))
        self._trips, self._times = live.select(pl.when(news).then("trip_id"), time_).to_dict(as_series=False).values()

    async def run(self, rebuild_at: float) -> None:
        site, per_second, began = self._site, self._per_second, time.perf_counter()
        for _ in range(CONNECTIONS):
            self._idle.put_nowait(await asyncio.open_connection("127.0.0.1", site.port))
        async with asyncio.TaskGroup() as tasks:
            playing, number = tasks.create_task(asyncio.to_thread(site.play)), 0
            while not playing.done():
                due = began + (number := number + 1) / per_second
                await asyncio.sleep(max(due - time.perf_counter(), 0))
                if number == rebuild_at * per_second:
                    tasks.create_task(asyncio.to_thread(command, site.home, "rebuild", "--force"))
                if number % (60 * per_second) == 0:
                    tasks.create_task(asyncio.to_thread(self._weigh))
                if len(site.sent) > 3 * site.rate:
                    tasks.create_task(self._ask(due, self._recent(self._random.randrange(site.rate, 3 * site.rate))))
                    if number % (per_second // PROBES) == 0:
                        tasks.create_task(self._probe(self._recent(1)))

    def _recent(self, back: int) -> int:
        at = len(self._site.sent) - back
        while not self._trips[at]:
            at -= 1
        return at

    async def _ask(self, due: float, read: int) -> None:
        due = min(due, time.perf_counter())
        await self._get(self._trips[read])
        self.requests.append((due, time.perf_counter() - due))

    async def _probe(self, read: int) -> None:
        sent = self._site.sent[read]
        while True:
            status, body = await self._get(self._trips[read])
            if status == 410:  # it has left meanwhile
                return
            if status == 200 and datetime.fromisoformat(json.loads(body)["last_seen"]).timestamp() >= self._times[read]:
                break
            if time.perf_counter() > sent + 30:
                break
            await asyncio.sleep(PROBE_SECONDS)
        self.changes.append((sent, time.perf_counter() - sent))

    async def _get(self, trip: str) -> tuple[int, bytes]:
        site, (reader, writer) = self._site, await self._idle.get()  # in turn, so that none is closed as idle
        writer.write(
            f"GET /v1/trips/{trip}/prediction HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {site.key}\r\n\r\n".encode()
        )
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(head.partition(b"content-length: ")[2].partition(b"\r")[0]))
        self._idle.put_nowait((reader, writer))
        self.statuses[status := int(head[9:12])] += 1
        return status, body

    def _weigh(self) -> None:
        for name, running in self._site.processes.items():
            family = [parent := psutil.Process(running.pid), *parent.children()]
            self.memory[name].append(sum(one.memory_info().rss for one in family) >> 20)
        self.memory["Redis"].append(self._site.runtime.cache.client.info("memory")["used_memory"] >> 20)
