"""The decision process: candidates are its states, and the paths between them its actions.

Each step has one search for the cheapest paths, from all of a point's candidates at once, each handicapped by how
well the track so far leads to it. Lower bounds from landmarks steer it towards the next point (A*).
"""

from typing import NamedTuple

import numpy as np

from app.ragged import Array
from app.tracks.compiled import compiled, helper
from app.tracks.matching.candidates import JITTER_M, Candidates, Points
from app.tracks.matching.costs import BEYOND, LANDMARKS, TICKS, Costs
from app.tracks.matching.graph import Graph, Turns
from app.tracks.matching.library import Library
from app.tracks.matching.precedents import MOST_PATHS, Precedents
from app.tracks.matching.tuning import Tuning

START = -1  # the virtual state, from which each candidate of a first point is one action away
SEARCHED, STAYED = -1, -2  # a path that is no precedent: the cheapest, or a move along one edge


class Process(NamedTuple):
    """It starts afresh at each track, and wherever no path leads to a point."""

    first: Array  # by point, the actions that lead to it
    source: Array
    target: Array
    reward: Array
    routes: Array  # of the library that took the action's path
    path_first: Array  # by action
    path: Array  # the edges that each action enters
    reached: Array  # by state, the log of the likelihood of all the ways to it


class _Given(NamedTuple):
    turns: Turns
    length: Array
    start: Array
    history: Array  # the library's edges
    costs: Costs
    points: Points
    states: Candidates
    past: Precedents


class _Labels(NamedTuple):
    """By edge, the best known way to its start."""

    step: Array  # twice the point that it was found for, plus one once it is final
    cost: Array
    metres: Array
    previous: Array  # an edge, or minus one minus the candidate that the way starts from
    goal: Array  # the latest candidate on it
    heap: Array  # estimates in the high half, edges in the low
    bound: Array  # by landmark, the least distance to a target


class _Options(NamedTuple):
    """One step's paths, before the hopeless are dropped."""

    source: Array
    target: Array
    kind: Array  # a precedent's number, SEARCHED or STAYED
    cost: Array
    reward: Array


def build_process(
    graph: Graph, costs: Costs, library: Library, points: Points, states: Candidates, past: Precedents, tuning: Tuning
) -> Process:
    size, count, most = len(graph.length), len(points.track), 2 * len(states.edge) + past.first[-1]
    given = _Given(graph.turns, graph.length, graph.start, library.edge, costs, points, states, past)
    labels = _Labels(
        step=np.full(size, -1),
        cost=np.empty(size),
        metres=np.empty(size),
        previous=np.empty(size, np.int64),
        goal=np.full(size, -1),
        heap=np.empty(2 * len(costs.turn) + 2, np.int64),
        bound=np.empty(2 * LANDMARKS, np.int32),
    )
    room = 2 * tuning.candidates + MOST_PATHS
    options = _Options._make([*np.empty((3, room), np.int64), *np.empty((2, room))])
    out = Process(
        first=np.zeros(count + 1, np.int64),
        source=np.empty(most, np.int64),
        target=np.empty(most, np.int64),
        reward=np.empty(most),
        routes=np.empty(most, np.int64),
        path_first=np.zeros(most + 1, np.int64),
        path=np.empty(4 * most + 1, np.int32),
        reached=np.empty(len(states.edge)),
    )
    done = 0
    while (done := _link(given, tuning, labels, options, out, done)) < count:
        out = out._replace(path=np.tile(out.path, 2))
        labels.step[:] = -1
    end = out.first[-1]
    return Process._make([out.first, *(each[:end] for each in out[1:5]), out.path_first[: end + 1], *out[6:]])


