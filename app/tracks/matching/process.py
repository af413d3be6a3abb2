"""The decision process: candidates are its states, and the paths between them its actions.

Each step has one search for the cheapest paths, from all of a point's candidates at once, each handicapped by how
well the track so far leads to it. Lower bounds from landmarks steer it towards the next point (A*).
"""

from typing import NamedTuple

import numpy as np

from app.tracks.matching.candidates import Candidates, Points
from app.tracks.matching.compiled import compiled, inlined
from app.tracks.matching.costs import BEYOND, LANDMARKS, TICKS, Costs
from app.tracks.matching.graph import Graph, Turns
from app.tracks.matching.library import Library
from app.tracks.matching.precedents import MOST_PATHS, Precedents
from app.tracks.matching.tuning import Tuning
from app.tracks.ragged import Array

START = -1  # the virtual state, from which each candidate of a first point is one action away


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


class _Labels(NamedTuple):
    """By edge, the best known way to its start; valid where `step` is the present one."""

    step: Array
    cost: Array
    metres: Array
    previous: Array  # an edge, or minus one minus the candidate that the way starts from
    goal: Array  # the last candidate on it
    heap: Array  # estimates in the high half, edges in the low
    bound: Array


def build_process(
    graph: Graph, costs: Costs, library: Library, points: Points, states: Candidates, past: Precedents, tuning: Tuning
) -> Process:
    size, count, most = len(graph.length), len(points.track), 2 * len(states.edge) + past.first[-1]
    labels = _Labels(
        step=np.full(size, -1),
        cost=np.empty(size),
        metres=np.empty(size),
        previous=np.empty(size, np.int64),
        goal=np.full(size, -1),
        heap=np.empty(len(costs.turn) * 2 + 2, np.int64),
        bound=np.empty(2 * LANDMARKS, np.int32),
    )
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
    done, roads = 0, (graph.turns, graph.length, graph.start)
    while (done := _link(*roads, costs, library.edge, points, states, past, tuning, labels, out, done)) < count:
        out = out._replace(path=np.tile(out.path, 2))
        labels.step[:] = -1
    end = out.first[-1]
    return Process._make([out.first, *(each[:end] for each in out[1:5]), out.path_first[: end + 1], *out[6:]])


