"""Roads as OpenStreetMap has them: ways that run through junctions, with tags that say who may drive which way."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from app.ragged import Array, offsets, owners, ranges
from app.tracks.roads.roads import Roads, check_size, make_roads

# Rough speeds in free flow. Only their ratios matter: they make the main road the likelier one.
SPEEDS_KMH = {
    **{"motorway": 100, "trunk": 80, "primary": 60, "secondary": 50, "tertiary": 40, "motorway_link": 60},
    **{"trunk_link": 50, "primary_link": 40, "secondary_link": 40, "tertiary_link": 30, "unclassified": 30},
    **{"residential": 25, "road": 30, "living_street": 10, "service": 15},
}
_ACCESS = ("motorcar", "motor_vehicle", "vehicle", "access")  # the most particular first
_FORWARD, _BACKWARD = ("yes", "true", "1", "f", "ft"), ("-1", "reverse", "t", "tf")  # letters as in Geofabrik's files
Tags = Callable[[str], str | None]


class Use(NamedTuple):
    forward: bool
    backward: bool
    speed_kmh: float | None


class Way(NamedTuple):
    name: str
    use: Use
    nodes: Array
    vertices: Array


def use_of(tag: Tags) -> Use | None:
    """How motor vehicles may use a way, if at all. One without a `highway` tag is taken for a road."""
    kind, oneway = tag("highway"), tag("oneway")
    closed = next(filter(None, map(tag, _ACCESS)), None) == "no" and tag("hgv") in (None, "no")
    if (kind is not None and kind not in SPEEDS_KMH) or closed or tag("area") == "yes":
        return None
    if oneway is None and (kind == "motorway" or tag("junction") in ("roundabout", "circular")):
        oneway = "yes"
    return Use(oneway not in _BACKWARD, oneway not in _FORWARD, SPEEDS_KMH.get(kind or ""))


def roads_of_ways(name: object, found: Iterable[Way]) -> Roads:
    """Cuts ways where they meet. Way 7's edges are 7:0f, 7:1f and so on, and against its direction 7:0b, 7:1b."""
    ways: list[Way] = []
    for way in found:
        ways.append(way)
        check_size(name, len(ways))
    first = offsets(np.array([len(way.nodes) for way in ways], np.int64))
    nodes = np.concatenate([np.zeros(0, np.int64), *(way.nodes for way in ways)])
    _, which, uses = np.unique(nodes, return_inverse=True, return_counts=True)
    cuts = np.union1d(np.flatnonzero(uses[which] > 1), np.append(first[:-1], first[1:] - 1))
    owner = owners(first)[cuts]
    within = owner[:-1] == owner[1:]
    schema = {"name": pl.String, "f": pl.Boolean, "b": pl.Boolean, "speed_kmh": pl.Float64}
    pieces = (
        pl.DataFrame([(way.name, *way.use) for way in ways], schema, orient="row")[owner[:-1][within]]
        .with_columns(low=cuts[:-1][within], high=cuts[1:][within])
        .with_columns(stem=pl.format("{}:{}", "name", pl.int_range(pl.len()).over("name")))
    )
    edges = pl.concat(
        pieces.filter(side).select("speed_kmh", edge_id=pl.col("stem") + side, begin=begin, end=end)
        for side, begin, end in (("f", "low", "high"), ("b", "high", "low"))
    )
    begin, end = edges["begin"].to_numpy(), edges["end"].to_numpy()
    counts = np.abs(end - begin) + 1
    places = begin.repeat(counts) + ranges(0 * counts, counts) * np.sign(end - begin).repeat(counts)
    vertices = np.concatenate([np.zeros((0, 2)), *(way.vertices for way in ways)])[places]
    return make_roads(name, edges.with_columns(source=nodes[begin], target=nodes[end]), offsets(counts), vertices)
