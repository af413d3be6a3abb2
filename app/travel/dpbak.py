"""The paper's route (DPBAK): K-means puts forecast speeds into five levels, and Dijkstra avoids the slowest ones."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from app.travel.routing import Array, Route, Router, Timetable

LEVELS = 5


class Pruned(NamedTuple):
    """`removed` is less than was asked for where that cut off the destination.

    The route is timed as any other. `planned_seconds` is the paper's figure: the sum of its costs at departure.
    """

    route: Route
    removed: int
    planned_seconds: float


def cluster_speeds(speeds: Array) -> Array:
    """Each segment's level, from 0 for the fastest to 4 for the slowest. One with no speed (NaN) is never removed.

    With fewer than five different speeds, the slowest levels are empty.

    >>> cluster_speeds(np.array([101, 20, 99, 60, np.nan, 40, 80])).tolist()
    [0, 4, 0, 2, 0, 3, 1]
    """
    from sklearn.cluster import KMeans

    known, levels = np.isfinite(speeds), np.zeros(len(speeds), np.int64)
    if count := min(LEVELS, len(np.unique(values := speeds[known].round(1)))):
        means = KMeans(count, n_init=3, random_state=0).fit(values[:, None])
        levels[known] = (-means.cluster_centers_[:, 0]).argsort().argsort()[means.labels_]
    return levels


def pruned_route(
    router: Router,
    levels: Array,
    remove: int,
    origins: Collection[int],
    destinations: Collection[int],
    departure: float,
) -> Pruned | None:
    """Remove the slowest levels, and put them back one by one for as long as no route is left."""
    fixed = Timetable(departure, router.timetable.at(departure)[:, None])
    for removed in range(remove, -1, -1):
        closed = [*router.closed, *np.flatnonzero(levels >= LEVELS - removed).tolist()]
        if found := replace(router, timetable=fixed, closed=closed).fastest(origins, destinations, departure):
            return Pruned(router.drive(found.segments, departure), removed, found.seconds)
    return None
