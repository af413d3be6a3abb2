"""Finding a track's own trip among those stored, and the trips that moved with a trip."""

import time
from datetime import date, timedelta
from pathlib import Path

import httpx
import numpy as np
import polars as pl

from app.feed.mapping import Mapping
from app.feed.read import CAMERA, GANTRY, READ_SCHEMA, Batch
from app.service.files import IMPORT_BATCH, import_batches, import_files, import_network
from app.service.keys import create_key
from app.service.linking.company import LinkOptions, SightingsQuery, companions_of, trips_of_sightings
from app.service.linking.trips import trips_of_tracks
from app.service.runtime import Runtime
from app.simulation.files import write_folder
from app.simulation.gps import DENSE_SECONDS, track_points
from app.simulation.province import build_province
from app.simulation.simulator import Day, Simulator
from app.tracks.datum import METRES_A_DEGREE
from benchmarks.common import GANTRYCAST, Figures, environment, process, running_servers, wait_for_port
from tests.servers import free_port

TRIPS, ASKED = 100_000, 500


def province(seed: int = 31) -> Figures:
    simulator, rng = Simulator(build_province(seed), seed, TRIPS), np.random.default_rng(seed)
    day = simulator.day(date(2024, 9, 2), False)
    chosen = day.trips[rng.permutation(len(day.trips))[: 2 * ASKED]]
    stored, absent = (spoilt(tracks_of(simulator, day, trips, rng), rng) for trips in chosen.iter_slices(ASKED))
    with running_servers() as (runtime, home):
        write_folder(home / "files", simulator.province, [])
        import_network(runtime, [home / "files" / "network"], Mapping())
        reads = day.reads.filter(~pl.col("trip_id").is_in(absent["track_id"].implode()).fill_null(False))
        import_batches(runtime, map(Batch, reads.select(*READ_SCHEMA).iter_slices(IMPORT_BATCH)), None)
        runtime.database.rows("ANALYZE")
        found, milliseconds = _one_by_one(runtime, stored)
        firsts = [one["candidates"][0]["trip_id"] if one["candidates"] else None for one in found]
        ids = [one["track_id"] for one in found]
        figures = {
            "stored trips": float(runtime.trips.count(None)["trips"]),
            "own trip first, %": 100 * np.mean(np.array(firsts) == ids),
            "and given as the match, %": 100 * np.mean([one["match"] == one["track_id"] for one in found]),
            "a wrong match, %": 100 * np.mean([one["match"] not in (None, one["track_id"]) for one in found]),
            "a match though its trip is not stored, %": 100
            * np.mean([one["match"] is not None for one in _one_by_one(runtime, absent)[0]]),
            "a search": _spread(milliseconds),
            "over HTTP": _spread(_over_http(runtime, home, stored)),
        }
        return figures | _sightings(runtime, day, rng) | _twins(runtime, reads, rng)


def corridor(next_day: Path) -> Figures:
    with running_servers() as (runtime, _):
        import_files(runtime, [next_day], Mapping(), None, lambda _: None)
        reads = pl.read_parquet(next_day).filter(kind="gantry")
        reads = reads.with_columns(pl.col("time").dt.replace_time_zone(runtime.settings.timezone.key), kind=GANTRY)
        reads = reads.with_columns(**{name: None for name in READ_SCHEMA if name not in reads}).cast(READ_SCHEMA)
        return _twins(runtime, reads, np.random.default_rng(0))


