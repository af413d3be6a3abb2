"""One Markov chain over the states, and what follows from it."""

import heapq
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import splu

from app.prediction.history import LEAVE
from app.prediction.states import States

MAX_EXPANSIONS = 5000  # of the search for routes, which a ring would otherwise keep going
_LEAK = 1 - 1e-12  # keeps the equations solvable on a ring that nobody was seen to leave

Floats = NDArray[np.float64]


class Chain:
    def __init__(self, states: States, probabilities: Floats) -> None:
        """`probabilities` has one value for each of the states' ways."""
        self._states, self._probabilities = states, probabilities
        self._values: list[float] = probabilities.tolist()

    def exits(self, starts: NDArray[np.int64]) -> Floats:
        """From each of these states, the probability that the trip ends with each state."""
        start = np.zeros((len(self._states.sequences), len(starts)), order="F")
        start[starts, np.arange(len(starts))] = 1.0
        sources, targets = self._ends
        leaving = np.bincount(sources, self._probabilities * (targets == LEAVE))
        chances: Floats = self._solver.solve(start).T.clip(0) * leaving
        return chances

    def routes(self, node: int, count: int) -> list[tuple[int, ...]]:
        """The likeliest ways to finish the trip, each as the numbers of the ways taken."""
        place, ways_of = self._states.place, self._states.ways_of
        found: list[tuple[int, ...]] = []
        waiting: list[tuple[float, tuple[int, ...], int]] = [(-1.0, (), node)]
        for _ in range(MAX_EXPANSIONS):
            if not waiting or len(found) == count:
                break
            priority, taken, at = heapq.heappop(waiting)
            if at == LEAVE:
                found.append(taken)
                continue
            for way, target in ways_of[place[at][0]]:
                heapq.heappush(waiting, (priority * self._values[way], (*taken, way), target))
        return found

    @cached_property
    def _ends(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        place = self._states.place
        ends = np.array([(state, LEAVE if to == LEAVE else place[to][0]) for state, to in self._states.ways])
        return ends[:, 0], ends[:, 1]

    @cached_property
    def _solver(self) -> Any:
        (sources, targets), size = self._ends, len(self._states.sequences)
        stays = targets != LEAVE
        moves = sparse.csc_array((self._probabilities[stays] * _LEAK, (targets[stays], sources[stays])), (size, size))
        return splu(sparse.eye_array(size, format="csc") - moves)


def normalise(counts: Floats, states: States) -> Floats:
    """Make the ways of each state, which lie side by side on the last axis, add up to one."""
    source = np.array([state for state, _ in states.ways])
    shares: Floats = counts / np.add.reduceat(counts, np.flatnonzero(np.diff(source, prepend=-1)), axis=-1)[..., source]
    return shares
