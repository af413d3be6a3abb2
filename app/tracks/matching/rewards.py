"""What the solvers maximise, and how far the result can be trusted."""

from typing import NamedTuple

import numpy as np

from app.ragged import Array, owners
from app.tracks.compiled import compiled
from app.tracks.matching.candidates import Candidates
from app.tracks.matching.process import START, Process

POPULARITY, OFFSET = 0.6, 0.4  # the paper's weights
OFFSET_M, OFFSET_POWER = 250.0, 1.4
FORKS_TO_HALVE, OFFSET_TO_HALVE_M = 60, 100  # of confidence
NEGLIGIBLE = 0.002  # of an action's probability


class Overlap(NamedTuple):
    """By action, in metres."""

    entered: Array  # the length of the edges that it enters
    right: Array  # how much of that the vehicle is expected to have driven
    chance: Array  # that the vehicle took it


def paper_reward(process: Process, states: Candidates, overlap: Overlap) -> Array:
    """A path's share of the step's historical routes, and its end's nearness. The shorter of equals wins."""
    step = owners(process.first)
    popularity = process.routes / np.bincount(step, process.routes).clip(min=1)[step]
    nearness = (1 - states.offset[process.target] / OFFSET_M).clip(min=0) ** OFFSET_POWER
    reward: Array = POPULARITY * popularity + OFFSET * nearness - 1e-7 * overlap.entered
    return reward


def overlap_reward(process: Process, overlap: Overlap, threshold: float) -> Array:
    """The metres that are expected to be right, less a price for each metre claimed."""
    reward: Array = overlap.right - threshold * overlap.entered + np.log(overlap.chance.clip(min=1e-30))
    return reward


def confidence(process: Process, overlap: Overlap, chosen: Array, forks: Array, offset: Array) -> Array:
    """The share of each chosen path that is expected to be right.

    The process holds few of the paths that no route of the library took, and the more forks, the more it lacks.
    A point far from its road suggests one that the map lacks.
    """
    seen = np.add.reduceat(overlap.chance * process.routes, process.first[:-1])
    sure: Array = (overlap.right[chosen] + 1e-6) / (overlap.entered[chosen] + 1e-6)
    doubt = forks / (forks + FORKS_TO_HALVE) / np.sqrt(1 + seen)
    sure *= (1 - doubt) / (1 + (offset / OFFSET_TO_HALVE_M) ** 2)
    return sure


def expected_overlap(process: Process, states: Candidates, length: Array) -> Overlap:
    overlap = Overlap(*(np.zeros(len(process.source)) for _ in range(3)))
    _weigh(
        process, states, length, np.zeros(len(states.edge)), np.zeros(len(length)), np.full(len(length), -1), overlap
    )
    return overlap


@compiled
def _weigh(
    process: Process, states: Candidates, length: Array, held: Array, driven: Array, seen: Array, out: Overlap
) -> None:
    """Backwards: a state's probability is shared among the actions that lead to it, and theirs among their edges."""
    first, source, target, reward, _, path_first, path, reached = process
    for at in range(len(first) - 2, -1, -1):
        low, high = states.first[at], states.first[at + 1]
        if at == len(first) - 2 or source[first[at + 1]] == START:
            top, total = -np.inf, 0.0
            for state in range(low, high):
                top = max(top, reached[state])
            for state in range(low, high):
                held[state] = np.exp(reached[state] - top)
                total += held[state]
            for state in range(low, high):
                held[state] /= total
        for action in range(first[at], first[at + 1]):
            a, b = source[action], target[action]
            chance = out.chance[action] = held[b] * np.exp(reward[action] - reached[b] + (reached[a] if a >= 0 else 0))
            if a != START:
                held[a] += chance
                driven[states.edge[a]] += chance
            if chance > NEGLIGIBLE:
                for place in range(path_first[action], path_first[action + 1]):
                    driven[path[place]] += chance
        for action in range(first[at], first[at + 1]):
            entered = right = 0.0
            if source[action] != START:
                seen[states.edge[source[action]]] = action
            for place in range(path_first[action], path_first[action + 1]):
                edge = path[place]
                entered += length[edge]
                right += length[edge] * min(max(driven[edge] - (seen[edge] == action), 0.0), 1.0)
                seen[edge] = action
            out.entered[action], out.right[action] = entered, right
        for action in range(first[at], first[at + 1]):
            if source[action] != START:
                driven[states.edge[source[action]]] = 0
        for place in range(path_first[first[at]], path_first[first[at + 1]]):
            driven[path[place]] = 0
