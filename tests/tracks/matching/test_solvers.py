import numpy as np
import polars as pl
import pytest

from app.ragged import offsets
from app.service.matching.history import learn_routes
from app.tracks.matching.matcher import SOLVERS, Matcher
from app.tracks.matching.process import START, Process
from tests.tracks.matching.town import drive, habit, matches, wander


def random_process(rng, points, width=3):
    """With parallel actions and dead ends. The first state of each point is always reachable."""
    steps = [[(START, state) for state in range(width)]]
    for at in range(1, points):
        pairs = [(0, 0), *rng.integers(width, size=(5, 2))]
        steps.append([((at - 1) * width + a, at * width + b) for a, b in pairs])
    source, target = np.concatenate(steps).T.copy()
    first, unused = offsets(np.array(list(map(len, steps)))), np.zeros(0, np.int64)
    reward = rng.normal(size=len(source))
    return Process(first, source, target, reward, unused, unused, unused.astype(np.int32), np.zeros(points * width))


def every_policy(process, at=0, state=START):
    if at == len(process.first) - 1:
        yield []
        return
    for action in range(process.first[at], process.first[at + 1]):
        if process.source[action] == state:
            yield from ([action, *rest] for rest in every_policy(process, at + 1, process.target[action]))


@pytest.mark.parametrize("solver", SOLVERS.values())
def test_each_solver_finds_what_trying_every_policy_finds(solver):
    for seed in range(50):
        process = random_process(np.random.default_rng(seed), 1 + seed % 7)
        best = max(every_policy(process), key=lambda actions: process.reward[actions].sum())
        assert solver(process, process.reward).tolist() == best


@pytest.mark.parametrize("reward", ["best", "paper"])
def test_q_learning_and_dynamic_programming_agree_on_tracks(town, reward):
    ways = [wander(np.random.default_rng(seed), 30) for seed in range(15)]
    matcher = Matcher(town, learn_routes(town, pl.concat(habit(way, 2) for way in ways[:8])).library, reward)
    tracks = [drive(str(at), way, 130, noise=12, seed=at) for at, way in enumerate(ways)]
    assert matches(matcher, *tracks, solver="q-learning") == matches(matcher, *tracks, solver="dp")
