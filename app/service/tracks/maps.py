"""Stores roads and routes as plain arrays, and sets up their matcher. Call `require("gps")` before importing this."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from app.errors import BadInput, TooLarge
from app.ragged import Array
from app.service.progress import Tell
from app.service.runtime import Runtime
from app.service.tracks.catalog import Learnt, MapView, describe_map
from app.service.tracks.loaded import Loaded
from app.service.tracks.tasks import RoadsTask, RoutesTask
from app.store.database import Lock
from app.store.road_maps import RoadMaps
from app.tracks.matching.graph import Graph
from app.tracks.matching.library import Library, merge
from app.tracks.matching.library_file import decode_library, encode_library
from app.tracks.roads.files import read_roads
from app.tracks.roads.roads import Roads

if TYPE_CHECKING:
    from app.tracks.matching.matcher import Matcher, Reward

MAX_STORED_BYTES = 256 * 1024 * 1024  # of the roads, and of the library, each packed
_NUMBERS = ("source", "target", "speed_kmh", "first", "lon", "lat")


def store_roads(runtime: Runtime, task: RoadsTask, path: Path, tell: Tell) -> MapView:
    tell("reading", 0)
    roads, maps = read_roads(path, task.datum, task.mapping()), RoadMaps(runtime.database)
    ids = np.frombuffer(roads.ids.to_frame().write_ipc(None).getvalue(), np.uint8)
    np.savez_compressed(packed := io.BytesIO(), ids=ids, **{name: getattr(roads, name) for name in _NUMBERS})
    data = _within_limit(packed.getvalue(), "map")
    with runtime.database.holding(Lock.MAPS):
        if not task.replace and any(old["fingerprint"] != roads.fingerprint for old in maps.describe(task.map)):
            raise BadInput(f"the map {task.map} has other roads: choose another name, or `replace` it and its routes")
        tell("publishing", 0.9)
        maps.put(task.map, roads.fingerprint, len(roads.ids), list(map(float, roads.bounds)), data)
        return describe_map(runtime, task.map)


def add_routes(runtime: Runtime, task: RoutesTask, path: Path, tell: Tell) -> Learnt:
    """Learning holds no lock, so the routes are merged with those that the map has by then."""
    from app.service.matching.history import learn_routes
    from app.tracks.read import read_tracks

    tell("reading", 0)
    graph = matchers.get(runtime, task.map, "best").graph
    tracks = read_tracks(path, runtime.settings.timezone, task.datum, task.mapping())
    learnt = learn_routes(graph, tracks.points, None, lambda share: tell("learning", 0.2 + 0.7 * share))
    if not learnt.usable:
        raise BadInput(f"{path} has no route to learn from: that takes points on the roads, at most a minute apart")
    with runtime.database.holding(Lock.MAPS):
        current = matchers.get(runtime, task.map, "best")
        if current.graph.roads.fingerprint != graph.roads.fingerprint:
            raise BadInput(f"the roads of the map {task.map} were replaced meanwhile; add the tracks again")
        library = merge([current.library, learnt.library])
        data = _within_limit(encode_library(library, graph), "library")
        tell("publishing", 0.95)
        RoadMaps(runtime.database).put_library(task.map, library.routes, data)
        added = library.routes - current.library.routes
        return {**describe_map(runtime, task.map), "added": added, "warnings": tracks.warnings}


def _within_limit(data: bytes, what: str) -> bytes:
    if len(data) > MAX_STORED_BYTES:
        raise TooLarge(f"the {what} would be larger than the limit of {MAX_STORED_BYTES >> 20} MiB; use several maps")
    return data


def _decoded(arrays: Mapping[str, Array], library: bytes | None) -> tuple[Graph, Library]:
    graph = Graph(Roads(pl.read_ipc(arrays["ids"].tobytes()).to_series(), *(arrays[name] for name in _NUMBERS)))
    return graph, decode_library(io.BytesIO(library), graph, Path("the library")) if library else Library.empty()


def _matcher(arrays: Mapping[str, Array], library: bytes | None, reward: "Reward") -> "Matcher":
    from app.tracks.matching.matcher import Matcher

    return Matcher(*_decoded(arrays, library), reward)


matchers = Loaded(_matcher)
load_map = Loaded(_decoded).get
