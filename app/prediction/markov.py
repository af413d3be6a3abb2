"""Forecasts from a mixture of chains. The single chain is a mixture of one."""

from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from app.prediction.chain import Chain, Floats
from app.prediction.history import LEAVE
from app.prediction.states import States

NEGLIGIBLE = 5e-7  # rounds to zero in an answer

Ranking = list[tuple[int, float]]


class Forecast(NamedTuple):
    """Nodes with their probabilities, likeliest first."""

    next: Ranking
    exits: Ranking  # by last gantry
    routes: list[tuple[tuple[int, ...], float]]


class _Outcomes(NamedTuple):
    names: list  # type: ignore[type-arg]
    probabilities: Floats  # by chain and outcome

    def ranked(self, weights: Floats, top: int) -> list:  # type: ignore[type-arg]
        mixed = weights @ self.probabilities
        order = (-mixed).argsort(kind="stable")[:top]
        pairs = zip(order.tolist(), mixed[order].round(6).tolist(), strict=True)
        return [(self.names[at], probability) for at, probability in pairs if probability > 0]


class Mixture:
    """What a chain implies from a node is worked out when it is first needed, and kept."""

    def __init__(self, states: States, probabilities: Floats) -> None:
        self._states, self._probabilities = states, probabilities
        self.chains = [Chain(states, row) for row in probabilities]
        self._outcomes = lru_cache(maxsize=4096)(self._work_out)

    def forecast(self, node: int, weights: Floats, top: int) -> Forecast:
        return Forecast(*(outcomes.ranked(weights, top) for outcomes in self._outcomes(node, top)))

    def ahead(self, node: int, weights: Floats, steps: int, top: int) -> list[Ranking]:
        by_chain = [chain.ahead(node, steps) for chain in self.chains]
        return [_table(list(step)).ranked(weights, top) for step in zip(*by_chain, strict=True)]

    def _work_out(self, node: int, top: int) -> tuple[_Outcomes, _Outcomes, _Outcomes]:
        sequences = self._states.sequences
        exits = np.array([chain.exits(node) for chain in self.chains])
        possible = np.flatnonzero(exits.max(axis=0) > NEGLIGIBLE)
        routes = sorted({route for chain in self.chains for route in chain.routes(node, top)})
        chances = np.array([self._probabilities[:, route].prod(axis=1) for route in routes]).reshape(-1, len(exits))
        return (
            _table([chain.next(node) for chain in self.chains]),
            _Outcomes([sequences[state][-1] for state in possible], exits[:, possible]),
            _Outcomes([self._gantries(node, route) for route in routes], chances.T),
        )

    def _gantries(self, node: int, route: tuple[int, ...]) -> tuple[int, ...]:
        gantries = self._states.rest(node)
        for way in route:
            if (target := self._states.ways[way][1]) != LEAVE:
                gantries += [target, *self._states.rest(target)]
        return tuple(gantries)


def _table(by_chain: list[dict[int, float]]) -> _Outcomes:
    columns: dict[int, list[float]] = defaultdict(lambda: [0.0] * len(by_chain))
    for chain, probabilities in enumerate(by_chain):
        for node, probability in probabilities.items():
            columns[node][chain] = probability
    return _Outcomes(list(columns), np.array(list(columns.values())).T)
