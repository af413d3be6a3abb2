"""Puts gantries on the edges that they span, and finds them on matched routes."""

from typing import NamedTuple

import numpy as np
import polars as pl

from app.errors import BadInput
from app.feed.registry import Registry
from app.ragged import Array, owners
from app.tracks.matching.candidates import Points, find_candidates
from app.tracks.matching.graph import Graph
from app.tracks.matching.routes import Routes
from app.tracks.matching.tuning import Tuning

SEARCH = Tuning(apart_m=0, end_m=0, reach_m=100, margin_m=60, few=24, candidates=24).uniform()
ALIGNED = 0.3  # the least cosine between an edge and the way from the gantry before to the one after
SIDE_M = 3.0  # a position that is not this much nearer one direction's side tells nothing
LANE_M = 3.0  # traffic keeps to the right of a two-way road's line


class Placed(NamedTuple):
    spans: pl.DataFrame  # `point_id`, `name`, `lon`, `lat`, `virtual`, `opposite_id`, `edge`, `metres`, `directed`
    missing: list[str]  # the physical gantries with no position or no road near them


def place_gantries(graph: Graph, registry: Registry) -> Placed:
    """A gantry's direction comes from its segments, else from the carriageway that it is on. Failing both it is put
    on both, and is not `directed`.
    """
    known = (
        registry.points.drop_nulls(["lon", "lat"]).sort("kind").unique("point_id", keep="first", maintain_order=True)
    )
    named = {b: a for a, b in registry.points.select("point_id", "opposite_id").drop_nulls().rows()}
    naming = pl.col("point_id").replace_strict(named, default=None, return_dtype=pl.String)
    known = known.with_columns(pl.col("opposite_id").fill_null(naming))
    x, y = graph.plane.metres(known["lon"].to_numpy(), known["lat"].to_numpy())
    headings = _headings(known, x + 1j * y, registry.segments)
    rows = np.flatnonzero((known["kind"] == "gantry").to_numpy())
    used, _, near = find_candidates(graph, Points.of(rows, x[rows], y[rows], 0.0 * rows), SEARCH)
    metres = near.share * graph.length[near.edge]
    behind, at, ahead = ([1, 1j] @ np.array(graph.locate(near.edge, metres + more)) for more in (-5, 0, 5))
    runs = _unit(ahead - behind)
    apart = np.abs((x + 1j * y)[rows[used]][owners(near.first)] - (at - 1j * runs * LANE_M))
    rank = (apart + 5) * (50 / np.nan_to_num(graph.roads.speed_kmh[near.edge], nan=50)) ** 2  # not the lane beside it
    shared = known.select(pl.struct("lon", "lat", "kind").is_duplicated()).to_series().to_numpy()  # by both directions
    spans: list[tuple[int, int, bool]] = []
    for row, low, high in zip(rows[used], near.first[:-1], near.first[1:], strict=True):
        crosswise = np.abs((runs[low:high] * headings[row].conjugate()).real) < ALIGNED
        order = low + np.lexsort((rank[low:high], crosswise))
        best = order[0]
        against = order[(runs[order] * runs[best].conjugate()).real < -0.7][:1]
        along = (runs[best] * headings[row].conjugate()).real
        if abs(along) >= ALIGNED or not len(against):
            spans.append((row, against[0] if along < 0 and len(against) else best, True))
        elif apart[against[0]] - apart[best] >= SIDE_M and not shared[row]:
            spans.append((row, best, True))
        else:
            spans += [(row, best, False), (row, against[0], False)]
    if not spans:
        raise BadInput("no gantry lies on these roads: each needs a lat and lon, in WGS-84")
    row, state, directed = np.array(spans, np.int64).reshape(-1, 3).T
    found = known[row].with_columns(edge=near.edge[state], metres=metres[state], directed=directed > 0)
    gantries = registry.points.filter(~pl.col("virtual").fill_null(False), kind="gantry")
    return Placed(found, gantries.join(found, on="point_id", how="anti")["point_id"].to_list())


def _unit(vectors: Array) -> Array:
    unit: Array = vectors / np.abs(vectors).clip(min=1e-9)
    return unit


def _headings(known: pl.DataFrame, places: Array, segments: pl.DataFrame) -> Array:
    """The way that traffic goes at each point, as a complex number of length 1 or 0."""
    index = {name: row for row, name in enumerate(known["point_id"])}
    pairs = [(index[a], index[b]) for a, b in segments.select("from_id", "to_id").rows() if a in index and b in index]
    a, b = np.array(pairs, np.int64).reshape(-1, 2).T
    total = np.zeros(len(places) + 1, complex)
    np.add.at(total, np.append(a, b), np.tile(_unit(places[b] - places[a]), 2))
    opposite = [index.get(name, -1) for name in known["opposite_id"]]
    return _unit(np.where(total[:-1] == 0, -total[opposite], total[:-1]))


def passed_gantries(routes: Routes, spans: pl.DataFrame) -> pl.DataFrame:
    """The spans that lie between a route's first and last point, in order, with `route`, `seconds` and `sure`."""
    driven = pl.DataFrame({"edge": routes.edge, "route": owners(routes.first), "along": routes.along[:-1]})
    met = driven.join(spans, on="edge").with_columns(pl.col("along") + pl.col("metres")).sort("route", "along")
    route, along = met["route"].to_numpy(), met["along"].to_numpy()
    first, last = routes.point_first[route], routes.point_first[route + 1] - 1
    return met.with_columns(
        seconds=routes.seconds_at(along, route),
        sure=routes.sure[routes.point_along.searchsorted(along).clip(first, last)],
    ).filter((along >= routes.point_along[first]) & (along <= routes.point_along[last]))
