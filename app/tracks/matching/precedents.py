"""Candidate paths from history: how the library's routes went from near one point of a track to near the next."""

from typing import NamedTuple

import numpy as np

from app.ragged import Array, offsets, owners, runs
from app.tracks.compiled import compiled
from app.tracks.matching.candidates import Candidates, Points
from app.tracks.matching.graph import Graph
from app.tracks.matching.library import Library
from app.tracks.matching.tuning import Tuning

MOST_PASSAGES = 300  # of one edge: the latest are used, so that a large library is no slower
MOST_PATHS = 24  # for one step
SLOTS = 4096  # of the table in which a step's equal paths meet


class Passages(NamedTuple):
    """The library by edge."""

    first: Array
    place: Array  # in the library
    route: Array
    entered: Array
    took: Array
    prefix: Array  # a sum of random numbers for the edges up to and with this one, whose differences name paths
    metres: Array  # from the library's start to this edge's
    ends: Array  # by route: x and y where it begins, and where it ends


class Precedents(NamedTuple):
    first: Array  # by the point that they lead to
    source: Array  # a candidate
    target: Array
    begin: Array  # the place in the library of the source's edge
    end: Array  # and of the target's
    routes: Array  # that took the path: its popularity
    reward: Array  # for that, with each route weighed by its likeness to the track


def index_library(graph: Graph, library: Library) -> Passages:
    order = library.edge.argsort(kind="stable")
    ends = offsets(np.bincount(library.edge, minlength=len(graph.length)))[1:]
    place = order[ends[library.edge[order]] - np.arange(len(order)) <= MOST_PASSAGES]
    names = np.random.default_rng(0).integers(2**62, size=len(graph.length))
    lengths = graph.length[library.edge]
    begins = graph.locate(library.edge[library.first[:-1]], library.ends[:, 0])
    finishes = graph.locate(library.edge[library.first[1:] - 1], library.ends[:, 1])
    return Passages(
        offsets(np.bincount(library.edge[place], minlength=len(graph.length))),
        place,
        owners(library.first)[place],
        library.entered[place],
        (library.left - library.entered)[place],
        names[library.edge].cumsum()[place],
        (lengths.cumsum() - lengths)[place],
        np.column_stack([*begins, *finishes]),
    )


def find_precedents(graph: Graph, passages: Passages, points: Points, states: Candidates, tuning: Tuning) -> Precedents:
    size = len(points.track) * MOST_PATHS if len(passages.place) else 0
    found = Precedents._make(
        [np.zeros(len(points.track) + 1, np.int64), *np.empty((5, size), np.int64), np.empty(size)]
    )
    if size:
        bounds = runs(points.track)
        _follow(passages, graph.length, points, bounds, states, tuning, found)
    return found


