"""The way to an exit, given that the trip ends there.

A trip that comes round to a fork again goes on differently, so a way has a turn for first passes and, at the chart's
`loops`, another for later ones.
"""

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
    """The stored form: how many trips took a way to an exit, on a first pass or again."""

    ways: np.ndarray
    again: np.ndarray
    exits: np.ndarray
    counts: np.ndarray


def count_taken(ways: Array, again: Array, exits: Array, weights: Array) -> Taken:
    steps = pl.DataFrame({"way": ways, "again": again, "exit": exits, "weight": weights}).filter(pl.col("way") >= 0)
    counts = steps.group_by("way", "again", "exit").agg(pl.sum("weight")).sort("way", "again", "exit")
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
        prior = roads.single[:, None].astype(np.float32) * onward * np.exp(detour / -DETOUR_SECONDS)
        self._bit, ways = roads.loop_bit[roads.source], np.arange(len(roads.source))
        looping = np.flatnonzero(self._bit)
        self._later_turn = ways.copy()
        self._later_turn[looping] = len(ways) + np.arange(len(looping))
        counts = PRIOR_TRIPS * _by_group(prior, roads.source)[np.append(ways, looping)]
        turns = np.where(taken.again, self._later_turn[taken.ways], taken.ways)
        counts[turns, taken.exits] += taken.counts * (onward[taken.ways, taken.exits] > 0)
        self.shares = _by_group(counts, np.append(roads.source, roads.size + roads.source[looping]))  # by turn and exit
        self.likeliest = np.zeros(roads.reach.shape, np.int32)  # the way, by node and exit
        for node in np.flatnonzero(roads.degree).tolist():
            first = roads.first_way[node]
            self.likeliest[node] = first + self.shares[first : first + roads.degree[node]].argmax(axis=0)
        self._targets: list[int] = roads.target.tolist()
        self._column = lru_cache(maxsize=256)(lambda exit_: self.shares[:, exit_].copy().data)
        self.onward = lru_cache(maxsize=1 << 16)(self._onward)
        self.routes = lru_cache(maxsize=1 << 16)(self._routes)

    def turns(self, way: Array, passed: Array | int) -> Array:
        return np.where(self._bit[way] & passed, self._later_turn[way], way)

    def _onward(self, node: int, passed: int) -> list[tuple[int, int, int]]:
        """Each way from the node, its turn, and the loops that have been passed after it."""
        ways = self._roads.first_way[node] + np.arange(self._roads.degree[node])
        after = passed | int(self._roads.loop_bit[node])
        return [(way, turn, after) for way, turn in zip(ways.tolist(), self.turns(ways, passed).tolist(), strict=True)]

    def _routes(self, node: int, passed: int, exit_: int) -> list[tuple[float, int, list[str]]]:
        """The likeliest routes: each one's share, its first way among those from the node, and its gantries."""
        shares, targets, codes = self._column(exit_), self._targets, self._roads.network.codes
        found: list[tuple[float, int, list[str]]] = []
        waiting: list[tuple[float, tuple[int, ...], int]] = [
            (-shares[turn], (way,), after) for way, turn, after in self.onward(node, passed)
        ]
        heapq.heapify(waiting)
        first = int(self._roads.first_way[node])
        for _ in range(MAX_EXPANSIONS):
            if not waiting or -waiting[0][0] <= (LEAST_SHARE if found else 0):
                break
            share, taken, passed = heapq.heappop(waiting)
            if (at := targets[taken[-1]]) == LEAVE:
                found.append((-share, taken[0] - first, [codes[targets[way]] for way in taken[:-1]]))
                continue
            for way, turn, after in self.onward(at, passed):
                if shares[turn] > 1e-6:
                    heapq.heappush(waiting, (share * shares[turn], (*taken, way), after))
        return found


def _by_group(values: Array, groups: Array) -> Array:
    """Make the rows of each group add up to one. The groups are in order."""
    _, firsts, sizes = np.unique(groups, return_index=True, return_counts=True)
    totals = np.add.reduceat(values, firsts).repeat(sizes, axis=0)
    shares: Array = np.divide(values, totals, out=np.zeros_like(values), where=totals > 0)
    return shares
