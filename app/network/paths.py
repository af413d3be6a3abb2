"""The most likely path between two sightings that are not neighbours."""

import heapq
from functools import lru_cache
from math import log
from typing import NamedTuple

from app.network.network import Network

MISS_COST = 3.0  # minus the log of the chance that a working gantry misses a vehicle
CANDIDATES = 3  # paths kept for each pair of nodes
NEAR, FAR = 4, 14  # gantries in a row that may be missed: the cheap search is tried first
TIME_SPREAD = 0.15  # of the log of a travel time
MAX_TIME_COST = 6.0  # stops and made-up read times make any duration possible


class Path(NamedTuple):
    missed: tuple[int, ...]
    arrivals: tuple[float, ...]  # usual seconds from the start to each missed gantry, and last to the end
    cost: float  # minus the log of the share of traffic that takes it


class Paths:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._ways = []
        for ways in network.onward:
            total = sum(segment.trips + 1 for segment in ways.values())
            self._ways.append([(b, max(s.seconds, 1.0), -log((s.trips + 1) / total)) for b, s in ways.items()])
        self._from = lru_cache(maxsize=4096)(self._search)

    def likeliest(self, a: int, b: int, left: int, arrived: int) -> tuple[float, Path] | None:
        """The cost and path that best fit history and the two times, or None if no road can have been taken."""
        seconds = max((arrived - left) / 1e6, 1.0)
        best = None
        for path in self._from(a, NEAR).get(b) or self._from(a, FAR).get(b, []):
            pace = seconds / path.arrivals[-1]
            if pace < 0.3 and len(path.missed) > 2:
                continue
            misses = len(path.missed)
            for gantry in path.missed:
                misses -= gantry in self._network.outages and self._network.was_down(gantry, (left + arrived) // 2)
            cost = path.cost + MISS_COST * misses**0.5 + min((log(pace) / TIME_SPREAD) ** 2 / 2, MAX_TIME_COST)
            if best is None or cost < best[0]:
                best = cost, path
        return best

    def _search(self, source: int, most_missed: int) -> dict[int, list[Path]]:
        found: dict[int, list[Path]] = {}
        waiting: list[tuple[float, float, tuple[int, ...], tuple[float, ...]]] = [
            (cost, cost, (node,), (seconds,)) for node, seconds, cost in self._ways[source]
        ]
        heapq.heapify(waiting)
        while waiting:
            rank, cost, nodes, arrivals = heapq.heappop(waiting)
            paths = found.setdefault(nodes[-1], [])
            if len(paths) == CANDIDATES:
                continue
            paths.append(Path(nodes[:-1], arrivals, cost))
            if len(nodes) <= most_missed:
                for node, seconds, more in self._ways[nodes[-1]]:
                    if node not in nodes:
                        step = (rank + more + 0.5, cost + more, (*nodes, node), (*arrivals, arrivals[-1] + seconds))
                        heapq.heappush(waiting, step)
        return found