@compiled
def _follow(
    passages: Passages,
    length: Array,
    points: Points,
    bounds: Array,
    states: Candidates,
    tuning: Tuning,
    out: Precedents,
) -> None:
    first, place, route, entered, took, prefix, metres, ends = passages
    routes, room = len(ends), tuning.candidates * MOST_PASSAGES
    likeness, of_track, at_point = np.empty(routes), np.empty(routes, np.int64), np.empty(routes, np.int64)
    of_track[:] = at_point[:] = -1
    # The visits of routes to this point and the one before, in alternate halves, and chained by route.
    latest, latest_at = np.empty(2 * routes, np.int64), np.empty(2 * routes, np.int64)
    visit, state, earlier = np.empty(2 * room, np.int64), np.empty(2 * room, np.int64), np.empty(2 * room, np.int64)
    when = np.empty(2 * room)
    slot_at, slot_name, slot_path = np.empty(SLOTS, np.int64), np.empty(SLOTS, np.int64), np.empty(SLOTS, np.int64)
    paths, weights = np.empty((SLOTS // 2, 3), np.int64), np.empty(SLOTS // 2)
    latest_at[:] = -2
    slot_at[:] = -1
    total = 0
    for track in range(len(bounds) - 1):
        begin, last = bounds[track], bounds[track + 1] - 1
        for at in range(begin, last + 1):
            for candidate in range(states.first[at], states.first[at + 1]):
                edge, gain = states.edge[candidate], np.exp((states.fit[candidate] - states.fit[states.first[at]]) / 4)
                for passage in range(first[edge], first[edge + 1]):
                    r = route[passage]
                    if of_track[r] != track:
                        start = (ends[r, 0] - points.x[begin]) ** 2 + (ends[r, 1] - points.y[begin]) ** 2
                        finish = (ends[r, 2] - points.x[last]) ** 2 + (ends[r, 3] - points.y[last]) ** 2
                        same = 1 / (1 + start / tuning.ends_m**2) + 1 / (1 + finish / tuning.ends_m**2)
                        of_track[r], likeness[r] = track, tuning.same_ends * same
                    if at_point[r] != at:
                        at_point[r] = at
                        likeness[r] += tuning.likeness * gain

        for at in range(begin, last + 1):
            half, visits, count, top = at & 1, 0, 0, -np.inf
            seconds = points.seconds[at] - points.seconds[at - 1]
            for candidate in range(states.first[at], states.first[at + 1]):
                edge = states.edge[candidate]
                for passage in range(first[edge], first[edge + 1]):
                    r, new = route[passage], half * room + visits
                    other = known = latest[2 * r + half] if latest_at[2 * r + half] == at else -1
                    while other >= 0 and abs(place[visit[other]] - place[passage]) > 3:
                        other = earlier[other]
                    if other < 0:  # else a nearer candidate stands for this visit
                        visit[new], state[new], earlier[new] = passage, candidate, known
                        when[new] = entered[passage] + states.share[candidate] * took[passage]
                        latest[2 * r + half], latest_at[2 * r + half] = new, at
                        visits += 1
                        if latest_at[2 * r + 1 - half] == at - 1:
                            top = max(top, likeness[r])
            for new in range(half * room, half * room + visits * (at > begin)):
                b, r = visit[new], route[visit[new]]
                old = latest[2 * r + 1 - half] if latest_at[2 * r + 1 - half] == at - 1 else -1
                while old >= 0:
                    a, source, target = visit[old], state[old], state[new]
                    way = metres[b] + states.share[target] * length[states.edge[target]]
                    way -= metres[a] + states.share[source] * length[states.edge[source]]
                    if place[a] < place[b] and way <= tuning.top_speed * seconds + tuning.reach_m:
                        name = prefix[b] - prefix[a] + source
                        slot = name & (SLOTS - 1)
                        while slot_at[slot] == at and slot_name[slot] != name:
                            slot = (slot + 1) & (SLOTS - 1)
                        if slot_at[slot] != at and count < len(weights):
                            slot_at[slot], slot_name[slot], slot_path[slot] = at, name, count
                            paths[count, 0], paths[count, 1], paths[count, 2], weights[count] = old, new, 0, 0
                            count += 1
                        if slot_at[slot] == at:
                            usual = when[new] - when[old]
                            late = (seconds - usual) / (tuning.time_spread * min(seconds, usual) + tuning.time_slack_s)
                            paths[slot_path[slot], 2] += 1
                            weights[slot_path[slot]] += np.exp(max(likeness[r] - top, -20)) / (1 + late * late) ** 2
                    old = earlier[old]
            whole, power = 0.0, tuning.share_power * seconds / (seconds + tuning.share_s)
            for path in range(count):
                whole += weights[path]
            for _ in range(min(count, MOST_PATHS)):
                best = 0
                for path in range(count):
                    if weights[path] > weights[best]:
                        best = path
                old, new = paths[best, 0], paths[best, 1]
                out.source[total], out.target[total] = state[old], state[new]
                out.begin[total], out.end[total] = place[visit[old]], place[visit[new]]
                reward = (
                    tuning.precedent + tuning.precedent_power * np.log(whole) + power * np.log(weights[best] / whole)
                )
                out.routes[total], out.reward[total], weights[best] = paths[best, 2], reward, -1
                total += 1
            out.first[at + 1] = total
