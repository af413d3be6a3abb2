"""The library of historical routes: the edges that dense tracks took, and when."""

from typing import NamedTuple

import numpy as np

from app.tracks.ragged import Array


class Library(NamedTuple):
    """Routes laid end to end, the oldest addition first."""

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
