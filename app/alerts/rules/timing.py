"""Trips that are too quick, or too slow."""

from collections.abc import Iterator

import numpy as np

from app.alerts.alert import Finding, duration
from app.alerts.scene import MADE_UP_SECONDS, Scene
from app.alerts.tuning import LOW, MEDIUM, Tuning
from app.trips.trip import MINUTE

TIMED_TRIPS = 5  # that a segment's times must rest on
LEAST_GAIN = 90  # seconds
NEXT_READ = 15 * MINUTE  # how long one quick hop waits for the read that may show its time to be wrong
LONGEST_STAY = 48 * 3600  # a read after this is a stray


def impossible_speed(scene: Scene, tuning: Tuning) -> Iterator[Finding]:
    """One wrong time makes a hop quick and its neighbour as slow, so only time that stays gained counts."""
    read, baseline = scene.read, scene.baseline
    fast, on_road = baseline.fast[read.segment], read.is_gantry & np.roll(read.is_gantry, 1)
    quick = on_road & (baseline.trips[read.segment] >= TIMED_TRIPS) & (read.seconds * tuning.speed_times_as_fast < fast)
    firsts, ends = np.flatnonzero(np.diff(quick, prepend=False, append=False)).reshape(-1, 2).T
    gains = np.append(np.where(read.follows, read.usual - read.seconds, 0), 0)  # NaN where no segment joins two reads
    sums = np.append(0, np.where(quick, gains[:-1], 0).cumsum())
    gained = sums[ends] - sums[firsts]
    lost = -np.minimum(gains[firsts - 1], 0) - np.minimum(gains[ends], 0)
    timed = np.append(0, (quick & (read.seconds > MADE_UP_SECONDS)).cumsum())
    hops, enclosed = timed[ends] - timed[firsts], read.follows[firsts - 1] & read.goes_on[ends - 1]
    kept = (gained >= LEAST_GAIN) & ((hops >= 3) | (lost < gained / 2) & ((hops == ends - firsts) | enclosed))
    for first, end, timed_hops in zip(firsts[kept].tolist(), ends[kept].tolist(), hops[kept].tolist(), strict=True):
        seconds, usual, quickest = (float(values[first:end].sum()) for values in (read.seconds, read.usual, fast))
        start, finish = int(read.node[first - 1]), int(read.node[end - 1])
        waits = timed_hops < 2 and not read.goes_on[end - 1]
        time = int(read.time[first + 1 if timed_hops >= 2 or not waits else first])
        yield Finding(
            int(read.trip[first]),
            "impossible_speed",
            MEDIUM,
            time,
            scene.codes[finish],
            min(quickest / max(seconds, 1) / tuning.speed_times_as_fast, 10),
            f"Took {duration(seconds)} from {baseline.name(start)} to {baseline.name(finish)}, "
            f"where {duration(usual)} is usual",
            {"from": scene.codes[start], "to": scene.codes[finish], "seconds": seconds, "usual_seconds": round(usual)},
            scene.codes[start] if timed_hops < 2 else None,
            due=time + NEXT_READ if waits else 0,
        )


def overstay(scene: Scene, tuning: Tuning) -> Iterator[Finding]:
    """It is found when the vehicle is read again: until then it may as well have left unrecorded."""
    read, baseline = scene.read, scene.baseline
    for row in np.flatnonzero((read.seconds > tuning.overstay_hours * 3600) & (read.seconds < LONGEST_STAY)).tolist():
        start, finish, seconds = int(read.before[row]), int(read.node[row]), float(read.seconds[row])
        usual = float(baseline.seconds_from(start)[finish] if read.segment[row] < 0 else read.usual[row])
        if (hours := (seconds - usual) / 3600) > tuning.overstay_hours:
            yield Finding(
                int(read.trip[row]),
                "overstay",
                LOW,
                int(read.time[row]),
                scene.codes[finish],
                hours / tuning.overstay_hours,
                f"Took {duration(seconds)} from {baseline.name(start)} to {baseline.name(finish)}, "
                f"where {duration(usual)} is usual",
                {"from": scene.codes[start], "to": scene.codes[finish], "seconds": seconds},
                scene.codes[start] if hours < tuning.overstay_anywhere_hours else None,
                (start, finish),
            )