@compiled
def _link(given: _Given, tuning: Tuning, labels: _Labels, options: _Options, out: Process, done: int) -> int:
    """Add the actions of each point from `done` on. Returns the point at which `out.path` was full, or the end."""
    track, x, y, time = given.points
    first, fit = given.states.first, given.states.fit
    for at in range(done, len(track)):
        count, top = 0, -np.inf
        if at and track[at] == track[at - 1]:
            seconds, direct = time[at] - time[at - 1], np.sqrt((x[at] - x[at - 1]) ** 2 + (y[at] - y[at - 1]) ** 2)
            scale = tuning.scale_m + tuning.scale_share * direct + tuning.scale_second * min(seconds, 600)
            lead = -np.inf
            for source in range(first[at - 1], first[at]):
                lead = max(lead, out.reached[source])
            count = _search(given, tuning, labels, options, out.reached, at, seconds, scale, lead)
            count = _rate(given, tuning, labels, options, out.reached, at, seconds, scale, lead, count)
            for option in range(count):
                top = max(top, out.reached[options.source[option]] + options.reward[option])
        if top == -np.inf:
            count, top = first[at + 1] - first[at], 0.0
            for option in range(count):
                options.source[option], options.target[option] = START, first[at] + option
                options.reward[option] = fit[first[at] + option] - fit[first[at]]
        if not _keep(given, labels, options, out, at, count, top, 2 * tuning.beam):
            return at
    return len(track)


@helper
def _search(
    given: _Given,
    tuning: Tuning,
    labels: _Labels,
    options: _Options,
    reached: Array,
    at: int,
    seconds: float,
    scale: float,
    lead: float,
) -> int:
    """Lists the cheapest way to each of the point's candidates that is within the beam, and returns their number."""
    first, edge_of, share, _, fit = given.states
    step, label, metres, previous, goal, heap, bound = labels
    turns, length, start, edge_cost, landmarks = (
        given.turns,
        given.length,
        given.start,
        given.costs.edge,
        given.costs.landmarks,
    )
    source, low, high, x, y = first[at - 1], first[at], first[at + 1], given.points.x[at], given.points.y[at]
    narrow = min(scale, tuning.beam_m / tuning.beam)  # the scale on which the search weighs its targets
    farthest = tuning.top_speed * seconds + tuning.reach_m
    beam, favourite = tuning.beam, given.past.first[at]
    if favourite < given.past.first[at + 1]:  # the best precedent is already so far ahead of any searched path
        beam -= min(max(given.past.reward[favourite], 0.0), beam - 0.5)
    bound[:] = 2 * BEYOND
    for target in range(low, high):
        edge = edge_of[target]
        goal[edge] = target
        rest = int(TICKS * (share[target] * edge_cost[edge] + (fit[low] - fit[target]) * narrow))
        for column in range(2 * LANDMARKS):
            bound[column] = min(bound[column], landmarks[edge, column] + rest)

    count, queued, waiting, limit = 0, 0, high - low, BEYOND / TICKS / 2
    while source < low or (queued and waiting):
        if source < low:  # the sources come first, as if they had been taken from the heap
            edge, behind, origin = edge_of[source], share[source], -1 - source
            cost, way = (lead - reached[source]) * scale, 0.0
            source += 1
        else:
            entry = _pop(heap, queued)
            queued -= 1
            edge = origin = entry & 0xFFFFFFFF
            if entry >> 32 > TICKS * limit:
                break
            if step[edge] != 2 * at:
                continue
            step[edge], behind, cost, way = 2 * at + 1, 0.0, label[edge], metres[edge]
        target = goal[edge]
        if low <= target < high and cost < np.inf:
            waiting -= origin >= 0
            ahead = share[target] - behind
            if -JITTER_M < ahead * length[edge] <= farthest - way:
                options.source[count], options.target[count] = source - 1, target
                options.kind[count] = SEARCHED if origin >= 0 else STAYED
                options.cost[count] = cost + max(ahead, -tuning.backward * ahead) * edge_cost[edge]
                limit = min(limit, options.cost[count] + (fit[low] - fit[target] + beam) * narrow)
                count += 1
        cost += (1 - behind) * edge_cost[edge]
        way += (1 - behind) * length[edge]
        spare = farthest + tuning.reach_m - way
        for turn in range(turns.first[edge], turns.first[edge + 1]):
            onto, further = turns.onto[turn], cost + given.costs.turn[turn]
            if step[onto] > 2 * at or (step[onto] == 2 * at and label[onto] <= further):
                continue
            if spare < 0 or (start[onto, 0] - x) ** 2 + (start[onto, 1] - y) ** 2 > spare * spare:
                continue
            least = np.int32(0)
            for column in range(2 * LANDMARKS):
                least = max(least, np.int32(bound[column] - landmarks[onto, column]))
            if further + least / TICKS <= limit:
                step[onto], label[onto], metres[onto], previous[onto] = 2 * at, further, way, origin
                _push(heap, queued, int(TICKS * further + least) << 32 | onto)
                queued += 1
    return count


