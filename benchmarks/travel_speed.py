"""The time to fit, refresh and route on a simulated network of 2,000 segments, also through HTTP."""

import itertools
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from statistics import median

import httpx
import numpy as np
import polars as pl

from app.feed.mapping import Mapping
from app.feed.read import GANTRY
from app.network.network import Network, Segment
from app.service.files import import_network
from app.service.keys import create_key
from app.service.runtime import Runtime
from app.service.travel.desk import Desk
from app.service.travel.fitting import fit_now
from app.service.travel.measuring import EXACT_STEPS, measure, stale_steps
from app.service.travel.refreshing import refresh
from app.service.travel.routes import find_routes
from app.service.travel.speeds import import_speeds
from app.service.travel.views import RouteQuery
from app.travel.grid import STEP, STEPS_A_DAY, times_of
from app.travel.routing import Router
from benchmarks.common import GANTRYCAST, Figures, command, environment, process, running_servers, wait_for_port
from tests.servers import free_port

SIDE, SEGMENTS, DAYS, CLASSES = 9, 2000, 3, {"1": 1.0, "16": 0.8}
REFRESHES, ROUTES, READS_A_SECOND = 5, 300, 400
FIRST = int(datetime(2024, 5, 6, tzinfo=UTC).timestamp()) * 10**6 // STEP


def run() -> Figures:
    pairs, random = _lattice(), np.random.default_rng(0)
    gantries = sorted({a for a, _ in pairs})
    asked = [
        dict(zip(("origin", "destination"), map(str, random.choice(gantries, 2)), strict=True)) for _ in range(ROUTES)
    ]
    with running_servers() as (runtime, home):
        lengths = pl.DataFrame(pairs, ["from_id", "to_id"], orient="row").with_columns(length_m=5000)
        lengths.write_csv(home / "segments.csv")
        import_network(runtime, [home / "segments.csv"], Mapping())
        _import(runtime, home, pairs, range(FIRST, end := FIRST + DAYS * STEPS_A_DAY))
        figures: Figures = {"segments": len(pairs), "fit, s": _timed(fit_now, runtime, "best", None)[0] / 1000}

        desk, refreshes = Desk(runtime), []
        for step in range(end, end + REFRESHES):
            _import(runtime, home, pairs, range(step, step + 1))
            refreshes.append(_timed(refresh, desk.boards))
        figures["refresh of 3 series a segment, from Postgres to Postgres, ms"] = _summary(refreshes)
        figures["first route after it, ms"] = _timed(find_routes, desk, RouteQuery(**asked[0]), 0)[0]

        board, _ = desk.board("best", None)
        router = Router(board.layout.graph, board.table(None, board.as_of).timetable)
        ends = [[board.places.nodes(code, True) for code in one.values()] for one in asked]
        figures["legs of a route"] = median(len(router.fastest(*one, board.as_of).legs) for one in ends)
        figures["search, ms"] = _summary([_timed(router.fastest, *one, board.as_of) for one in ends])
        options = {"route": {"alternatives": 0}, "with 2 alternatives": {}, "the paper's": {"method": "paper"}}
        for name, its in options.items():
            queries = [RouteQuery(**one, **its) for one in asked]
            figures[f"answer, {name}, ms"] = _summary([_timed(find_routes, desk, query, 0) for query in queries])

        port, headers = free_port(), {"Authorization": f"Bearer {create_key(runtime, 'viewer')['key']}"}
        with (
            process([GANTRYCAST, "serve", "--port", str(port)], environment(home)),
            httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, trust_env=False, timeout=60) as client,
        ):
            wait_for_port(port)

            def get(path: str, query: dict[str, object]) -> None:
                client.get(path, params=query).raise_for_status()

            for name, its in options.items():
                figures[f"HTTP, {name}, ms"] = _summary([_timed(get, "/v1/travel/route", one | its) for one in asked])
            figures["HTTP, all segments' times, ms"] = _summary(
                [_timed(get, "/v1/travel/times", {}) for _ in range(20)]
            )
            figures["HTTP, /healthz, ms"] = _summary([_timed(get, "/healthz", {}) for _ in range(100)])
    return figures | _measuring(pairs)


