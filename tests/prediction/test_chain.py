"""The sparse chains over merged states, against plain dense arithmetic over single gantries."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.prediction.history import LEAVE
from app.prediction.markov import Mixture
from app.prediction.states import merge_states


def random_chains(seed):
    """Two chains on one road with runs, forks and rings. The last column is leaving."""
    random = np.random.default_rng(seed)
    size = int(random.integers(2, 12))
    possible = np.eye(size, size + 1, 1, bool) | (random.random((size, size + 1)) < 0.1)
    possible[:, -1] |= random.random(size) < 0.3
    weights = possible * random.uniform(0.2, 1, (2, size, size + 1))
    return weights / weights.sum(axis=2, keepdims=True)


@given(st.integers(0, 10_000), st.floats(0, 1))
def test_a_mixture_agrees_with_dense_matrices(seed, weight):
    dense, weights = random_chains(seed), np.array([weight, 1 - weight])
    size = dense.shape[1]
    steps = {(int(a), LEAVE if b == size else int(b)) for a, b in np.argwhere(dense[0])}
    states = merge_states(steps, set(range(size)), set())
    mixture = Mixture(states, np.array([dense[:, states.sequences[state][-1], to] for state, to in states.ways]).T)

    def vector(ranking):
        values = np.zeros(size + 1)
        values[[node for node, _ in ranking]] = [probability for _, probability in ranking]
        return pytest.approx(values, abs=2e-6)

    square = np.concatenate([dense, np.tile(np.eye(1, size + 1, size), (2, 1, 1))], axis=1)
    ends = np.linalg.inv(np.eye(size) - dense[:, :, :-1]) * dense[:, None, :, -1]
    for node in range(size):
        forecast = mixture.forecast(node, weights, 20)
        assert weights @ dense[:, node] == vector(forecast.next)
        assert np.append(weights @ ends[:, node], 0) == vector(forecast.exits)
        assert weights @ np.linalg.matrix_power(square, 3)[:, node] == vector(mixture.ahead(node, weights, 3, 20)[2])
        for route, probability in forecast.routes:
            chances = dense[:, [node, *route], [*route, LEAVE]].prod(axis=1)
            assert probability == pytest.approx(weights @ chances, abs=1e-6)


def test_a_ring_that_nobody_leaves_is_one_state_with_no_exit():
    states = merge_states({(0, 1), (1, 2), (2, 0)}, {0, 1, 2}, set())
    forecast = Mixture(states, np.ones((1, 1))).forecast(1, np.ones(1), 5)
    assert (states.sequences, forecast) == ([[0, 1, 2]], ([(2, 1)], [], []))
