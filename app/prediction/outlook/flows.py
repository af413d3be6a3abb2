"""Traffic as it is now, from the reads of the last minutes."""

from typing import NamedTuple

import numpy as np
import polars as pl

from app.prediction.arrays import Array
from app.prediction.outlook.hops import Hops
from app.prediction.roads import Roads
from app.travel.measure import driven_seconds, is_timed
from app.trips.trip import MINUTE, SECOND

MINUTES = 15


class Flows(NamedTuple):
    reads: Array  # by node
    vehicles: Array  # by way
    seconds: Array  # by way: the median of those that did not stop, or the usual time where none was timed
    timed: Array


def flows_of(hops: Hops, roads: Roads, now: int) -> Flows:
    recent = hops.where((hops.time > now - MINUTES * MINUTE) & (hops.time <= now))
    way, size = np.where(recent.source >= 0, roads.way(recent.source, recent.node), -1), len(roads.target)
    passages = pl.DataFrame({"way": way, "seconds": recent.gap / SECOND, "usual": roads.seconds[way]})
    passages = passages.filter((way >= 0) & is_timed(recent.gap / SECOND, roads.seconds[way]))
    medians = passages.select("way", driven_seconds(passages, "way")).drop_nulls().group_by("way").median()
    seconds, timed = roads.seconds.copy(), np.zeros(size, bool)
    seconds[medians["way"]], timed[medians["way"]] = medians["seconds"], True
    reads, vehicles = np.bincount(recent.node, minlength=roads.size), np.bincount(way[way >= 0], minlength=size)
    return Flows(reads, vehicles, seconds, timed)
