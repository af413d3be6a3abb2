"""What is normal on the roads, as the rules need it."""

from functools import cached_property, lru_cache

import msgspec
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from app.network.network import Network
from app.prediction.arrays import Array, find
from app.prediction.best.directions import Directions
from app.prediction.roads import Roads
from app.trips.repair import Repair


class Norms(msgspec.Struct):
    """The stored form, kept with its model. Lists of rates and lengths are by node."""

    bars: dict[str, float] = {}  # by a finding's setting: the score that is usual in it
    no_exit: list[float] = []  # of the trips last read there, the share without an exit record
    missed: list[float] = []  # of the vehicles that pass
    metres: list[float] = []  # of road that a gantry charges for
    shares: list[list[float]] = []  # of all gantry reads, by calendar slot
    volumes: list[float] = []  # gantry reads a minute, by calendar slot
    route_scores: list[float] = []  # the highest of trips that the model had not seen, in descending order
    route_trips: int = 0


class Baseline:
    """Without a model it knows no roads, and only the rules about labels can find anything."""

    def __init__(self, norms: Norms, roads: Roads | None = None, directions: Directions | None = None) -> None:
        self.norms, self.roads, self.directions = norms, roads, directions
        self.network = network = roads.network if roads else Network([], [])
        self.repair, self.size = Repair(network), len(network.codes)
        self.no_exit = np.array(norms.no_exit)
        self.kinds = np.array(network.kinds, np.int64)
        self.place = np.array([min(node, network.opposites.get(node, node)) for node in range(self.size)], np.int64)
        table = np.array([msgspec.structs.astuple(segment) for segment in network.segments]).reshape(-1, 7)
        self._ends = table[:, :2].astype(np.int64)
        self._keys = np.append(self._ends @ [self.size, 1], self.size**2)
        # By segment; the last place, for none, is NaN.
        self.trips, self.seconds, self.fast, _, self.longest = np.vstack([table[:, 2:], np.full(5, np.nan)]).T
        self.seconds_from = lru_cache(maxsize=4096)(self._seconds_from)

    def segment(self, source: Array, target: Array) -> Array:
        """The number of each, or -1."""
        return find(self._keys, source * self.size + target)

    def name(self, node: int) -> str:
        code = self.network.codes[node]
        return self.network.names.get(code, code)

    def _seconds_from(self, node: int) -> Array:
        """To each node, for a vehicle that could drive either way on every road."""
        seconds: Array = dijkstra(self._either_way, directed=False, indices=node).astype(np.float32)
        return seconds

    @cached_property
    def _either_way(self) -> sparse.csr_array:
        network = self.network
        stations = [(node, network.exits[code]) for code, node in network.entries.items() if code in network.exits]
        beside = [(a, b) for a, b in [*network.opposites.items(), *stations] if b not in network.onward[a]]
        ends = np.vstack([self._ends, np.array(beside, np.int64).reshape(-1, 2)])
        seconds = np.append(self.fast[:-1], np.zeros(len(beside))) + 1
        return sparse.csr_array((seconds, tuple(ends.T)), shape=(self.size, self.size))
