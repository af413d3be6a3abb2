"""Carries vehicles on from the end of a way towards their exits, splitting them at each fork."""

from typing import NamedTuple

import numpy as np

from app.prediction.arrays import Array
from app.prediction.best.directions import Directions
from app.prediction.history import LEAVE
from app.prediction.roads import Roads
from app.ragged import spread

LEAST_SHARE = 2e-5
MOST_HOPS = 100


class Passages(NamedTuple):
    """This share of a group comes to a point, usually this many seconds after the end of the group's way."""

    group: Array
    point: Array
    share: Array
    seconds: Array


def carry(
    roads: Roads, directions: Directions, seconds: Array, ways: Array, bound: tuple[Array, Array, Array], limit: float
) -> Passages:
    """Each group is on one of `ways`. `bound` says which share of which group is bound for which exit.

    `seconds` is what each way takes. A path is a group's way so far; all that follow it share its time.
    """
    path, exit_, share = bound
    leaving = roads.target == LEAVE
    end = np.where(leaving, roads.size + roads.exit_of[roads.source], roads.target)
    seconds = seconds.copy()
    seconds[roads.leave_way] = roads.ramps
    group, way, time = np.arange(len(ways)), ways, np.zeros(len(ways))
    found = []
    for _ in range(MOST_HOPS):
        total = np.bincount(path, share, len(way))
        taken = np.flatnonzero((total > 0) & (time <= limit))
        found.append((group[taken], end[way[taken]], total[taken], time[taken]))
        going = taken[~leaving[way[taken]]]
        if not len(going):
            break
        node, ways_on, first = roads.target[way[going]], *np.zeros((2, len(way)), np.int64)
        ways_on[going] = degree = roads.degree[node]
        first[going] = degree.cumsum() - degree
        way, parent = spread(roads.first_way[node], degree)
        group, time = group[going][parent], time[going][parent] + seconds[way]
        path, row = spread(first[path], ways_on[path])
        exit_ = exit_[row]
        share = share[row] * directions.shares[way[path], exit_]
        kept = np.flatnonzero(share > LEAST_SHARE)
        path, exit_, share = path[kept], exit_[kept], share[kept]
    return Passages(*map(np.concatenate, zip(*found, strict=True)))
