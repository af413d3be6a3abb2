"""The library of historical routes: the edges that dense tracks took, and when. It holds no track's or vehicle's id."""

from typing import NamedTuple

import numpy as np

from app.ragged import Array, offsets, ranges


class Library(NamedTuple):
    """Routes laid end to end."""

    first: Array  # by route
    edge: Array
    entered: Array  # seconds since 1970; for a route's first edge, when the track began
    left: Array
    ends: Array  # by route, the metres along its first edge at which it begins and along its last at which it ends

    @staticmethod
    def empty() -> "Library":
        return Library(np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0), np.zeros(0), np.zeros((0, 2)))

    @property
    def routes(self) -> int:
        return len(self.first) - 1

    def take(self, routes: Array) -> "Library":
        counts = np.diff(self.first)[routes]
        places = ranges(self.first[routes], counts)
        return Library(offsets(counts), self.edge[places], self.entered[places], self.left[places], self.ends[routes])


def merge(libraries: list[Library]) -> Library:
    """In the order of time. A route that is added again is kept once."""
    counts = np.concatenate([np.diff(library.first) for library in libraries])
    whole = Library(offsets(counts), *map(np.concatenate, list(zip(*libraries, strict=True))[1:]))
    first, last = whole.first[:-1], whole.first[1:] - 1
    marks = np.column_stack([whole.entered[first], whole.left[last], whole.edge[first], whole.edge[last], whole.ends])
    return whole.take(np.unique(marks.round(1), axis=0, return_index=True)[1])
