"""What edges and turns cost a driver: from the map's shape, and from the library where there is one."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from app.ragged import Array, owners
from app.tracks.matching.graph import Graph
from app.tracks.matching.library import Library
from app.tracks.matching.tuning import Tuning

LANDMARKS = 8
BEYOND = 10**9  # the distance to what cannot be reached
TICKS = 16  # the landmarks' distances are whole numbers, this many to a metre
USUAL_KMH = 50.0


class Costs(NamedTuple):
    edge: Array
    turn: Array
    seconds: Array  # that an edge usually takes
    timed: float  # how far the library's seconds can be trusted, from 0 to 1
    landmarks: Array  # by edge, the cost from each landmark and minus that to each: differences bound any path's cost
    passages: Array  # the cost from the library's start to each passage of an edge


def learn_costs(graph: Graph, library: Library, tuning: Tuning) -> Costs:
    turns, size, route = graph.turns, len(graph.length), owners(library.first)
    goes_on = np.flatnonzero(route[:-1] == route[1:])
    taken = graph.turns_between(library.edge[goes_on], library.edge[goes_on + 1])
    pace, usual = _paces(graph, library, goes_on[1:][np.diff(goes_on) == 1], tuning)

    used = np.bincount(library.edge, minlength=size)
    appeal = (1 + used) ** -tuning.popular * (1 + tuning.unused * (used == 0)) * (pace / usual) ** tuning.pace
    if library.routes:
        appeal /= np.average(appeal, weights=used * graph.length + 1e-9)
    edge = graph.length * appeal + 0.01

    turn = tuning.turn_m * (turns.angle / (np.pi / 2)) ** tuning.turn_power + tuning.junction_m
    turn = np.where(turns.back, tuning.u_turn_m, turn * graph.forks[turns.origin])
    counts = np.bincount(taken, minlength=len(turn)) + tuning.turn_prior
    commonest = np.zeros(size)
    np.maximum.at(commonest, turns.origin, counts)
    turn += tuning.rare_turn_m * np.log(commonest[turns.origin] / counts)

    passed = edge[library.edge]
    passed[goes_on] += turn[taken]
    moves = csr_array((edge[turns.origin] + turn, turns.onto, turns.first), (size, size))
    timed = library.routes / (library.routes + 20)
    return Costs(edge, turn, pace * graph.length, timed, _landmarks(moves), np.append(0, passed.cumsum()))


def _paces(graph: Graph, library: Library, whole: Array, tuning: Tuning) -> tuple[Array, float]:
    """Seconds a metre on each edge and overall, from the passages of whole edges and the map's speeds."""
    edge, size = library.edge[whole], len(graph.length)
    metres = graph.length[edge]
    seconds = np.minimum((library.left - library.entered)[whole], 60 + metres)  # a long stop is no property of the road
    declared = 3.6 / np.nan_to_num(graph.roads.speed_kmh, nan=USUAL_KMH)
    prior = declared * (seconds.sum() + 1) / ((declared[edge] * metres).sum() + 1)
    spent = np.bincount(edge, seconds, size) + prior * tuning.pace_prior_m
    pace = spent / (np.bincount(edge, metres, size) + tuning.pace_prior_m)
    return pace, float(np.average(pace, weights=graph.length))


def _landmarks(moves: csr_array) -> Array:
    """Each is the edge of the largest connected part that is farthest from those before it."""
    _, parts = connected_components(moves, connection="strong")
    inside, backward = parts == np.bincount(parts).argmax(), moves.T.tocsr()
    apart = dijkstra(moves, indices=inside.argmax())
    table = np.empty((len(parts), 2 * LANDMARKS), np.int32)
    for column in range(LANDMARKS):
        landmark = np.where(inside, apart, -1).argmax()
        away, toward = dijkstra(moves, indices=landmark), dijkstra(backward, indices=landmark)
        table[:, column] = np.minimum(away * TICKS, BEYOND)
        table[:, LANDMARKS + column] = -np.minimum(toward * TICKS, BEYOND)
        apart = np.minimum(apart, away + toward) if column else away + toward
    return table