@compiled
def _link(
    turns: Turns,
    length: Array,
    start: Array,
    costs: Costs,
    history: Array,
    points: Points,
    states: Candidates,
    past: Precedents,
    tuning: Tuning,
    labels: _Labels,
    out: Process,
    done: int,
) -> int:
    """Add the actions of each point from `done` on. Returns the point at which `out.path` was full, or the end."""
    edge_of, share, fit, reached = states.edge, states.share, states.fit, out.reached
    step, label, metres, previous, goal, heap, bound = labels
    landmarks, edge_cost, turn_cost = costs.landmarks, costs.edge, costs.turn
    room = 2 * tuning.candidates + MOST_PATHS
    options, rewards = np.empty((room, 3), np.int64), np.empty(room)  # source, target, and a precedent or a kind
    searched, stayed = -1, -2
    for at in range(done, len(points.track)):
        low, high, count, top = states.first[at], states.first[at + 1], 0, -np.inf
        if at and points.track[at] == points.track[at - 1]:
            before, x, y = states.first[at - 1], points.x[at], points.y[at]
            seconds = points.seconds[at] - points.seconds[at - 1]
            direct = np.sqrt((x - points.x[at - 1]) ** 2 + (y - points.y[at - 1]) ** 2)
            scale = tuning.scale_m + tuning.scale_share * direct + tuning.scale_second * min(seconds, 600)
            narrow = min(scale, tuning.beam_m / tuning.beam)  # the scale on which the search weighs its targets
            farthest = tuning.top_speed * seconds + tuning.reach_m
            best, cheapest, lead, queued, waiting = np.inf, np.inf, -np.inf, 0, high - low
            for source in range(before, low):
                lead = max(lead, reached[source])
            bound[:] = 2 * BEYOND
            for target in range(low, high):
                edge = edge_of[target]
                goal[edge] = target
                rest = int(TICKS * (share[target] * edge_cost[edge] + (fit[low] - fit[target]) * narrow))
                for column in range(2 * LANDMARKS):
                    bound[column] = min(bound[column], landmarks[edge, column] + rest)

            # The sources come first, as if they had been taken from the heap.
            source = before
            while source < low or (queued and waiting):
                if source < low:
                    edge, behind, origin = edge_of[source], share[source], -1 - source
                    cost, way = (lead - reached[source]) * scale, 0.0
                    source += 1
                    if cost == np.inf:
                        continue
                    target = goal[edge]
                    if low <= target < high and abs(share[target] - behind) * length[edge] <= farthest:
                        moved = (share[target] - behind) * edge_cost[edge]
                        moved = max(moved, -tuning.backward * moved)
                        if (behind - share[target]) * length[edge] < tuning.reach_m / 3:
                            options[count, 0], options[count, 1], options[count, 2] = source - 1, target, stayed
                            rewards[count], count = moved, count + 1
                            best = min(best, cost + moved + (fit[low] - fit[target]) * narrow)
                else:
                    entry = _pop(heap, queued)
                    queued -= 1
                    edge = origin = entry & 0xFFFFFFFF
                    if entry >> 32 > TICKS * (best + tuning.beam * narrow):
                        break
                    if step[edge] != 2 * at:
                        continue
                    step[edge], behind, cost, way, target = 2 * at + 1, 0.0, label[edge], metres[edge], goal[edge]
                    if low <= target < high:
                        waiting -= 1
                        if way + share[target] * length[edge] <= farthest:
                            options[count, 1], options[count, 2] = target, searched
                            rewards[count] = cost + share[target] * edge_cost[edge]
                            best = min(best, rewards[count] + (fit[low] - fit[target]) * narrow)
                            count += 1
                cost += (1 - behind) * edge_cost[edge]
                way += (1 - behind) * length[edge]
                for turn in range(turns.first[edge], turns.first[edge + 1]):
                    onto, further = turns.onto[turn], cost + turn_cost[turn]
                    if step[onto] > 2 * at or (step[onto] == 2 * at and label[onto] <= further):
                        continue
                    spare = farthest + states.offset[high - 1] - way
                    if spare < 0 or (start[onto, 0] - x) ** 2 + (start[onto, 1] - y) ** 2 > spare * spare:
                        continue
                    least = np.int32(0)
                    for column in range(2 * LANDMARKS):
                        least = max(least, np.int32(bound[column] - landmarks[onto, column]))
                    estimate = TICKS * further + least
                    if estimate <= min(TICKS * (best + tuning.beam * narrow), BEYOND / 2):
                        step[onto], label[onto], metres[onto], previous[onto] = 2 * at, further, way, origin
                        _push(heap, queued, int(estimate) << 32 | onto)
                        queued += 1

            for option in range(count):
                target = options[option, 1]
                edge = edge_of[target]
                usual = share[target] * costs.seconds[edge]
                if options[option, 2] == searched:
                    while previous[edge] >= 0:
                        edge = previous[edge]
                        usual += costs.seconds[edge]
                    options[option, 0] = source = -1 - previous[edge]
                    usual += costs.seconds[edge_of[source]]
                    rewards[option] -= (lead - reached[source]) * scale
                source = options[option, 0]
                usual = max(usual - share[source] * costs.seconds[edge_of[source]], 0.0)
                cheapest = min(cheapest, rewards[option] + (lead - reached[source] + fit[low] - fit[target]) * scale)
                late = np.log((seconds + tuning.time_slack_s) / (usual + tuning.time_slack_s))
                loss = costs.timed * (tuning.dawdle * late if late > 0 else tuning.hurry * late * late)
                rewards[option] = fit[target] - rewards[option] / scale - loss
            for precedent in range(past.first[at], past.first[at + 1]):
                source, target = past.source[precedent], past.target[precedent]
                cost = costs.passages[past.end[precedent]] + share[target] * edge_cost[edge_of[target]]
                cost -= costs.passages[past.begin[precedent]] + share[source] * edge_cost[edge_of[source]]
                plain = min(cost, cheapest)
                reward = past.reward[precedent]
                rewards[count] = reward + fit[target] - plain / scale - tuning.detour * np.log1p((cost - plain) / scale)
                options[count, 0], options[count, 1], options[count, 2] = source, target, precedent
                count += 1
            for option in range(count):
                top = max(top, reached[options[option, 0]] + rewards[option])
        if top == -np.inf:
            count, top = high - low, fit[low]
            for option in range(count):
                options[option, 0], options[option, 1], rewards[option] = START, low + option, fit[low + option]

        action = out.first[at]
        reached[low:high] = 0
        for option in range(count):
            source, target, kind = options[option, 0], options[option, 1], options[option, 2]
            total = rewards[option] + (0 if source == START else reached[source])
            if total < top - 2 * tuning.beam:
                continue
            edge, entered, routes = edge_of[target], 1, 0
            if source != START and kind == searched:
                while previous[edge] >= 0:
                    edge, entered = previous[edge], entered + 1
            elif source != START:
                entered, routes = (0, 0) if kind == stayed else (past.end[kind] - past.begin[kind], past.routes[kind])
            edge, end = edge_of[target], out.path_first[action] + entered
            if end > len(out.path):
                return at
            for back in range(entered):
                out.path[end - 1 - back] = edge
                edge = history[past.end[kind] - back - 1] if routes else previous[edge]
            out.source[action], out.target[action], out.reward[action] = source, target, rewards[option]
            out.routes[action], out.path_first[action + 1] = routes, end
            reached[target] += np.exp(total - top)
            action += 1
        for target in range(low, high):
            reached[target] = top + np.log(reached[target])
        out.first[at + 1] = action
    return len(points.track)


@inlined
def _push(heap: Array, size: int, entry: int) -> None:
    while size and heap[(size - 1) >> 1] > entry:
        heap[size] = heap[(size - 1) >> 1]
        size = (size - 1) >> 1
    heap[size] = entry


@inlined
def _pop(heap: Array, size: int) -> int:
    least, last, place = heap[0], heap[size - 1], 0
    while 2 * place + 2 < size:
        child = 2 * place + 1
        child += heap[child + 1] < heap[child]
        if heap[child] >= last:
            break
        heap[place], place = heap[child], child
    heap[place] = last
    return least  # type: ignore[no-any-return]
