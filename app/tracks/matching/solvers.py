"""Two ways to the actions with the greatest total reward, one for each point. There is no discount."""

import numpy as np

from app.errors import TooLarge
from app.ragged import Array, offsets, owners
from app.tracks.compiled import compiled
from app.tracks.matching.process import START, Process

MOST_LEARNT_POINTS = 20_000  # Q-learning's time grows with the square of a track's length


def dynamic_programming(process: Process, reward: Array) -> Array:
    states, chosen = len(process.reached), np.empty(len(process.first) - 1, np.int64)
    _sweep(process, reward, np.full(states, -np.inf), np.empty(states, np.int64), chosen)
    return chosen


@compiled
def _sweep(process: Process, reward: Array, value: Array, way: Array, chosen: Array) -> None:
    first, source, target = process.first, process.source, process.target
    for action in range(len(source)):
        total = reward[action] + (0 if source[action] == START else value[source[action]])
        if total > value[target[action]]:
            value[target[action]], way[target[action]] = total, action
    state = START
    for at in range(len(chosen) - 1, -1, -1):
        if state == START:
            state = target[first[at]]
            for action in range(first[at], first[at + 1]):
                if value[target[action]] > value[state]:
                    state = target[action]
        chosen[at] = way[state]
        state = source[chosen[at]]


def q_learning(process: Process, reward: Array) -> Array:
    """One-step Q-learning from the virtual start state, which learns a reward only by taking its action.

    Values start too high, so the greedy agent explores whatever might still be better. Outcomes are certain, so the
    learning rate is one, and an episode that changes no value has followed the best policy.
    """
    first, source, states = process.first, process.source, len(process.reached)
    step = owners(first)
    begins = np.flatnonzero(source[first[:-1]] == START)
    if np.diff(begins, append=len(first) - 1).max(initial=0) > MOST_LEARNT_POINTS:
        raise TooLarge(f"q-learning is over its limit of {MOST_LEARNT_POINTS:,} points in a track: use dp")
    origin = np.where(source == START, states + begins.searchsorted(step), source)
    choices = offsets(np.bincount(origin, minlength=states + len(begins))), origin.argsort(kind="stable")
    regret = reward - np.maximum.reduceat(reward, first[:-1])[step]  # never positive, so that zero is too high
    chosen = np.empty(len(first) - 1, np.int64)
    _learn(*choices, process.target, regret, np.append(begins, len(chosen)), states, np.zeros(len(source)), chosen)
    return chosen


@compiled
def _learn(
    first: Array, actions: Array, target: Array, reward: Array, bounds: Array, states: int, q: Array, chosen: Array
) -> None:
    for part in range(len(bounds) - 1):
        learning = True
        while learning:
            state, at, learning = states + part, bounds[part], False
            while at < bounds[part + 1] and first[state] < first[state + 1]:
                best = actions[first[state]]
                for action in actions[first[state] : first[state + 1]]:
                    if q[action] > q[best]:
                        best = action
                chosen[at], state, at = best, target[best], at + 1
            for step in range(at - 1, bounds[part] - 1, -1):
                taken, state = chosen[step], target[chosen[step]]
                onward = 0.0 if step + 1 == bounds[part + 1] else -np.inf
                for action in actions[first[state] : first[state + 1]]:
                    onward = max(onward, q[action])
                learning |= q[taken] != reward[taken] + onward
                q[taken] = reward[taken] + onward
