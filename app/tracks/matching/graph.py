"""The roads in metres: lengths, the turns from each edge, and short straight pieces to project points onto."""

from typing import NamedTuple

import numpy as np

from app.ragged import Array, offsets, owners, ranges
from app.tracks.plane import Plane
from app.tracks.roads.roads import Roads

PIECE_M = 50.0  # the longest piece, and the height of a band of the index
BAND_WIDTH = 1e8  # more metres than any map is wide


class Turns(NamedTuple):
    first: Array  # by edge, where its turns begin
    origin: Array
    onto: Array
    angle: Array  # radians, without a sign
    back: Array  # whether it returns to the node that the edge came from


class Pieces(NamedTuple):
    """In the order of `key`: bands from south to north, and in each from west to east."""

    key: Array
    shape: Array  # x, y, the unit direction, the length, and the metres along the edge at its start
    edge: Array


class Graph:
    def __init__(self, roads: Roads) -> None:
        self.roads = roads
        self.plane = Plane.around(roads.bounds)
        self.x, self.y = self.plane.metres(roads.lon, roads.lat)
        first, last = roads.first[:-1], roads.first[1:] - 1
        steps = np.hypot(np.diff(self.x), np.diff(self.y))
        steps[last[:-1]] = 0
        self.along = np.append(0, steps.cumsum())  # by vertex, as if the edges were laid end to end
        self.length = self.along[last] - self.along[first]
        self.start = np.column_stack([self.x[first], self.y[first]])
        lines = np.flatnonzero(steps)
        self.turns, self.pieces = self._turns(lines), self._pieces(lines, steps[lines])
        self.forks = np.bincount(self.turns.origin, ~self.turns.back, len(first)) > 1  # whether an edge ends at one

    def locate(self, edges: Array, metres: Array) -> tuple[Array, Array]:
        """The places that are so far along these edges."""
        first, last = self.roads.first[edges], self.roads.first[edges + 1] - 1
        along = self.along[first] + metres
        vertex = (self.along.searchsorted(along, "right") - 1).clip(first, last - 1)
        share = ((along - self.along[vertex]) / (self.along[vertex + 1] - self.along[vertex]).clip(min=1e-9)).clip(0, 1)
        x, y = (axis[vertex] + share * (axis[vertex + 1] - axis[vertex]) for axis in (self.x, self.y))
        return x, y

    def line(self, edges: Array, begin: float, end: float) -> Array:
        """The longitudes and latitudes of a route, from so far along its first edge to so far along its last."""
        first = self.roads.first
        counts = first[edges + 1] - first[edges] - 1
        vertex = ranges(first[edges] + 1, counts)
        along = self.along[vertex] + (self.length[edges].cumsum() - self.along[first[edges + 1] - 1]).repeat(counts)
        vertex = vertex[(along > begin) & (along < along[-1] - self.length[edges[-1]] + end)]
        lon, lat = self.plane.degrees(*self.locate(edges[[0, -1]], np.array([begin, end])))
        return np.column_stack([np.insert(lon, 1, self.roads.lon[vertex]), np.insert(lat, 1, self.roads.lat[vertex])])

    def turns_between(self, origin: Array, onto: Array) -> Array:
        """The turn from each edge to the other, or -1."""
        keys, wanted = (
            self.turns.origin * len(self.length) + self.turns.onto,
            origin * np.int64(len(self.length)) + onto,
        )
        places = keys.searchsorted(wanted)
        return np.where(np.append(keys, -1)[places] == wanted, places, -1)

    def _turns(self, lines: Array) -> Turns:
        source, target, first = self.roads.source, self.roads.target, self.roads.first
        order = source.argsort(kind="stable")
        low, high = (source[order].searchsorted(target, side) for side in ("left", "right"))
        origin, onto = owners(offsets(high - low)), order[ranges(low, high - low)]
        heading = np.arctan2(np.diff(self.y)[lines], np.diff(self.x)[lines])
        entering = heading[lines.searchsorted(first[:-1]).clip(max=len(lines) - 1)]
        leaving = heading[lines.searchsorted(first[1:]) - 1]
        angle = np.abs((entering[onto] - leaving[origin] + np.pi) % (2 * np.pi) - np.pi)
        back = (target[onto] == source[origin]) & ((angle > 3) | (self.length[onto] == 0))
        angle[(self.length[onto] == 0) | (self.length[origin] == 0)] = 0
        return Turns(offsets(high - low), origin, onto.astype(np.int32), angle, back)

    def _pieces(self, lines: Array, metres: Array) -> Pieces:
        counts = np.ceil(metres / PIECE_M).astype(np.int64)
        part, line = ranges(0 * counts, counts), owners(offsets(counts))
        vertex, length = lines[line], (metres / counts)[line]
        edge = self.roads.first.searchsorted(vertex, "right") - 1
        east, north = np.diff(self.x)[vertex] / metres[line], np.diff(self.y)[vertex] / metres[line]
        x, y = self.x[vertex] + east * part * length, self.y[vertex] + north * part * length
        along = self.along[vertex] - self.along[self.roads.first[edge]] + part * length
        key = (y + north * length / 2) // PIECE_M * BAND_WIDTH + x + east * length / 2
        order = key.argsort(kind="stable")
        shape = np.column_stack([x, y, east, north, length, along])
        return Pieces(key[order], shape[order], edge[order].astype(np.int32))
