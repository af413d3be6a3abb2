"""Trips that are too quick for any vehicle."""

from collections.abc import Iterator

import numpy as np

from app.alerts.alert import Finding
from app.alerts.scene import MADE_UP_SECONDS, Scene
from app.alerts.tuning import MEDIUM, Tuning
from app.prediction.arrays import Array, find
from app.trips.trip import MINUTE

TIMED_TRIPS = 5  # that a segment's times must rest on
QUICKEST = 0.7  # of the usual time: where a tenth of trips seem quicker, their stamps are wrong
LEAST_GAIN = 90  # seconds
NEXT_READ = 15 * MINUTE  # how long one doubtful hop waits for the read that may show its time to be wrong


def impossible_speed(scene: Scene, tuning: Tuning) -> Iterator[Finding]:
    """One wrong stamp makes a hop quick and its neighbour as slow, so a lone hop counts only if its gain stays.

    Reads that were stamped in bunches, as when a gantry's queue is worked off, show nothing.
    """
    read, (usual, quickest, often_bunched) = scene.read, _hop_times(scene)
    quick = read.seconds * tuning.speed_times_as_fast < quickest
    bunched = quick & (read.seconds <= MADE_UP_SECONDS) & ~often_bunched
    firsts, ends = np.flatnonzero(np.diff(quick, prepend=False, append=False)).reshape(-1, 2).T

    def in_runs(values: Array) -> Array:
        sums: Array = np.append(0, np.where(quick, values, 0).cumsum())
        return np.asarray(sums[ends] - sums[firsts])

    # Charges that were made up at the next gantry can pass the loss on, so it is looked for two hops back.
    gains = np.append(np.where(read.follows, usual - read.seconds, 0), 0)  # NaN where no road joins two reads
    losses, timed = -np.minimum(gains, 0), read.seconds > MADE_UP_SECONDS
    gained, hops, enclosed = in_runs(gains[:-1]), in_runs(timed), read.follows[firsts - 1] & read.goes_on[ends - 1]
    slack = np.where(read.follows, np.maximum(read.seconds - np.where(quickest > 0, quickest, usual), 0), 0)
    before = np.where(hops == ends - firsts, losses[firsts - 1], slack[firsts - 1] + slack[firsts - 2] * enclosed)
    lost = before + losses[ends]
    bunched_elsewhere = np.bincount(read.trip, bunched)[read.trip[firsts]] > in_runs(bunched)
    stays_gained = (lost < gained / 2) & ((hops == ends - firsts) | enclosed) & ~bunched_elsewhere
    kept = (gained >= LEAST_GAIN) & ((hops >= 2) | stays_gained)
    for first, end, timed_hops in zip(firsts[kept].tolist(), ends[kept].tolist(), hops[kept].tolist(), strict=True):
        seconds, expected, least = (float(values[first:end].sum()) for values in (read.seconds, usual, quickest))
        start, finish = int(read.node[first - 1]), int(read.node[end - 1])
        is_doubtful = timed_hops < 2 and (not timed_hops or read.segment[first] < 0)
        is_last = not read.goes_on[end - 1]
        time = int(read.time[end if is_doubtful and not is_last else first + (timed_hops >= 2)])
        waits = is_last and (is_doubtful or (timed_hops < 2 and _others_were_quick(scene, finish, time, tuning)))
        yield Finding(
            int(read.trip[first]),
            "impossible_speed",
            MEDIUM,
            time,
            scene.codes[finish],
            min(least / max(seconds, 1) / tuning.speed_times_as_fast, 10),
            *scene.took(start, finish, seconds, expected),
            (scene.codes[start], "timed" if timed_hops else "bunched") if timed_hops < 2 else None,
            due=time + NEXT_READ if waits else 0,
        )


def _others_were_quick(scene: Scene, gantry: int, time: int, tuning: Tuning) -> bool:
    """Then the gantry's clock may be behind, which the watch on gantries takes minutes to prove."""
    others = scene.lately_at(gantry, time)
    read, (_, quickest, _) = others.read, _hop_times(others)
    quick = (read.seconds * tuning.speed_times_as_fast < quickest) & (read.node == gantry)
    return bool((quick & (np.abs(read.time - time) < NEXT_READ)).sum() > 1)  # it is among them itself


def _hop_times(scene: Scene) -> tuple[Array, Array, Array]:
    """By row of `read`: the usual and the quickest time (0 if not between gantries), and if bunching is usual there.

    A hop over a missed gantry takes the times of the two segments that repair chose.
    """
    read, driven, baseline = scene.read, scene.driven, scene.baseline
    known = np.where(baseline.trips >= TIMED_TRIPS, np.maximum(baseline.fast, QUICKEST * baseline.seconds), np.nan)
    usual, quickest = read.usual.copy(), known[read.segment]
    missed = np.flatnonzero(scene.inferred & ~np.roll(scene.inferred, 1) & ~np.roll(scene.inferred, -1))
    hops = (driven.trip[missed].astype(np.int64) * baseline.size + driven.before[missed]) * baseline.size
    keys, order = np.unique(np.append(hops + driven.node[missed + 1], -1), return_index=True)
    gaps = np.flatnonzero(read.follows & (read.segment < 0))
    at = find(
        keys, (read.trip[gaps].astype(np.int64) * baseline.size + read.before[gaps]) * baseline.size + read.node[gaps]
    )
    gaps, via = gaps[at >= 0], missed[order[at[at >= 0]]]
    usual[gaps] = driven.usual[via] + driven.usual[via + 1]
    quickest[gaps] = known[driven.segment[via]] + known[driven.segment[via + 1]]
    on_road = read.is_gantry & np.roll(read.is_gantry, 1)
    return usual, np.where(on_road, quickest, 0), baseline.fast[read.segment] <= MADE_UP_SECONDS
