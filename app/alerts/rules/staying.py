"""A vehicle that stayed on the road for hours."""

from collections.abc import Iterator

import numpy as np

from app.alerts.alert import FROM_ENTRY, Finding
from app.alerts.rules.labels import is_heavy
from app.alerts.scene import Scene, Track
from app.alerts.tuning import LOW, Tuning
from app.prediction.arrays import Array
from app.trips.trip import HOUR, MINUTE

LONGEST_STAY = 48 * 3600  # a read after this is a stray
CROWD = 4  # other vehicles, whose stays began or ended at the same point
CROWD_WITHIN, CROWD_STAY = 30 * MINUTE, 0.75  # of when it ended, and of its length
DEAD_OF_NIGHT = 3  # o'clock
REST = 3600  # where some take this much longer than usual, there is a place to stop


def overstay(scene: Scene, tuning: Tuning) -> Iterator[Finding]:
    """It is found when the vehicle is read again: until then it may as well have left unrecorded.

    What a crowd did together is no one's fault: the road was shut, or the reads were stamped late.
    """
    read, baseline, least = scene.read, scene.baseline, tuning.overstay_hours * 3600
    if not len(rows := _stays(read, least)):
        return
    assert baseline.roads
    first, last = read.time[rows].min() - CROWD_WITHIN, read.time[rows].max() + CROWD_WITHIN
    others = scene.lasting(int(CROWD_STAY * least), int(first), int(last)).read
    theirs = _stays(others, CROWD_STAY * least)
    their_ends, their_starts, their_finishes = others.time[theirs], others.before[theirs], others.node[theirs]
    their_seconds = others.seconds[theirs]
    for row in rows.tolist():
        start, finish, seconds = int(read.before[row]), int(read.node[row]), float(read.seconds[row])
        usual = float(baseline.seconds_from(start)[finish] if read.segment[row] < 0 else read.usual[row])
        hours, time, trip = (seconds - usual) / 3600, int(read.time[row]), int(read.trip[row])
        alike = (np.abs(their_ends - time) <= CROWD_WITHIN) & ((their_starts == start) | (their_finishes == finish))
        alike &= (their_seconds > CROWD_STAY * seconds) & (CROWD_STAY * their_seconds < seconds)
        place, its_class = [scene.codes[start], FROM_ENTRY], scene.trips["vehicle_class"][trip] or ""
        if read.is_gantry[row - 1]:
            clock = baseline.roads.chart.calendar.slots(np.arange(time, read.time[row - 1], -HOUR)) % 24
            place[1:] = its_class, "night" if DEAD_OF_NIGHT in clock else "day"
        at_rest_area = baseline.longest[read.segment[row]] > usual + REST
        sleeps = at_rest_area and place[-1] == "night" and is_heavy(its_class, tuning)
        bar = max(tuning.overstay_hours, tuning.overnight_hours * sleeps)
        if hours > bar and alike.sum() <= CROWD:  # it is among them itself
            yield Finding(
                trip,
                "overstay",
                LOW,
                time,
                scene.codes[finish],
                hours / bar,
                *scene.took(start, finish, seconds, usual),
                tuple(place) if hours < tuning.overstay_by_day_hours or place[-1] != "day" else None,
                (start, finish),
                span=(int(read.time[row - 1]), time),
            )


def _stays(read: Track, seconds: float) -> Array:
    return np.flatnonzero((read.seconds > seconds) & (read.seconds < LONGEST_STAY))