def tracks_of(simulator: Simulator, day: Day, trips: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """Dense, and named after their trips."""
    gantries = simulator.province.gantries["point_id"]
    passages = day.passages.group_by("trip_id").agg(
        edges=pl.col("point_id").replace_strict(gantries, range(len(gantries))), passed=pl.col("time").dt.epoch("s")
    )
    trips = trips.join(passages, on="trip_id", maintain_order="left").with_columns(track_id="trip_id", vehicle_id=None)
    return track_points(rng, simulator.province.graph, trips, DENSE_SECONDS)


def spoilt(points: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """A point every 30 to 120 s, with 30 m of noise, 50 m of bias, a clock up to 30 s off, and 5% thrown 5 to 10 km."""
    parts = []
    for track in points.partition_by("track_id"):
        step = rng.choice([2, 4, 6, 8])
        track = track[rng.integers(min(step, len(track))) :: step]
        far, angle = rng.uniform(5e3, 1e4, len(track)) * (rng.random(len(track)) < 0.05), rng.uniform(0, 7, len(track))
        shift = rng.normal(0, 30, (2, len(track))) + rng.normal(0, 50, (2, 1)) + far * [np.cos(angle), np.sin(angle)]
        east, north = shift / METRES_A_DEGREE
        parts.append(
            track.with_columns(
                pl.col("time") + timedelta(seconds=int(rng.integers(-30, 31))),
                pl.col("lon") + east / np.cos(np.radians(track["lat"][0])),
                pl.col("lat") + north,
            )
        )
    return pl.concat(parts)


def _one_by_one(runtime: Runtime, points: pl.DataFrame) -> tuple[list, list[float]]:
    found, milliseconds = [], []
    for track in points.partition_by("track_id"):
        began = time.perf_counter()
        found += trips_of_tracks(runtime, track, LinkOptions())["links"]
        milliseconds.append(1000 * (time.perf_counter() - began))
    return found, milliseconds[1:]


def _over_http(runtime: Runtime, home: Path, points: pl.DataFrame) -> list[float]:
    port, headers = free_port(), {"Authorization": f"Bearer {create_key(runtime, 'viewer')['key']}"}
    with (
        process([GANTRYCAST, "serve", "--port", str(port)], environment(home)),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=60, trust_env=False) as api,
    ):
        wait_for_port(port)
        bodies = [track.write_csv(datetime_format="%+") for track in points.partition_by("track_id")[:101]]
        answers = [api.post("/v1/links", content=body).raise_for_status() for body in bodies]
    return [1000 * answer.elapsed.total_seconds() for answer in answers[1:]]


def _sightings(runtime: Runtime, day: Day, rng: np.random.Generator) -> Figures:
    """Of plates that made one trip, and that cameras saw twice or more."""
    seen = day.reads.filter(kind=CAMERA).drop_nulls("vehicle_id").group_by("vehicle_id").agg(pl.n_unique("point_id"))
    trips = day.trips.filter(pl.col("vehicle_id").is_unique()).join(seen.filter(pl.col("point_id") > 1), "vehicle_id")
    query, right = SightingsQuery(since=str(day.date), until=str(day.date + timedelta(1))), []
    for trip in trips.sort("trip_id")[rng.permutation(len(trips))[:200]].iter_rows(named=True):
        found = trips_of_sightings(runtime, trip["vehicle_id"], query)["trips"]
        right.append(bool(found) and found[0]["trip_id"] == trip["trip_id"])
    return {"own trip first, from two or more sightings by cameras, %": 100 * np.mean(right)}


def _twins(runtime: Runtime, reads: pl.DataFrame, rng: np.random.Generator) -> Figures:
    """A second tag is planted in trips of four gantries or more: up to 2 s off at each read, with a tenth missed."""
    reads = reads.filter(kind=GANTRY).drop_nulls("trip_id").unique(["trip_id", "point_id"], maintain_order=True)
    long = reads.filter(pl.len().over("trip_id") >= 4)["trip_id"].unique().sort()
    planted, plain = (long.gather(part).to_list() for part in rng.permutation(len(long))[:600].reshape(2, -1))
    twins = reads.filter(pl.col("trip_id").is_in(planted))
    twins = twins.with_columns(
        pl.col("time") + pl.duration(seconds=pl.Series(rng.integers(-2, 3, len(twins)))),
        trip_id="twin" + pl.col("trip_id"),
        vehicle_id=pl.lit(None, pl.String),
    )
    import_batches(runtime, [Batch(twins.filter(rng.random(len(twins)) > 0.1).select(*READ_SCHEMA))], None)
    likely, milliseconds = {}, []
    for trip in planted + plain:
        began = time.perf_counter()
        found = companions_of(runtime, trip, LinkOptions())["trips"]
        milliseconds.append(1000 * (time.perf_counter() - began))
        likely[trip] = {one["trip_id"] for one in found if one["probability"] > 0.5}
    return {
        "planted second tags that are called likely, %": 100 * np.mean([f"twin{x}" in likely[x] for x in planted]),
        "other trips with a likely companion, %": 100 * np.mean([bool(likely[trip]) for trip in plain]),
        "a search for companions": _spread(milliseconds),
    }


def _spread(milliseconds: list[float]) -> str:
    return "median {:.0f} ms, 95th percentile {:.0f} ms".format(*np.percentile(milliseconds, [50, 95]))