@helper
def _rate(
    given: _Given,
    tuning: Tuning,
    labels: _Labels,
    options: _Options,
    reached: Array,
    at: int,
    seconds: float,
    scale: float,
    lead: float,
    count: int,
) -> int:
    """Gives the searched paths their rewards, and adds the precedents. Returns the number of both."""
    first, edge_of, share, _, fit = given.states
    costs, past, cheapest = given.costs, given.past, np.inf
    for option in range(count):
        source, target = options.source[option], options.target[option]
        edge = edge_of[target]
        usual = share[target] * costs.seconds[edge]
        if options.kind[option] == SEARCHED:
            while labels.previous[edge] >= 0:
                edge = labels.previous[edge]
                usual += costs.seconds[edge]
            options.source[option] = source = -1 - labels.previous[edge]
            usual += costs.seconds[edge_of[source]]
        usual = max(usual - share[source] * costs.seconds[edge_of[source]], 0.0)
        late = np.log((seconds + tuning.time_slack_s) / (usual + tuning.time_slack_s))
        loss = costs.timed * (tuning.dawdle * late if late > 0 else tuning.hurry * late * late)
        options.reward[option] = fit[target] - options.cost[option] / scale + lead - reached[source] - loss
        cheapest = min(cheapest, options.cost[option] + (fit[first[at]] - fit[target]) * scale)
    for precedent in range(past.first[at], past.first[at + 1]):
        source, target = past.source[precedent], past.target[precedent]
        cost = costs.passages[past.end[precedent]] + share[target] * costs.edge[edge_of[target]]
        cost -= costs.passages[past.begin[precedent]] + share[source] * costs.edge[edge_of[source]]
        loss = min(cost, cheapest) / scale + tuning.detour * np.log1p(max(cost - cheapest, 0.0) / scale)
        options.source[count], options.target[count], options.kind[count] = source, target, precedent
        options.reward[count] = past.reward[precedent] + fit[target] - loss
        count += 1
    return count


@helper
def _keep(
    given: _Given, labels: _Labels, options: _Options, out: Process, at: int, count: int, top: float, within: float
) -> bool:
    """Makes actions of the options that are `within` reach of the `top` one. False if their paths do not fit."""
    states, past, reached, action = given.states, given.past, out.reached, out.first[at]
    reached[states.first[at] : states.first[at + 1]] = 0
    for option in range(count):
        source, target, kind = options.source[option], options.target[option], options.kind[option]
        total = options.reward[option] + (0 if source == START else reached[source])
        if total < top - within:
            continue
        edge, entered, routes = states.edge[target], 1, 0
        if source != START and kind == SEARCHED:
            while labels.previous[edge] >= 0:
                edge, entered = labels.previous[edge], entered + 1
        elif source != START:
            entered, routes = (0, 0) if kind == STAYED else (past.end[kind] - past.begin[kind], past.routes[kind])
        edge, end = states.edge[target], out.path_first[action] + entered
        if end > len(out.path):
            return False
        for back in range(entered):
            out.path[end - 1 - back] = edge
            edge = given.history[past.end[kind] - back - 1] if routes else labels.previous[edge]
        out.source[action], out.target[action], out.reward[action] = source, target, options.reward[option]
        out.routes[action], out.path_first[action + 1] = routes, end
        reached[target] += np.exp(total - top)
        action += 1
    for target in range(states.first[at], states.first[at + 1]):
        reached[target] = top + np.log(reached[target])
    out.first[at + 1] = action
    return True


@helper
def _push(heap: Array, size: int, entry: int) -> None:
    while size and heap[(size - 1) >> 1] > entry:
        heap[size] = heap[(size - 1) >> 1]
        size = (size - 1) >> 1
    heap[size] = entry


@helper
def _pop(heap: Array, size: int) -> int:
    least, last, place = int(heap[0]), heap[size - 1], 0
    while 2 * place + 2 < size:
        child = 2 * place + 1
        child += heap[child + 1] < heap[child]
        if heap[child] >= last:
            break
        heap[place], place = heap[child], child
    heap[place] = last
    return least
