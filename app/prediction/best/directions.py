"""The way to an exit, given that the trip ends there."""

import heapq
from functools import lru_cache

import msgspec
import numpy as np
import polars as pl

from app.prediction.arrays import Array
from app.prediction.history import LEAVE
from app.prediction.roads import Roads

PRIOR_TRIPS = 1.0  # what the single chain's answer counts for
DETOUR_SECONDS = 300.0  # a way that nobody took to an exit, and that is this much slower, is less likely by e
MAX_EXPANSIONS = 2000
LEAST_SHARE = 0.01  # of the trips to an exit, for a route after the likeliest


class Taken(msgspec.Struct):
    """The stored form: how many trips took a way to an exit."""

    ways: np.ndarray
    exits: np.ndarray
    counts: np.ndarray


def count_taken(ways: Array, exits: Array, weights: Array) -> Taken:
    steps = pl.DataFrame({"way": ways, "exit": exits, "weight": weights}).filter(pl.col("way") >= 0)
    counts = steps.group_by("way", "exit").agg(pl.sum("weight")).sort("way", "exit")
    return Taken(
        *(column.to_numpy() for column in counts.cast({"way": pl.Int32, "exit": pl.Int32, "weight": pl.Float32}))
    )


class Directions:
    def __init__(self, taken: Taken, roads: Roads) -> None:
        self._roads = roads
        onward, later = (
            roads.reach[roads.target],
            roads.to_exit[roads.target] + roads.seconds[:, None].astype(np.float32),
        )
        onward[roads.leave_way] = np.eye(len(roads.exits))
        later[roads.leave_way] = 0
        detour = (later - roads.to_exit[roads.source]).clip(0, 20 * DETOUR_SECONDS)
        counts = PRIOR_TRIPS * self._by_node(
            roads.single[:, None].astype(np.float32) * onward * np.exp(detour / -DETOUR_SECONDS)
        )
        counts[taken.ways, taken.exits] += taken.counts * (onward[taken.ways, taken.exits] > 0)
        self.shares = self._by_node(counts)  # by way and exit
        self.likeliest = np.zeros(roads.reach.shape, np.int32)  # the way, by node and exit
        for node in np.flatnonzero(roads.degree).tolist():
            first = roads.first_way[node]
            self.likeliest[node] = first + self.shares[first : first + roads.degree[node]].argmax(axis=0)
        self._ways = [
            list(range(first, first + count)) for first, count in zip(roads.first_way, roads.degree, strict=True)
        ]
        self._targets: list[int] = roads.target.tolist()
        self._column = lru_cache(maxsize=256)(lambda exit_: self.shares[:, exit_].copy().data)
        self.routes = lru_cache(maxsize=1 << 16)(self._routes)

    def _by_node(self, values: Array) -> Array:
        """Make the ways from each node add up to one."""
        roads = self._roads
        nodes = np.flatnonzero(roads.degree)
        totals = np.add.reduceat(values, roads.first_way[nodes]).repeat(roads.degree[nodes], axis=0)
        shares: Array = np.divide(values, totals, out=np.zeros_like(values), where=totals > 0)
        return shares

    def _routes(self, node: int, exit_: int) -> list[tuple[float, int, list[str]]]:
        """The likeliest routes: each one's share, its first way among those from the node, and its gantries."""
        shares, targets, codes = self._column(exit_), self._targets, self._roads.network.codes
        found: list[tuple[float, int, list[str]]] = []
        waiting: list[tuple[float, tuple[int, ...]]] = [(-shares[way], (way,)) for way in self._ways[node]]
        heapq.heapify(waiting)
        for _ in range(MAX_EXPANSIONS):
            if not waiting or -waiting[0][0] <= (LEAST_SHARE if found else 0):
                break
            share, taken = heapq.heappop(waiting)
            if (at := targets[taken[-1]]) == LEAVE:
                found.append((-share, taken[0] - self._ways[node][0], [codes[targets[way]] for way in taken[:-1]]))
                continue
            for way in self._ways[at]:
                if shares[way] > 1e-6:
                    heapq.heappush(waiting, (share * shares[way], (*taken, way)))
        return found
