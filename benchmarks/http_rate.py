"""Predictions over HTTP beside a single Redis GET. Needs wrk. Each timed run asks about every trip at most once."""

import re
import subprocess
import sys
from pathlib import Path
from statistics import median

import polars as pl

from app.feed.mapping import Mapping
from app.feed.read import Batch
from app.service.files import read_files
from app.service.ingest import Ingest
from app.service.keys import create_key
from app.service.runtime import Runtime
from app.trips.trip import MINUTE
from benchmarks.common import GANTRYCAST, Figures, command, environment, process, running_servers, wait_for_port
from tests.servers import free_port

CONNECTIONS, SECONDS, ROUNDS = (32, 1), 4, 3
WRK_SCRIPT = """
local paths, at = {}, 0
function init(args) for id in io.lines(args[1]) do paths[#paths + 1] = wrk.format(nil, args[2]:format(id)) end end
function request() at = at % #paths + 1; return paths[at] end
"""


def run(history: Path, queries: Path) -> Figures:
    with running_servers() as (runtime, home):
        command(home, "import", history)
        command(home, "rebuild")
        trips = _put_on_the_road(runtime, queries)
        (home / "trips").write_text("\n".join(trips))
        (home / "script.lua").write_text(WRK_SCRIPT)
        key, ours, peer = create_key(runtime, "viewer")["key"], free_port(), free_port()
        runtime.cache.client.mset({f"peer:{trip}": "x" * 300 for trip in trips})
        with (
            process([GANTRYCAST, "serve", "--port", str(ours)], environment(home)),
            process([sys.executable, "-m", "benchmarks.one_get", str(peer), runtime.cache.url], environment(home)),
        ):
            for port in (ours, peer):
                wait_for_port(port)
            targets = {
                "one GET": (peer, ""),
                **{name: (ours, f"?model={name}") for name in ("single", "paper", "best")},
            }
            figures: Figures = {"trips in transit": len(trips)}
            for connections in CONNECTIONS:
                rates = [[_rate(home, key, connections, *target) for target in targets.values()] for _ in range(ROUNDS)]
                medians = dict(zip(targets, map(median, zip(*rates, strict=True)), strict=True))
                for name, rate in medians.items():
                    figures[f"{name}, {connections} at once, requests/s"] = (
                        f"{rate:,.0f} ({rate / medians['one GET']:.0%})"
                    )
    return figures


def _put_on_the_road(runtime: Runtime, queries: Path) -> list[str]:
    """Move each trip in time so that all were last read within ten minutes, a day after the history ends."""
    reads = read_files(runtime, [queries], Mapping()).reads.drop_nulls("trip_id")
    time_ = pl.col("time").dt.epoch("us")
    last = time_.max().over("trip_id")
    moved = time_ - last + last % (10 * MINUTE) + (runtime.now() or 0) + 24 * 60 * MINUTE
    reads = reads.with_columns(time=moved.cast(pl.Datetime("us", "UTC"))).sort("time")
    for part in reads.iter_slices(20_000):
        Ingest(runtime).take(Batch(part), None)
    runtime.settler.settle()
    runtime.habits.warm()
    return reads["trip_id"].unique().sort().shuffle(0).to_list()


def _rate(home: Path, key: str, connections: int, port: int, query: str) -> float:
    options = [
        "-t1",
        f"-c{connections}",
        f"-d{SECONDS}s",
        "-H",
        f"Authorization: Bearer {key}",
        "-s",
        home / "script.lua",
    ]
    arguments = [f"http://127.0.0.1:{port}", "--", home / "trips", f"/v1/trips/%s/prediction{query}"]
    report = subprocess.run(["wrk", *options, *arguments], capture_output=True, text=True, check=True).stdout
    if "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(report)
    return float(re.findall(r"Requests/sec:\s*([\d.]+)", report)[0])
