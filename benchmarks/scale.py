"""Ingest, the rebuild, and every command and endpoint, as a simulated database grows."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import date, timedelta
from pathlib import Path
from statistics import median
from urllib.parse import quote

import httpx
import polars as pl

from app.feed.read import GANTRY, KINDS, READ_SCHEMA, Batch
from app.service.files import IMPORT_BATCH, import_batches
from app.service.ingest import Ingest
from app.service.keys import create_key
from app.service.runtime import Runtime
from app.simulation.province import build_province
from app.simulation.simulator import Simulator
from app.store.trips import TripFilter
from benchmarks.common import GANTRYCAST, Figures, environment, process, running_servers, wait_for_port
from tests.servers import free_port

FIRST_DAY = date(2024, 9, 2)
LIVE_READS = 50_000
ENDPOINTS = """
    trips/{trip}/prediction vehicles/{vehicle}/prediction trips/{trip} trips trips?vehicle={vehicle} trips?tag={tag}
    trips?gantry={gantry} trips?gantry={quiet}&limit=1000 trips?gantry={gantry}&since={day}T08:00&until={day}T09:00
    trips?in_transit=true trips?until={day} status feed outlook traffic network gantries/{gantry}/approaching
    gantries/{gantry}/branches origin-destination alerts alerts?vehicle={vehicle} alerts/offenders alerts/export
    lists/watch closures models models/accuracy models/{version} jobs rejects audit audit?vehicle={vehicle}
    vehicles/{vehicle}/erasure travel/times travel/route?origin={first}&destination={last} travel/status ../metrics
    trips/{trip}/companions ../readyz"""
# Each is called once, after all that only read.
CHANGES = """PUT lists/watch/{vehicle}; DELETE lists/watch/{vehicle}; POST closures; DELETE closures/{closure};
    POST alerts/token; POST models/{version}/promote; POST rejects/retry; POST jobs/rebuild; POST jobs/{job}/cancel;
    POST vehicles/{vehicle}/erase"""
COMMANDS = """status; doctor; feed status; predict --trip {trip}; trips list --vehicle {vehicle}; trips show {trip};
    outlook; approaching {gantry}; branches {gantry}; origin-destination; alerts list; alerts offenders; models list;
    models show; models accuracy; jobs list; rejects list; keys list; audit; retention --dry-run --days 3;
    travel fit; travel times; travel route {first} {last};
    link companions {trip}; erase {vehicle} --dry-run; alerts scan --from {day}T08:00 --to {day}T09:00 --dry-run"""
_STARTER = """
import resource, subprocess, sys, time
began = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(status, time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def small(seed: int = 23) -> Figures:
    return _grow(Simulator(build_province(seed, 40), seed, 3000), [2])


def large(seed: int = 23) -> Figures:
    return _grow(Simulator(build_province(seed), seed, 340_000), [1, 10])


def _grow(simulator: Simulator, sizes: list[int]) -> Figures:
    """A column for each size, in days. Each is measured at 20:00 of its last day, with trips on the road."""
    with running_servers() as (runtime, home):
        columns = [
            measure(runtime, home, *rest) | {"import, reads/s": rate}
            for rate, *rest in grown(runtime, simulator, sizes)
        ]
    return {
        name: "  ".join(f"{column[name]:>12,.{0 if column[name] >= 100 else 1}f}" for column in columns)
        for name in columns[0]
    }


def grown(
    runtime: Runtime, simulator: Simulator, sizes: list[int]
) -> Iterator[tuple[float, pl.DataFrame, pl.DataFrame]]:
    """At each size: the rate of the last day's import, the reads that come next, and those after."""
    waiting = None
    for number in range(sizes[-1]):
        day = simulator.day(FIRST_DAY + timedelta(number), False)
        reads = day.reads if waiting is None else pl.concat([waiting, day.reads]).sort("arrival")
        evening = reads["arrival"].search_sorted(day.trips["entry_time"].min() + timedelta(hours=20))
        began = time.perf_counter()
        import_batches(runtime, map(Batch, reads[:evening].select(*READ_SCHEMA).iter_slices(IMPORT_BATCH)), None)
        waiting = reads[evening:]
        if number + 1 in sizes:
            live = min(LIVE_READS, len(reads) // 50)
            yield evening / (time.perf_counter() - began), waiting[:live], waiting[live:]


def measure(runtime: Runtime, home: Path, live: pl.DataFrame, coming: pl.DataFrame) -> dict[str, float]:
    figures = {"stored reads": float(runtime.reads.tally()["reads"])}
    figures["rebuild, s"], figures["rebuild, peak MB"] = _run(home, "rebuild", "--force")
    runtime.cache.client.execute_command("FLUSHALL", "SYNC")
    empty, began = runtime.cache.client.info("memory")["used_memory"], time.perf_counter()
    for part in live.select(*READ_SCHEMA).iter_slices(5000):
        Ingest(runtime).take(Batch(part), None)
    runtime.settler.settle()
    figures["live path with Redis empty, reads/s"] = len(live) / (time.perf_counter() - began)
    passing = live.filter(kind=GANTRY).drop_nulls(["trip_id", "vehicle_id", "tag_id"])
    runtime.habits.warm()
    figures["Redis, bytes a vehicle"] = (runtime.cache.client.info("memory")["used_memory"] - empty) / live[
        "trip_id"
    ].n_unique()
    return figures | _sizes(runtime, figures["stored reads"]) | time_all(runtime, home, passing, coming)


def time_all(runtime: Runtime, home: Path, passing: pl.DataFrame, coming: pl.DataFrame) -> dict[str, float]:
    """Endpoints: the median of five calls, each about another vehicle. Commands: one run, from start to end."""
    busy = passing["point_id"].value_counts().sort("count", "point_id")["point_id"]
    common = {"gantry": busy[-1], "quiet": busy[0], "day": str(FIRST_DAY), "version": str(runtime.models.current())}
    driven = max(runtime.trips.search(TripFilter(), runtime.now(), 1000)["gantries"].to_list(), key=len)
    common |= {"first": driven[0], "last": driven[-1]}
    subjects = [
        {"trip": read["trip_id"], "vehicle": read["vehicle_id"], "tag": read["tag_id"], **common}
        for read in passing.tail(5).iter_rows(named=True)
    ]
    port, headers = free_port(), {"Authorization": f"Bearer {create_key(runtime, 'operator')['key']}"}
    with (
        process([GANTRYCAST, "serve", "--port", str(port)], environment(home)),
        httpx.Client(base_url=f"http://127.0.0.1:{port}/v1", headers=headers, timeout=600, trust_env=False) as api,
    ):
        wait_for_port(port)
        _until(lambda: api.get("outlook").is_success)

        def milliseconds(path: str) -> float:
            return _median(
                api.get(path.format(**{key: quote(value) for key, value in one.items()})) for one in subjects
            )

        figures = {f"GET {path}, ms": milliseconds(path) for path in ENDPOINTS.split()}
        for line in map(str.strip, f"--help; {COMMANDS}".split(";")):
            figures[f"{line}, s"] = _run(home, *line.format(**subjects[-1]).split())[0]
        return figures | _time_posts(api, passing, coming) | _time_changes(api, subjects[0])


def _time_posts(api: httpx.Client, passing: pl.DataFrame, coming: pl.DataFrame) -> dict[str, float]:
    figures = {}
    for size in (1, 500):
        parts = (
            coming.head(10_000)
            .select(*READ_SCHEMA)
            .drop("place")
            .with_columns(kind=pl.col("kind").replace_strict(dict(enumerate(KINDS))))
        )
        bodies = [part.write_ndjson() for part in parts[5 * (size > 1) :].head(5 * size).iter_slices(size)]
        figures[f"POST reads, {size:,} at once, ms"] = _median(api.post("reads", content=body) for body in bodies)
        asked = {"trip_ids": passing["trip_id"].unique(maintain_order=True).tail(size).to_list()}
        figures[f"POST predictions, {size:,} at most, ms"] = _median(
            api.post("predictions", json=asked) for _ in range(5)
        )
    return figures


def _time_changes(api: httpx.Client, subject: dict[str, str]) -> dict[str, float]:
    figures, known = {}, {name: quote(value) for name, value in subject.items()}
    closure = {"gantries": [subject["quiet"]], "since": f"{FIRST_DAY}T08:00", "until": f"{FIRST_DAY}T09:00"}
    for line in map(str.strip, CHANGES.split(";")):
        method, path = line.split()
        answer = api.request(method, path.format(**known), json=closure if path == "closures" else None)
        figures[f"{line}, ms"] = _median([answer])
        if path in ("closures", "jobs/rebuild"):
            known["closure"] = known["job"] = answer.json()["id"]
    return figures


def _median(answers: Iterable[httpx.Response]) -> float:
    answers = list(answers)
    for answer in answers:
        assert answer.is_success or answer.status_code == 410, (answer.url, answer.text)
    return 1000 * median(answer.elapsed.total_seconds() for answer in answers)


def _sizes(runtime: Runtime, reads: float) -> dict[str, float]:
    runtime.database.rows("VACUUM")
    sql = """SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relkind = 'r' AND relname LIKE :name"""
    return {
        f"Postgres, {name}, bytes a read": float(runtime.database.value(sql, name=pattern)) / reads
        for name, pattern in (("reads", "reads_2%"), ("trips", "trips"))
    }


def _run(home: Path, *arguments: str) -> tuple[float, float]:
    """Its seconds, and its peak megabytes. A small process starts it, since a child inherits its parent's peak."""
    words = [sys.executable, "-Sc", _STARTER, GANTRYCAST, *arguments]
    status, seconds, kilobytes = map(float, subprocess.check_output(words, env=environment(home)).split())
    assert status == 0 or arguments[0] == "doctor", arguments
    return seconds, kilobytes / 1024


def _until(condition: Callable[[], bool]) -> None:
    while not condition():
        time.sleep(0.2)
