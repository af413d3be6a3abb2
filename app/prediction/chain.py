"""One Markov chain over the states, and what follows from it."""

import heapq
from collections import defaultdict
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

    def next(self, node: int) -> dict[int, float]:
        if rest := self._states.rest(node):
            return {rest[0]: 1.0}
        return {target: self._values[way] for way, target in self._states.ways_of[self._states.place[node][0]]}

    def ahead(self, node: int, steps: int) -> list[dict[int, float]]:
        """Where the vehicle is after each number of steps; LEAVE once it has left."""
        result = [self.next(node)]
        while len(result) < steps:
            further: dict[int, float] = defaultdict(float)
            for at, probability in result[-1].items():
                for target, share in ({LEAVE: 1.0} if at == LEAVE else self.next(at)).items():
                    further[target] += probability * share
            result.append(further)
        return result

    def exits(self, node: int) -> Floats:
        """For each state, the probability that the trip ends with it."""
        return self._visits(node) * self._leaving

    def seconds_to_exits(self, node: int, way_seconds: Floats) -> Floats:
        """For each state, the mean sum of `way_seconds` over the trips that end with it."""
        visits = self._visits(node)
        total = self._solver.solve(self._matrix(self._probabilities * way_seconds).T @ visits)
        means: Floats = np.divide(total, visits, out=np.zeros_like(visits), where=visits > 0)
        return means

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

    def _visits(self, node: int) -> Floats:
        """The expected number of times that each state is passed from the node on."""
        start = np.zeros(len(self._states.sequences))
        start[self._states.place[node][0]] = 1.0
        visits: Floats = self._solver.solve(start)
        return visits

    @cached_property
    def _leaving(self) -> Floats:
        sources, targets = self._ends
        return np.bincount(sources, self._probabilities * (targets == LEAVE)).astype(np.float64)

    @cached_property
    def _ends(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        place = self._states.place
        ends = np.array([(state, LEAVE if to == LEAVE else place[to][0]) for state, to in self._states.ways])
        return ends[:, 0], ends[:, 1]

    @cached_property
    def _solver(self) -> Any:
        transitions = self._matrix(self._probabilities * _LEAK)
        return splu((sparse.eye_array(transitions.shape[0]) - transitions).T.tocsc())

    def _matrix(self, values: Floats) -> Any:
        (sources, targets), size = self._ends, len(self._states.sequences)
        stays = targets != LEAVE
        return sparse.csr_array((values[stays], (sources[stays], targets[stays])), shape=(size, size))
