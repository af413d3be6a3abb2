"""The sparse chains over merged states, against plain dense arithmetic over single gantries."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.prediction.chain import Chain
from app.prediction.history import LEAVE
from app.prediction.states import merge_states
from tests.roads import ask, drive, predictor_for, shares, traffic


def random_chain(seed):
    """A road with runs, forks and rings. The last column is leaving."""
    random = np.random.default_rng(seed)
    size = int(random.integers(2, 12))
    possible = np.eye(size, size + 1, 1, bool) | (random.random((size, size + 1)) < 0.1)
    possible[:, -1] |= random.random(size) < 0.3
    weights = possible * random.uniform(0.2, 1, (size, size + 1))
    return weights / weights.sum(axis=1, keepdims=True)


def dense_exits(dense):
    return np.linalg.inv(np.eye(len(dense)) - dense[:, :-1]) * dense[:, -1]


@given(st.integers(0, 10_000))
def test_a_chain_over_merged_states_has_the_exits_of_the_dense_one(seed):
    dense = random_chain(seed)
    size = len(dense)
    steps = {(int(a), LEAVE if b == size else int(b)) for a, b in np.argwhere(dense)}
    states = merge_states(steps, set(range(size)), set())
    chain = Chain(states, np.array([dense[states.sequences[state][-1], to] for state, to in states.ways]))
    found = np.zeros((size, size))
    found[:, [run[-1] for run in states.sequences]] = chain.exits(np.array([states.place[at][0] for at in range(size)]))
    assert found == pytest.approx(dense_exits(dense), abs=1e-6)


@settings(max_examples=8)
@given(st.lists(st.integers(40, 120), min_size=5, max_size=5))
def test_the_answers_of_single_are_those_of_dense_matrices_of_the_counts(trips):
    paths = dict(zip(("A B C D", "A B E F G H B C", "A B E F", "E F G H B C D", "A B"), trips, strict=True))
    codes, dense = [*"ABCDEFGH", None], np.zeros((8, 9))
    for path, count in paths.items():
        nodes = list(map(codes.index, path.split()))
        np.add.at(dense, (nodes, [*nodes[1:], LEAVE]), count)
    dense /= dense.sum(axis=1, keepdims=True)
    square, predictor = np.vstack([dense, np.eye(1, 9, 8)]), predictor_for(traffic(paths))

    def vector(options, key):
        return pytest.approx([shares(options, key).get(code, 0) for code in codes], abs=1e-5)

    for node, code in enumerate(codes[:-1]):
        answer = ask(predictor, drive(code), "single", top=20, steps=3)
        assert dense[node] == vector(answer["next"], "gantry")
        assert np.append(dense_exits(dense)[node], 0) == vector(answer["exits"], "last_gantry")
        assert np.linalg.matrix_power(square, 3)[node] == vector(answer["ahead"][2]["gantries"], "gantry")
        for route in answer["routes"]:
            nodes = list(map(codes.index, route["gantries"]))
            assert route["probability"] == pytest.approx(dense[[node, *nodes], [*nodes, LEAVE]].prod(), abs=1e-5)


def test_a_ring_that_nobody_leaves_is_one_state_with_no_exit():
    states = merge_states({(0, 1), (1, 2), (2, 0)}, {0, 1, 2}, set())
    chain = Chain(states, np.ones(1))
    assert (states.sequences, chain.exits(np.array([0])).tolist(), chain.routes(1, 5)) == ([[0, 1, 2]], [[0]], [])
