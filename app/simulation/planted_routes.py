"""Tracks between two regions along routes that are known, to measure how well route families are recovered."""

from dataclasses import dataclass
from itertools import product
from typing import Any, Literal

import numpy as np
import polars as pl

from app.simulation.arrays import Floats, Ints, draw

WEST, LATITUDE, KM_A_DEGREE = 118.0, 31.0, np.array([95.3, 111.2])
REGION_KM, FIRST_SECOND = 2.0, 1_715_558_400


@dataclass(frozen=True)
class Scene:
    shape: Literal["fan", "forks", "borders"] = "fan"  # apart throughout; sharing stretches; those along cell borders
    km: float = 100.0
    families: int = 6
    runs: int = 400
    seconds: tuple[int, ...] = (30,)  # between points; each run has one of these
    noise_m: float = 15.0
    fork_share: float = 0.7  # of its part of the way, over which a fork's two branches are apart
    apart: float = 0.06  # how far routes part at the most, as a share of `km`
    jumps: float = 0.002  # of points, some 5 km out
    detours: float = 0.0  # of runs leave their route once, for a twentieth of it


@dataclass(frozen=True)
class Planted:
    points: pl.DataFrame  # track_id (the run's number), time, lon, lat, vehicle_id, vehicle_class
    families: Ints  # of each run
    regions: tuple[dict[str, Any], dict[str, Any]]  # GeoJSON


def plant_routes(scene: Scene, seed: int) -> Planted:
    """Family sizes follow Zipf's law. Odd runs are lorries, and slower."""
    rng = np.random.default_rng(seed)
    routes = _routes(rng, scene)
    families = draw(rng, 1 / np.arange(1, len(routes) + 1), scene.runs)
    seconds, places = [], []
    for run, family in enumerate(families):
        route = routes[family]
        if rng.random() < scene.detours:
            route = route + _bump(route[:, 0] / scene.km, rng.uniform(0.05, 0.9), 0.05)[:, None] * [0, rng.normal(0, 2)]
        along = np.append(0, np.linalg.norm(np.diff(route, axis=0), axis=1).cumsum())
        speed, every = rng.normal(75 if run % 2 else 100, 5) / 3600, rng.choice(scene.seconds)
        times = np.concatenate([[0], np.arange(rng.integers(1, every + 1), along[-1] / speed + every, every)])
        seconds.append(times.astype(np.int64) + FIRST_SECOND + 60 * run)
        places.append(np.column_stack([np.interp(times * speed, along, axis) for axis in route.T]))
    xy, runs = np.vstack(places), pl.Series(np.arange(scene.runs).repeat(list(map(len, seconds))))
    xy += rng.normal(0, 1, xy.shape) * np.where(rng.random((len(xy), 1)) < scene.jumps, 5, scene.noise_m / 1000)
    lon, lat = _degrees(xy).round(6).T
    time = pl.Series(np.concatenate(seconds) * 1_000_000).cast(pl.Datetime("us", "UTC"))
    points = pl.DataFrame({"track_id": runs.cast(pl.String), "time": time, "lon": lon, "lat": lat})
    points = points.with_columns(
        vehicle_id="V" + pl.col("track_id"), vehicle_class=(1 + 15 * (runs % 2)).cast(pl.String)
    )
    return Planted(points, families, (_square(0), _square(scene.km)))


def _routes(rng: np.random.Generator, scene: Scene) -> list[Floats]:
    along = np.linspace(0, 1, 1001)

    def winding() -> Floats:
        """Bends of 4 to 40 km."""
        waves_km = rng.uniform(4, 40, 5)
        bends = np.sin(2 * np.pi * along[:, None] * scene.km / waves_km + rng.uniform(0, 7, 5)) @ (waves_km / 40)
        return np.asarray(bends * np.minimum(1, 10 * np.sin(np.pi * along)))

    if scene.shape == "fan":
        heights = (rng.permutation(scene.families) - scene.families / 2) * scene.apart * scene.km
        sideways = [height * np.sin(np.pi * along) + winding() * min(scene.km / 100, 1) for height in heights]
    else:
        forks = int(np.ceil(np.log2(scene.families)))
        room = 0.9 / forks
        other_ways = np.array(
            [
                _bump(along, 0.05 + fork * room, rng.uniform(0.75, 1.25) * scene.fork_share * room)
                * rng.choice([-1, 1])
                for fork in range(forks)
            ]
        )
        other_ways *= rng.uniform(0.7, 1.3, (forks, 1)) * scene.apart * scene.km
        trunk = winding()
        if scene.shape == "borders":
            a_cell = KM_A_DEGREE[1] / 100
            heights = np.round(abs(other_ways).max(axis=1, keepdims=True) / a_cell) * a_cell
            trunk, other_ways = 0 * along, (3 * other_ways).clip(-heights, heights)
        choices = rng.permutation(list(product((0, 1), repeat=forks)))[: scene.families]
        sideways = [trunk + choice @ other_ways for choice in choices]
    return [np.column_stack([along * scene.km, north]) for north in sideways]


def _bump(along: Floats, start: float, length: float) -> Floats:
    return np.asarray(np.sin(np.pi * ((along - start) / length).clip(0, 1)))


def _degrees(xy: Floats) -> Floats:
    return np.asarray(xy / KM_A_DEGREE + [WEST, LATITUDE])


def _square(east_km: float) -> dict[str, Any]:
    corners = REGION_KM * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]]) + [east_km, 0]
    return {"type": "Polygon", "coordinates": [_degrees(corners).tolist()]}
