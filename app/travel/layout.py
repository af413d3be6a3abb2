"""The roads that a route may take: those learnt from traffic, those in speed files and those declared."""

from collections.abc import Iterable
from functools import cached_property
from statistics import median

import msgspec
import numpy as np

from app.feed.read import ENTRY, EXIT, GANTRY
from app.feed.registry import Registry
from app.network.learn import physical_segments
from app.network.network import Network
from app.network.segments import DEFAULT_SECONDS, DEFAULT_SPEED
from app.travel.lengths import LengthBasis, Lengths, is_believable
from app.travel.routing import Graph

Pair = tuple[str, str]
Node = tuple[int, str]  # its kind and id


class Road(msgspec.Struct, array_like=True, frozen=True):
    """`metres` turns times into speeds and back. Without a `length_basis` it is only that, and nobody is shown it."""

    source: int
    target: int
    metres: float
    length_basis: LengthBasis | None
    learnt: float | None  # its usual seconds, where reads have timed it

    @property
    def seconds(self) -> float:
        return max(self.metres / DEFAULT_SPEED if self.learnt is None else self.learnt, 1)


class Layout(msgspec.Struct, dict=True):
    """A station is two nodes, its entry and its exit, so no route leads through one."""

    nodes: list[Node]
    roads: list[Road]
    names: dict[str, str]

    @cached_property
    def graph(self) -> Graph:
        source, target = np.array([(road.source, road.target) for road in self.roads], np.int64).reshape(-1, 2).T
        return Graph(source, target, len(self.nodes))

    @cached_property
    def pairs(self) -> list[Pair]:
        return [(self.nodes[road.source][1], self.nodes[road.target][1]) for road in self.roads]

    @cached_property
    def segments(self) -> dict[Pair, int]:
        """The roads between gantries. The others are ramps, which always take their usual time."""
        return {
            self.pairs[at]: at
            for at, road in enumerate(self.roads)
            if self.nodes[road.source][0] == self.nodes[road.target][0] == GANTRY
        }

    @cached_property
    def metres(self) -> dict[Pair, float]:
        return {pair: self.roads[at].metres for pair, at in self.segments.items()}


def lay_out(network: Network, registry: Registry, with_speeds: Iterable[Pair]) -> Layout:
    learnt: dict[tuple[Node, Node], float | None] = {}
    for a, b in (*with_speeds, *(pair for pair, _ in physical_segments(registry))):
        learnt[(GANTRY, a), (GANTRY, b)] = None
    stations = set(registry.points.filter(kind="station")["point_id"])
    for a, b in registry.segments.select("from_id", "to_id").iter_rows():
        if stations & {a, b}:
            learnt[(ENTRY if a in stations else GANTRY, a), (EXIT if b in stations else GANTRY, b)] = None
    known = list(zip(network.kinds, network.codes, strict=True))
    learnt |= {(known[one.source], known[one.target]): one.seconds if one.trips else None for one in network.segments}

    declared = [(EXIT if kind == "station" else GANTRY, code) for code, kind in registry.points[:, :2].iter_rows()]
    nodes = sorted({*known, *declared, *(end for ends in learnt for end in ends)})
    number, measure = {node: at for at, node in enumerate(nodes)}, Lengths(registry)
    lengths = {(a, b): measure.of(a[1], b[1]) for a, b in sorted(learnt) if a != b}
    typical = median([found[0] for found in lengths.values() if found] or [DEFAULT_SECONDS * DEFAULT_SPEED])

    def road(a: Node, b: Node) -> Road:
        (metres, basis), seconds = lengths[a, b] or (typical, "assumed"), learnt[a, b]
        if seconds is not None and (basis == "assumed" or not is_believable(metres, seconds)):
            return Road(number[a], number[b], DEFAULT_SPEED * max(seconds, 1), None, seconds)
        return Road(number[a], number[b], metres, basis, seconds)

    names = dict(registry.points.select("point_id", "name").drop_nulls().iter_rows())
    return Layout(nodes, [road(a, b) for a, b in lengths], names)
