"""The fastest route, where each segment costs what it is forecast to cost when the vehicle gets there.

Nodes and segments are numbers, and times are seconds on any one clock.
"""

import heapq
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

Array = NDArray[Any]
Periods = Mapping[int, Sequence[tuple[float, float]]]

STEP = 300.0
MOST_SHARED = 0.7  # of an alternative's time, on the segments of any one faster route
MOST_STRETCH = 1.6  # an alternative's time over the fastest
MOST_TRIED = 40


class Graph:
    """Directed, with at most one segment from one node to another."""

    def __init__(self, source: Array, target: Array, nodes: int) -> None:
        self.source, self.target, self.nodes = source, target, nodes
        self.onward: list[list[tuple[int, int]]] = [[] for _ in range(nodes)]
        for segment, (a, b) in enumerate(zip(source.tolist(), target.tolist(), strict=True)):
            self.onward[a].append((segment, b))
        numbers = sparse.csr_array((np.arange(1, len(source) + 1), (source, target)), shape=(nodes, nodes))
        self._numbers = {False: numbers, True: numbers.T.tocsr()}

    def tree(self, seconds: Array, roots: Collection[int], backwards: bool = False) -> tuple[Array, Array]:
        """With fixed costs: each node's time from the nearest root, or to it, and its last segment on the way or -1."""
        numbers = self._numbers[backwards]
        costs = sparse.csr_array((seconds[numbers.data - 1], numbers.indices, numbers.indptr), shape=numbers.shape)
        times, parents, _ = dijkstra(costs, indices=list(roots), min_only=True, return_predecessors=True)
        near, far = (self.target, self.source) if backwards else (self.source, self.target)
        segments, used = np.full(self.nodes, -1), np.flatnonzero(parents[far] == near)
        segments[far[used]] = used
        return times, segments


class Timetable:
    """`seconds` is by segment and step: the cost of entering at `start + step * STEP`. Between steps it is linear.

    Nobody gets through sooner by entering later, so a cost that falls faster than time passes is raised. That is what
    makes the earliest arrival at each node the best one, and so the search exact.
    """

    def __init__(self, start: float, seconds: Array) -> None:
        entered = STEP * np.arange(seconds.shape[1] + 1)
        held = np.concatenate([seconds, seconds[:, -1:]], axis=1).clip(1e-3)
        self.start, self.seconds = start, np.ascontiguousarray(np.maximum.accumulate(held + entered, axis=1) - entered)
        self.least: Array = self.seconds.min(axis=1)
        self._flat, self._width = self.seconds.ravel().data, len(entered)

    def cost(self, segment: int, time: float) -> float:
        """Before the first step and after the last, that step's cost holds."""
        place, first = (time - self.start) / STEP, segment * self._width
        if not 0 < place < self._width - 1:
            return self._flat[first if place <= 0 else first + self._width - 1]
        step = int(place)
        early = self._flat[first + step]
        return early + (place - step) * (self._flat[first + step + 1] - early)

    def at(self, time: float) -> Array:
        """Every segment's cost."""
        place = min(max((time - self.start) / STEP, 0), self._width - 1)
        early, late = self.seconds[:, int(place)], self.seconds[:, min(int(place) + 1, self._width - 1)]
        costs: Array = early + place % 1 * (late - early)
        return costs


class Leg(NamedTuple):
    """`entered` is later than the leg before it ended only where the vehicle waits for a closure to end."""

    segment: int
    entered: float
    left: float


class Route(NamedTuple):
    departure: float
    legs: list[Leg]

    @property
    def arrival(self) -> float:
        return self.legs[-1].left if self.legs else self.departure

    @property
    def seconds(self) -> float:
        return self.arrival - self.departure

    @property
    def segments(self) -> list[int]:
        return [leg.segment for leg in self.legs]


