"""The time that forecast jams add to a journey, each as it will be when the vehicle gets there."""

from functools import lru_cache, partial
from weakref import proxy

import numpy as np

from app.prediction.arrays import Array
from app.prediction.best.directions import Directions
from app.prediction.history import LEAVE
from app.prediction.roads import Roads
from app.travel.jams import JAM_RATIO, Jams
from app.travel.routing import STEP, Timetable

FRESH_SECONDS = 30 * 60
ALIKE_SECONDS = 60  # journeys that begin so close together share their delay
_SPREAD = np.array([0.3, 0.6, 1, 1.4, 1.9, 1], np.float32)  # of a delay, at each quantile and for the likeliest time


class Delays:
    def __init__(self, jams: Jams, roads: Roads, directions: Directions) -> None:
        nodes = np.array([[roads.network.gantries.get(code, -2) for code in pair] for pair in jams.pairs])
        ways = np.where(nodes.min(axis=1) < 0, -1, roads.way(*nodes.T))
        self._row = {way: row for row, way in enumerate(ways.tolist()) if way >= 0}
        self._made, self._timetable = jams.made, Timetable(jams.start, jams.seconds)
        self._end = jams.start + STEP * jams.seconds.shape[1]
        self._usual, self._target, self._likeliest = roads.seconds.tolist(), roads.target.tolist(), directions.likeliest
        self._delay = lru_cache(maxsize=1 << 17)(partial(Delays._walk, proxy(self)))  # no cycle keeps old ones

    def added(self, estimate: Array, usual: Array, way: Array, exit_: Array, began: Array, as_of: Array) -> Array:
        """Journeys' quantiles, as logs, with the delay that they do not allow for yet over their `usual` seconds.

        A journey is along a way, and on to its exit unless that is -1. No forecast is used before it was made.
        """
        rows = np.flatnonzero((as_of >= self._made) & (as_of < self._made + FRESH_SECONDS))
        begun = (began[rows] // ALIKE_SECONDS).tolist()
        delays = np.fromiter(map(self._delay, way[rows].tolist(), exit_[rows].tolist(), begun), np.float32, len(rows))
        if delays.any():
            rows, delays = rows[delays > 0], delays[delays > 0]
            seconds = np.expm1(estimate[rows])
            missing = (usual[rows] + delays - seconds[:, -1]).clip(0, delays)
            estimate[rows] = np.log1p(seconds + missing[:, None] * _SPREAD)
        return estimate

    def _walk(self, way: int, exit_: int, begun: float) -> float:
        time, delay = (begun + 0.5) * ALIKE_SECONDS, 0.0
        for _ in range(len(self._target)):
            seconds = self._usual[way]
            if way in self._row and (jammed := self._timetable.cost(self._row[way], time)) > JAM_RATIO * seconds:
                seconds, delay = jammed, delay + jammed - seconds
            time += seconds
            if exit_ < 0 or self._target[way] == LEAVE or time > self._end:
                break
            way = self._likeliest.item(self._target[way], exit_)
        return delay
