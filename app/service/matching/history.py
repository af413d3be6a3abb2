"""Builds a library of routes from dense tracks."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from app.ragged import Array, runs
from app.tracks.clean import clean_tracks
from app.tracks.coverage import off_map
from app.tracks.matching.candidates import Points
from app.tracks.matching.graph import Graph
from app.tracks.matching.library import Library, merge
from app.tracks.matching.matcher import Matcher

BATCH = 50_000  # points
DENSE_S, DENSE_M = 65.0, 300.0  # between points that are further apart in both, the way is a guess and is not kept
LEAST_POINTS = 3
Progress = Callable[[float], None]  # told the share that is done; it may raise to stop the work


class Learnt(NamedTuple):
    library: Library
    added: int  # routes
    usable: int  # routes in the tracks, with those that the library had already


def learn_routes(
    graph: Graph, tracks: pl.DataFrame, library: Library | None = None, progress: Progress = lambda _: None
) -> Learnt:
    """`library` with the routes of these tracks, which need `track_id`, `time`, `lon` and `lat`."""
    library, matcher = library or Library.empty(), Matcher(graph)
    off_map(tracks, graph.roads.bounds)
    cleaned = clean_tracks(tracks).points
    trip, x, y, seconds = points_of(graph, cleaned, cleaned["trip"].to_numpy())
    cut = (np.diff(trip) > 0) | ((np.diff(seconds) > DENSE_S) & (np.hypot(np.diff(x), np.diff(y)) > DENSE_M))
    points = Points.of(np.append(0, cut.cumsum()), x, y, seconds)
    found = []
    for batch in batches(points.track, progress):
        routes = matcher.match(points.take(batch)).routes
        found.append(routes.as_library().take(np.flatnonzero(np.diff(routes.point_first) >= LEAST_POINTS)))
    merged = merge([library, *found])
    return Learnt(merged, merged.routes - library.routes, sum(part.routes for part in found))


def points_of(graph: Graph, frame: pl.DataFrame, track: Array) -> Points:
    x, y = graph.plane.metres(frame["lon"].to_numpy(), frame["lat"].to_numpy())
    return Points.of(track, x, y, frame["time"].dt.epoch("us").to_numpy() / 1e6)


def batches(groups: Array, progress: Progress) -> Iterator[slice]:
    """Rows of whole groups."""
    starts, begin = runs(groups), 0
    while begin < len(groups):
        end = int(starts[starts[:-1].searchsorted(begin + BATCH)])
        yield slice(begin, end)
        progress((begin := end) / len(groups))