@dataclass(frozen=True)
class Router:
    """`closed` segments are never taken. No vehicle is on a segment during its `closures`, which are in order."""

    graph: Graph
    timetable: Timetable
    closed: Collection[int] = ()
    closures: Periods = field(default_factory=dict)

    def fastest(self, origins: Collection[int], destinations: Collection[int], departure: float) -> Route | None:
        """From any of the origins to any of the destinations. It is A*, guided by each segment's least cost."""
        bounds = self.graph.tree(self._open(self.timetable.least), destinations, backwards=True)[0].tolist()
        onward, closed, goals = self.graph.onward, set(self.closed), set(destinations)
        cost, closures = self.timetable.cost, self.closures
        earliest = dict.fromkeys(origins, departure)
        came: dict[int, tuple[int, int]] = {}
        waiting = sorted((departure + bounds[node], departure, node) for node in earliest if bounds[node] < inf)
        while waiting:
            _, time, node = heapq.heappop(waiting)
            if node in goals:
                segments = []
                while node in came:
                    segment, node = came[node]
                    segments.append(segment)
                return self.drive(segments[::-1], departure)
            if time > earliest[node]:
                continue
            for segment, target in onward[node]:
                if bounds[target] < inf and segment not in closed:
                    left = self._leg(segment, time).left if segment in closures else time + cost(segment, time)
                    if left < earliest.get(target, inf):
                        earliest[target], came[target] = left, (segment, node)
                        heapq.heappush(waiting, (left + bounds[target], left, target))
        return None

    def routes(
        self, origins: Collection[int], destinations: Collection[int], departure: float, most: int
    ) -> list[Route]:
        """The fastest, and then others that differ from it and from each other, by time of arrival."""
        best = self.fastest(origins, destinations, departure)
        if best is None:
            return []
        others = self._alternatives(best, origins, destinations, most - 1) if most > 1 and best.legs else []
        return [best, *sorted(others, key=lambda route: route.arrival)]

    def drive(self, segments: Sequence[int], departure: float) -> Route:
        """The times along given segments."""
        legs, time = [], departure
        for segment in segments:
            legs.append(leg := self._leg(segment, time))
            time = leg.left
        return Route(departure, legs)

    def _leg(self, segment: int, time: float) -> Leg:
        left = time + self.timetable.cost(segment, time)
        for since, until in self.closures.get(segment, ()):
            if left > since and time < until:
                time, left = until, until + self.timetable.cost(segment, until)
        return Leg(segment, time, left)

    def _open(self, seconds: Array) -> Array:
        seconds = seconds.copy()
        seconds[list(self.closed)] = inf
        return seconds

    def _alternatives(
        self, best: Route, origins: Collection[int], destinations: Collection[int], count: int
    ) -> list[Route]:
        """A candidate is the quickest way to some segment and on from it, at the costs of mid-journey."""
        graph, middle, limit = self.graph, best.departure + best.seconds / 2, MOST_STRETCH * best.seconds
        seconds = self._open(self.timetable.at(middle))
        for segment in self.closures:
            seconds[segment] += self._leg(segment, middle).entered - middle
        (before, into), (after, out) = graph.tree(seconds, origins), graph.tree(seconds, destinations, backwards=True)
        total = before[graph.source] + seconds + after[graph.target]
        branches = (out[graph.source] != np.arange(len(total))) | (into[graph.source] < 0)  # the rest are repeats
        left = branches & (total < 1.1 * limit) & (out[graph.source] >= 0) & (into[graph.target] >= 0)
        sources, targets, ins, outs = graph.source.tolist(), graph.target.tolist(), into.tolist(), out.tolist()

        found, latest = [best], best
        for _ in range(MOST_TRIED):
            if latest is found[-1]:
                on_it = np.zeros(len(total))
                on_it[latest.segments] = seconds[latest.segments]
                shared = _summed(on_it, into, graph.source)[graph.source] + on_it
                left &= shared + _summed(on_it, out, graph.target)[graph.target] <= MOST_SHARED * total
            if not left.any():
                break
            via = int(np.where(left, total, inf).argmin())
            left[via] = False
            segments = [*_walk(sources[via], ins, sources)[::-1], via, *_walk(targets[via], outs, targets)]
            latest = self.drive(segments, best.departure)
            has_loop = len({sources[segments[0]], *(targets[segment] for segment in segments)}) <= len(segments)
            if not has_loop and latest.seconds <= limit and all(share(latest, one) <= MOST_SHARED for one in found):
                found.append(latest)
                if len(found) > count:
                    break
        return found[1:]


def share(route: Route, other: Route) -> float:
    """The part of a route's driving time that it spends on the other's segments."""
    times = {segment: left - entered for segment, entered, left in route.legs}
    return sum(map(times.__getitem__, times.keys() & other.segments)) / sum(times.values()) if times else 1.0


def _walk(node: int, tree: list[int], ends: list[int]) -> list[int]:
    """The segments between a node and its tree's root."""
    segments = []
    while tree[node] >= 0:
        segments.append(tree[node])
        node = ends[tree[node]]
    return segments


def _summed(values: Array, tree: Array, ends: Array) -> Array:
    """For each node, the sum of the segments' values between it and the root. Each pass doubles the distance."""
    parent = np.where(tree < 0, np.arange(len(tree)), ends[tree])
    sums: Array = np.where(tree < 0, 0, values[tree])
    while ((grandparent := parent[parent]) != parent).any():
        sums, parent = sums + sums[parent], grandparent
    return sums
