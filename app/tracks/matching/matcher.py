"""Matches points to roads. Setting up is done once for a map and a library; matching then changes nothing."""

from typing import Literal, NamedTuple

import numpy as np

from app.ragged import Array, offsets, ranges
from app.tracks.matching import rewards, solvers
from app.tracks.matching.candidates import Candidates, Points, find_candidates
from app.tracks.matching.costs import learn_costs
from app.tracks.matching.graph import Graph
from app.tracks.matching.library import Library
from app.tracks.matching.precedents import find_precedents, index_library
from app.tracks.matching.process import START, build_process
from app.tracks.matching.routes import Routes, Steps
from app.tracks.matching.tuning import Tuning

Reward = Literal["best", "paper"]
Solver = Literal["dp", "q-learning"]
SOLVERS = {"dp": solvers.dynamic_programming, "q-learning": solvers.q_learning}
# The paper's search is for the shortest path, and its reward may favour any candidate.
PAPER = Tuning(turn_m=0, u_turn_m=0, junction_m=0, popular=0, unused=0, pace=0, rare_turn_m=0, beam=30, beam_m=2000)


class Matched(NamedTuple):
    routes: Routes
    off_map: Array  # the track of each point with no road near it
    stranded: Array  # and of each that no road joins to its neighbours


class Matcher:
    def __init__(
        self, graph: Graph, library: Library | None = None, reward: Reward = "best", tuning: Tuning | None = None
    ) -> None:
        self.graph, self.library, self.reward = graph, library or Library.empty(), reward
        self._tuning = (tuning or (PAPER if reward == "paper" else Tuning())).uniform()
        self._costs = learn_costs(graph, self.library, self._tuning)
        self._passages = index_library(graph, self.library)

    def match(self, points: Points, solver: Solver = "dp") -> Matched:
        used, off_map, states = find_candidates(self.graph, points, self._tuning)
        steps, track = self._decide(points, used, states, solver), points.track[used]
        if (alone := _alone(track, steps.begins)).any():
            spoilt = np.isin(track, track[alone])
            again = spoilt & ~alone
            steps = steps.take(~spoilt).joined(self._decide(points, used[again], states.of_points(again), solver))
        return Matched(steps.routes(self.graph.length, points), points.track[off_map], track[alone])

    def _decide(self, points: Points, used: Array, states: Candidates, solver: Solver) -> Steps:
        graph, tuning, kept = self.graph, self._tuning, points.take(used)
        past = find_precedents(graph, self._passages, kept, states, tuning)
        process = build_process(graph, self._costs, self.library, kept, states, past, tuning)
        overlap = rewards.expected_overlap(process, states, graph.length)
        if self.reward == "paper":
            reward = rewards.paper_reward(process, states, overlap)
        else:
            reward = rewards.overlap_reward(process, overlap, tuning.threshold)
        chosen = SOLVERS[solver](process, reward)
        state, entered = process.target[chosen], np.diff(process.path_first)[chosen]
        edge = process.path[ranges(process.path_first[chosen], entered)]
        forks = np.diff(offsets(graph.forks[edge])[offsets(entered)])
        metres = states.share[state] * graph.length[states.edge[state]]
        sure = rewards.confidence(process, overlap, chosen, forks, states.offset[state])
        return Steps(used, process.source[chosen] == START, metres, sure, entered, edge)


def _alone(track: Array, begins: Array) -> Array:
    """Points that make a route by themselves, in a track that has a real one."""
    single = begins & np.append(begins[1:], True)
    alone: Array = single & np.isin(track, track[~single]) if single.any() else single
    return alone
