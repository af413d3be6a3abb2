"""What planting needs to know of the roads. Real records come with no map, so all of it is optional."""

from functools import lru_cache
from itertools import pairwise

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from app.feed.read import GANTRY
from app.simulation.province import Province

METRES_A_SECOND = 26.0


class Ways:
    def __init__(self, reads: pl.DataFrame, province: Province | None) -> None:
        """`time` is in seconds."""
        hops = (
            reads.filter(pl.col("trip_id").is_not_null(), kind=GANTRY)
            .sort("trip_id", "time")
            .with_columns(source=pl.col("point_id").shift(), seconds=pl.col("time").diff())
            .filter(pl.col("trip_id") == pl.col("trip_id").shift())
            .group_by("source", "point_id")
            .agg(pl.median("seconds"))
        )
        self._usual = {(source, target): seconds for source, target, seconds in hops.iter_rows()}
        self.opposite = dict(province.gantries.select("point_id", "opposite").iter_rows()) if province else {}
        self._metres = {(a, b): metres for a, b, metres in province.segments.iter_rows()} if province else {}
        self._codes = sorted({code for pair in self._metres for code in pair})
        self._numbers = {code: number for number, code in enumerate(self._codes)}
        self._ends = np.array([[self._numbers[code] for code in pair] for pair in self._metres]).reshape(-1, 2)
        self._lengths = np.array(list(self._metres.values()), float)
        self.has_map = bool(self._metres)
        self.round_trip = lru_cache(maxsize=None)(self._round_trip)

    def seconds(self, path: list[str]) -> list[float]:
        """For each hop: by its length, or else as the reads have it."""
        return [
            self._metres[hop] / METRES_A_SECOND if hop in self._metres else self._usual.get(hop, 300.0)
            for hop in pairwise(path)
        ]

    def shortest(self, source: str, target: str, avoiding: set[str]) -> list[str] | None:
        if not {source, target} <= self._numbers.keys():
            return None
        open_ = ~np.isin(self._ends[:, 1], [self._numbers.get(code, -1) for code in avoiding])
        graph = csr_array((self._lengths[open_], tuple(self._ends[open_].T)), shape=(len(self._codes),) * 2)
        _, before = dijkstra(graph, indices=self._numbers[source], return_predecessors=True)
        path = [self._numbers[target]]
        while before[path[-1]] >= 0:
            path.append(before[path[-1]])
        return [self._codes[node] for node in reversed(path)] if path[1:] else None

    def _round_trip(self, gantry: str) -> list[str] | None:
        """The shortest way from a gantry back to it."""
        onward = [target for source, target in self._metres if source == gantry]
        ways = [[gantry, *way] for one in onward if (way := self.shortest(one, gantry, {self.opposite[gantry]}))]
        return min(ways, key=lambda way: sum(self.seconds(way)), default=None)
