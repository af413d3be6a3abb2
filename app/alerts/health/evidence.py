"""What trips say of each gantry, minute by minute. A passage counts once the trip's next read shows its fate."""

from typing import NamedTuple

import numpy as np
import polars as pl

from app.alerts.baseline import Baseline
from app.alerts.scene import MADE_UP_SECONDS, Scene
from app.alerts.tuning import Tuning
from app.feed.read import GANTRY
from app.prediction.arrays import Array, find
from app.trips.trip import MINUTE, SECOND

QUICKER = 0.6  # of the time of a segment's quickest tenth
NEWS = 30 * MINUTE  # a passage that we hear of later says nothing of how the gantry is now


class Evidence(NamedTuple):
    """Each is by minute and node."""

    reads: Array
    caught: Array  # vehicles that were seen before and after it, and that it read
    missed: Array
    missed_in_runs: Array  # of those, the ones that are suspect themselves
    timed: Array  # passages whose time can be checked against the neighbours'
    ahead: Array
    behind: Array
    offset: Array  # seconds, summed over those ahead and behind
    late: Array  # reads, by the minute in which they came
    delay: Array  # seconds, summed over those


def gather(scene: Scene, late: pl.DataFrame, minutes: range, tuning: Tuning) -> Evidence:
    """`late` has rows of `late_reads`."""
    size, read, driven, inferred = scene.baseline.size, scene.read, scene.driven, scene.inferred

    def table(rows: Array, node: Array, time: Array, weights: Array | None = None) -> Array:
        minute = time // MINUTE - minutes.start
        rows = rows & (minute >= 0) & (minute < len(minutes))
        cell = minute[rows] * size + node[rows]
        return np.bincount(cell, None if weights is None else weights[rows], len(minutes) * size).reshape(-1, size)

    rows = np.arange(len(inferred))
    next_read = np.minimum.accumulate(np.where(inferred, len(rows) - 1, rows)[::-1])[::-1]
    last_read = np.maximum.accumulate(rows * ~inferred)
    in_run = scene.unread & (next_read - last_read > tuning.skipped_gantries)
    shown = np.roll(driven.time[next_read], -1)
    known = np.where(driven.goes_on, shown, driven.time)
    between = driven.is_gantry & driven.follows & driven.goes_on & (known - driven.time < NEWS)
    timed, offset = _offsets(scene, tuning)
    timed &= known - driven.time < NEWS
    nodes = (
        late["point_id"].replace_strict(scene.baseline.network.gantries, default=-1, return_dtype=pl.Int64).to_numpy()
    )
    came = late["minute"].to_numpy().astype(np.int64) * MINUTE
    tables = [
        table(read.is_gantry, read.node, read.time),
        *(table(between & unread, driven.node, known) for unread in (~scene.unread, scene.unread, in_run)),
        *(table(timed & which, driven.node, known) for which in (timed, offset > 0, offset < 0)),
        table(timed, driven.node, known, offset),
        *(table(nodes >= 0, nodes, came, late[name].to_numpy()) for name in ("reads", "seconds")),
    ]
    return Evidence(*tables)


def _offsets(scene: Scene, tuning: Tuning) -> tuple[Array, Array]:
    """By row of `driven`: whether its own stamp can be checked, and by how much it is off, or 0.

    A wrong clock lengthens the hop on one side by as much as it shortens the other; a jam shortens neither. At the
    road's ends there is one side only, and then just a hop that is too quick counts.
    """
    baseline, read, driven = scene.baseline, scene.read, scene.driven
    keys = read.trip.astype(np.int64) * baseline.size + read.node
    keys, rows = np.unique(np.append(keys, -1), return_index=True)
    at = find(keys, driven.trip.astype(np.int64) * baseline.size + driven.node)
    stamp = np.where(at >= 0, np.append(read.time, 0)[rows[at]] / SECOND, np.nan)
    into = np.where(driven.segment >= 0, stamp - np.roll(stamp, 1), np.nan)
    into[(into >= 0) & (into <= MADE_UP_SECONDS)] = np.nan
    slower, quick = into - driven.usual, into < baseline.fast[driven.segment]
    too_quick = into < QUICKER * baseline.fast[driven.segment]
    slower_after, quick_after, too_quick_after = (np.roll(values, -1) for values in (slower, quick, too_quick))

    offset = (slower - slower_after) / 2
    offset = np.where((np.abs(slower + slower_after) <= np.abs(offset)) & (quick | quick_after), offset, 0)
    timed = ~np.isnan(slower + slower_after)
    begins, ends = (side[driven.node] & ~timed for side in _road_ends(baseline))
    offset = np.select([begins & too_quick_after, ends & too_quick], [-slower_after, slower], offset)
    timed |= begins & ~np.isnan(slower_after) | ends & ~np.isnan(slower)
    return timed & driven.is_gantry, np.where(np.abs(offset) >= tuning.clock_seconds, offset, 0)


def _road_ends(baseline: Baseline) -> tuple[Array, Array]:
    """By node: no gantry leads to it; it leads to no gantry."""
    kinds = baseline.network.kinds
    joined = [(s.source, s.target) for s in baseline.network.segments if kinds[s.source] == kinds[s.target] == GANTRY]
    sources, targets = np.array(joined, np.int64).reshape(-1, 2).T
    return np.bincount(targets, minlength=baseline.size) == 0, np.bincount(sources, minlength=baseline.size) == 0
