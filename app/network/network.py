"""The road network as a graph of numbered nodes: gantries, entry stations and exit stations."""

from bisect import bisect_right
from collections.abc import Iterable
from functools import cached_property
from math import inf

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from app.feed.read import ENTRY, EXIT, GANTRY

TIME_LEVELS = (0.5, 0.1, 0.9, 0.998)  # of a segment's times, in the order of its fields


class Segment(msgspec.Struct, array_like=True, frozen=True):
    source: int
    target: int
    trips: float  # seen passing from one end straight to the other
    seconds: float  # median
    fast: float  # 10th percentile
    slow: float  # 90th percentile
    longest: float  # 99.8th percentile: hours where there is a place to stop, and else not far above `slow`


class Network(msgspec.Struct, dict=True):
    """A station that vehicles both enter and leave by is two nodes. Times are microseconds since 1970 UTC."""

    kinds: list[int]
    codes: list[str]
    segments: list[Segment] = []
    opposites: dict[int, int] = {}  # the gantry over the other carriageway
    outages: dict[int, list[tuple[int, int]]] = {}
    names: dict[str, str] = {}

    @cached_property
    def gantries(self) -> dict[str, int]:
        return self._nodes(GANTRY)

    @cached_property
    def entries(self) -> dict[str, int]:
        return self._nodes(ENTRY)

    @cached_property
    def exits(self) -> dict[str, int]:
        return self._nodes(EXIT)

    @cached_property
    def onward(self) -> list[dict[int, Segment]]:
        """For each node, its segments by target."""
        return by_source(self.segments, len(self.codes))

    def nodes(self, kind: int, codes: pl.Series) -> NDArray[np.int64]:
        """The node of this kind for each code, or -1."""
        enum, nodes = self._by_place[kind]
        places = codes.cast(enum, strict=False).to_physical().cast(pl.Int32).fill_null(-1)
        return nodes.take(places.to_numpy())

    @cached_property
    def _by_place(self) -> dict[int, tuple[pl.Enum, NDArray[np.int64]]]:
        known = {kind: self._nodes(kind) for kind in (ENTRY, GANTRY, EXIT)}
        return {kind: (pl.Enum(list(its)), np.array([*its.values(), -1])) for kind, its in known.items()}

    def was_down(self, gantry: int, time: int) -> bool:
        periods = self.outages.get(gantry, ())
        begun = bisect_right(periods, (time, inf))
        return begun > 0 and time < periods[begun - 1][1]

    def _nodes(self, kind: int) -> dict[str, int]:
        return {code: node for node, code in enumerate(self.codes) if self.kinds[node] == kind}


def by_source(segments: Iterable[Segment], nodes: int) -> list[dict[int, Segment]]:
    onward: list[dict[int, Segment]] = [{} for _ in range(nodes)]
    for segment in segments:
        onward[segment.source][segment.target] = segment
    return onward
