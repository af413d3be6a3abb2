"""A route that the model finds very unlikely for its two ends. A long detour that few others take is one."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from app.alerts.alert import Finding, duration
from app.alerts.baseline import Norms
from app.alerts.scene import Scene
from app.alerts.tuning import LOW, MEDIUM, Tuning
from app.prediction.arrays import Array
from app.ragged import spread

LEAST_SURPRISE = 6.0  # one route in 400: a budget is not spent on anything likelier
DETOUR_SECONDS, RARE_WAY = 60, 0.01  # a route with neither is not looked at
LONGEST_ROUTE = 100  # in gantries
_TINY = 1e-6


class Routes(NamedTuple):
    """Each is by route so far."""

    starts: Array  # rows of `driven`
    ends: Array
    surprise: Array
    detour: Array  # seconds
    score: Array


def threshold(norms: Norms, budget: float) -> float:
    """The score that `budget` in 1,000 held-out trips exceeded."""
    allowed = int(budget * norms.route_trips / 1000)
    return max([LEAST_SURPRISE, *norms.route_scores[allowed : allowed + 1]]) if budget else np.inf


def surprises(scene: Scene) -> Routes:
    """The surprise is minus the log of the share that take this way, of the trips between its ends.

    The score is that, up to doubled by a detour. A route begins anew after any gap, so that repair's guesses are never
    accused.
    """
    driven, roads, directions = scene.driven, scene.baseline.roads, scene.baseline.directions
    assert roads and directions
    sure = (driven.segment >= 0) & driven.is_gantry & ~scene.inferred & ~np.roll(scene.inferred, 1)
    way, rows = roads.way(driven.before, driven.node), np.arange(len(sure))
    start = np.maximum.accumulate(rows * ~(sure := sure & (way >= 0)))
    seconds, rare = (np.where(sure, values, 0).cumsum() for values in (driven.usual, roads.single[way] < RARE_WAY))
    detour = seconds - seconds[start] - roads.apart[driven.node[start], driven.node]
    exits = roads.exit_of[driven.node]
    odd = (detour > DETOUR_SECONDS) | (rare > rare[start])
    ends = np.flatnonzero(sure & (exits >= 0) & odd & (rows - start <= LONGEST_ROUTE))
    steps, route = spread(start[ends] + 1, ends - start[ends])
    first_pass, later = (
        directions.shares[directions.turns(way[steps], passed), exits[ends][route]] for passed in (0, -1)
    )
    surprise = np.bincount(route, -np.log(np.maximum(first_pass, later).clip(_TINY)), len(ends))
    longer = detour[ends] / np.maximum(seconds[ends] - seconds[start[ends]] - detour[ends], 1)
    return Routes(start[ends], ends, surprise, detour[ends], surprise * (1 + longer.clip(0, 1)))


def unlikely_route(scene: Scene, tuning: Tuning) -> Iterator[Finding]:
    driven, baseline, roads = scene.driven, scene.baseline, scene.baseline.roads
    if roads is None or not baseline.norms.route_trips:
        return
    bar = threshold(baseline.norms, tuning.route_budget)
    starts, ends, surprise, detours, scores = surprises(scene)
    over = np.flatnonzero(scores > bar)
    for at in over[np.unique(driven.trip[ends[over]], return_index=True)[1]].tolist():
        nodes, detour = driven.node[starts[at] : ends[at] + 1].tolist(), float(detours[at])
        first, last, odds = nodes[0], nodes[-1], np.exp(min(surprise[at], 20))
        quickest = np.flatnonzero(roads.apart[first] + roads.apart[:, last] <= roads.apart[first, last] + 60).tolist()
        yield Finding(
            int(driven.trip[ends[at]]),
            "unlikely_route",
            MEDIUM if scores[at] > 1.5 * bar else LOW,
            int(driven.time[ends[at]]),
            scene.codes[last],
            float(scores[at] / bar),
            f"About 1 trip in {float(f'{odds:.1g}'):,.0f} goes this way from {baseline.name(first)} to "
            f"{baseline.name(last)}" + (f"; it is {duration(detour)} longer" if detour > DETOUR_SECONDS else ""),
            {"route": scene.codes_of(nodes), "detour_seconds": round(max(detour, 0))},
            near=(*nodes, *quickest),
            span=(int(driven.time[starts[at]]), int(driven.time[ends[at]])),
        )