def _measuring(pairs: list[tuple[str, str]]) -> Figures:
    """What a refresh adds where times come from reads: half an hour of a province's, which it measures again."""
    codes = sorted({a for a, _ in pairs})
    node = {code: at for at, code in enumerate(codes)}
    network = Network(
        [GANTRY] * len(codes), codes, [Segment(node[a], node[b], 1, 180, 160, 220, 900) for a, b in pairs]
    )
    trip, hop = np.divmod(np.arange(READS_A_SECOND * 1800), 6)
    random, trips = np.random.default_rng(0), trip[-1] + 1
    seconds = random.uniform(0, 900, trips)[trip] + hop * random.uniform(160, 180, trips)[trip]
    reads = pl.DataFrame({"trip": trip, "road": random.integers(len(pairs) - 6, size=trips)[trip] + hop, "at": seconds})
    reads = reads.select(
        trip_id="T" + pl.col("trip").cast(pl.String),
        vehicle_class=(pl.col("trip") % 5).cast(pl.String),
        point_id=pl.lit(pl.Series([a for a, _ in pairs])).gather("road"),
        time=(FIRST * STEP + 1e6 * pl.col("at")).cast(pl.Int64).cast(pl.Datetime("us", "UTC")),
    )
    with running_servers() as (runtime, home):
        reads.write_parquet(home / "reads.parquet")
        command(home, "import", home / "reads.parquet")
        stale = stale_steps(runtime, network, FIRST, FIRST + EXACT_STEPS - 1, FIRST)
        return {
            f"measuring {len(reads):,} reads, ms": _summary(
                [_timed(measure, runtime, network, stale) for _ in range(3)]
            )
        }


def _lattice() -> list[tuple[str, str]]:
    """Junctions on a square, joined both ways by runs of gantries."""
    places = [(x, y) for x in range(SIDE) for y in range(SIDE)]
    links = [(a, b) for a in places for b in places if abs(a[0] - b[0]) + abs(a[1] - b[1]) == 1]
    pairs = []
    for at, (a, b) in enumerate(links):
        hops = (SEGMENTS - len(pairs)) // (len(links) - at)
        points = [f"J{a[0]}-{a[1]}", *(f"G{at}-{hop}" for hop in range(1, hops)), f"J{b[0]}-{b[1]}"]
        pairs += itertools.pairwise(points)
    return pairs


def _import(runtime: Runtime, home: Path, pairs: list[tuple[str, str]], steps: range) -> None:
    """Speeds that wander, and each segment's own daily dip."""
    shape, random = (len(pairs), len(steps)), np.random.default_rng(steps[0])
    hour = np.random.default_rng(0).uniform(0, 2 * np.pi, (len(pairs), 1))
    speeds = 100 - 70 * np.cos(np.array(steps) * np.pi / STEPS_A_DAY + hour) ** 30 + random.normal(0, 3, shape)
    ends = pl.DataFrame(pairs, ["from_id", "to_id"], orient="row")
    rows = ends.join(times_of(np.array(steps)).to_frame(), how="cross", maintain_order="left_right")
    classes = [
        rows.with_columns(vehicle_class=pl.lit(name), speed_kmh=(speeds.ravel() * pace).round(), volume=20)
        for name, pace in CLASSES.items()
    ]
    pl.concat(classes).write_parquet(home / "speeds.parquet")
    import_speeds(runtime, [home / "speeds.parquet"], Mapping())


def _timed(function: Callable[..., object], *arguments: object) -> tuple[float, float]:
    """Milliseconds by the clock, and of this process's CPU."""
    began = time.perf_counter(), time.process_time()
    function(*arguments)
    return 1000 * (time.perf_counter() - began[0]), 1000 * (time.process_time() - began[1])


def _summary(times: list[tuple[float, float]]) -> str:
    clock, cpu = np.array(times).T
    return (
        f"median {np.median(clock):.2f}, 95th percentile {np.quantile(clock, 0.95):.2f}, own CPU {np.median(cpu):.2f}"
    )
