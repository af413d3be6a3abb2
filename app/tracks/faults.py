"""The rules of cleaning, compiled. Each goes by what a vehicle can do in the time, so sparse points are left alone."""

import math

import numpy as np
from numpy.typing import NDArray

from app.tracks.compiled import compiled
from app.tracks.datum import METRES_A_DEGREE, Floats

CAUSES = ("repeated", "jump", "drift", "standstill")
KEPT, REPEATED, JUMP, DRIFT, STANDSTILL = range(5)

TOP_SPEED, FAST_SPEED = 60.0, 45.0  # m/s
TURNING_SPEED = 35.0  # the most that a vehicle averages as the crow flies while it goes out and back
ACCELERATION = 3.0  # m/s²
NOISE_M = 50.0
LEAP_COST = 8  # an impossible step is believed if avoiding it costs more points than this
LEAP_M = 5000.0  # a believed step that is this much too long begins a new trip
STANDSTILL_M, STANDSTILL_S, STANDSTILL_POINTS, STANDSTILL_GAP_S = 30.0, 60.0, 5, 120.0
STAY_M, STAY_POINTS = 150.0, 8  # fewer points at one place may be a bus on its loop, unless they span SILENCE_S
SILENCE_S = 3600.0

Indices = NDArray[np.int64]
Verdicts = NDArray[np.uint8]
Flags = NDArray[np.bool_]


def judge(starts: Indices, seconds: Floats, lon: Floats, lat: Floats, stay_s: float) -> tuple[Verdicts, Flags]:
    """Each point's verdict, and whether it begins a trip. Track i is the points from starts[i] to starts[i + 1]."""
    fixes = np.column_stack([seconds, lon * METRES_A_DEGREE, lat * METRES_A_DEGREE, np.cos(np.radians(lat)), seconds])
    begins = np.zeros(len(fixes), np.bool_)
    begins[starts[:-1]] = True
    verdict = np.where((np.diff(seconds, prepend=0) == 0) & ~begins, REPEATED, KEPT).astype(np.uint8)

    def remaining() -> tuple[Floats, Indices, Indices, Verdicts]:
        kept = np.flatnonzero(verdict == KEPT)
        return fixes, kept, kept.searchsorted(starts), verdict

    _stretch_clocks(*remaining()[:3])
    _jumps(*remaining())
    _drift(*remaining())
    _stays(*remaining(), begins, stay_s)
    _standstill(*remaining(), begins)
    _trips(*remaining(), begins, stay_s)
    return verdict, begins


# A fix is its seconds, two angles in metres, the first angle's scale, and its seconds by a plausible clock. In what
# follows, track i is kept[bounds[i] : bounds[i + 1]]. The loops are plain, since array calls take seconds to compile.


def _stretch_clocks(fixes: Floats, kept: Indices, bounds: Indices) -> None:
    """Where most of a track is too fast for a road, it is the clock that is at fault."""
    speeds, sizes = _speeds(fixes, kept, bounds), np.diff(bounds)
    fast = np.add.reduceat(speeds > FAST_SPEED, bounds[:-1])
    for track in np.flatnonzero((2 * fast >= sizes) & (sizes > LEAP_COST)):
        its = slice(bounds[track], bounds[track + 1])
        fixes[kept[its], 4] *= 2 * np.median(speeds[its]) / FAST_SPEED


@compiled
def _apart(fixes: Floats, a: int, b: int) -> float:
    east, north = (fixes[a, 1] - fixes[b, 1]) * (fixes[a, 3] + fixes[b, 3]) / 2, fixes[a, 2] - fixes[b, 2]
    return math.sqrt(east * east + north * north)


@compiled
def _too_far(fixes: Floats, a: int, b: int) -> float:
    return float(_apart(fixes, a, b) - TOP_SPEED * (fixes[b, 4] - fixes[a, 4]) - 2 * NOISE_M)


@compiled
def _last_within(fixes: Floats, kept: Indices, first: int, end: int, radius: float) -> int:
    last = first
    while last + 1 < end and _apart(fixes, kept[first], kept[last + 1]) <= radius:
        last += 1
    return last


@compiled
def _speeds(fixes: Floats, kept: Indices, bounds: Indices) -> Floats:
    speeds = np.zeros(len(kept))
    for track in range(len(bounds) - 1):
        for at in range(bounds[track] + 1, bounds[track + 1]):
            speeds[at] = _apart(fixes, kept[at - 1], kept[at]) / (fixes[kept[at], 0] - fixes[kept[at - 1], 0])
    return speeds


@compiled
def _jumps(fixes: Floats, kept: Indices, bounds: Indices, verdict: Verdicts) -> None:
    """Keeps the longest chain of points that a vehicle can drive, so a wrong first point does no more harm than any."""
    length, before = kept.copy(), kept.copy()
    for track in range(len(bounds) - 1):
        best = first = bounds[track]
        for at in range(first, bounds[track + 1]):
            length[at], before[at] = 1, first - 1
            if length[best] > LEAP_COST:
                length[at], before[at] = length[best] - LEAP_COST + 1, best
            for back in range(at - 1, max(first, at - 2 * LEAP_COST - 1) - 1, -1):
                if length[back] >= length[at] and _too_far(fixes, kept[back], kept[at]) <= 0:
                    length[at], before[at] = length[back] + 1, back
                    if length[back] == length[best]:
                        break
            if length[at] > length[best]:
                best = at
        for at in range(best + 1, bounds[track + 1]):
            verdict[kept[at]] = JUMP
        while best > first:
            back, way = before[best], 0.0
            if back < best - 1:
                for at in range(max(back, first), best):
                    way += _apart(fixes, kept[at], kept[at + 1])
                if back < first or way > 1.3 * _apart(fixes, kept[back], kept[best]):  # else the clock jumped
                    for at in range(back + 1, best):
                        verdict[kept[at]] = JUMP
            best = back


@compiled
def _drift(fixes: Floats, kept: Indices, bounds: Indices, verdict: Verdicts) -> None:
    """Drops a point that sticks out further than a vehicle can swerve between its neighbours."""
    detours = np.zeros(len(kept))
    for track in range(len(bounds) - 1):
        for at in range(bounds[track] + 1, bounds[track + 1] - 1):
            a, b, c = kept[at - 1], kept[at], kept[at + 1]
            way, direct = _apart(fixes, a, b) + _apart(fixes, b, c), _apart(fixes, a, c)
            there, back = fixes[b, 4] - fixes[a, 4], fixes[c, 4] - fixes[b, 4]
            most = min(ACCELERATION * there * back, TURNING_SPEED * (there + back) - direct)
            if way > 1.5 * direct and way - direct > 2 * NOISE_M + max(most, 0.0):
                detours[at] = way - direct
    for at in range(1, len(kept) - 1):
        if detours[at] > detours[at - 1] and detours[at] >= detours[at + 1]:
            verdict[kept[at]] = DRIFT


@compiled
def _stays(fixes: Floats, kept: Indices, bounds: Indices, verdict: Verdicts, begins: Flags, stay_s: float) -> None:
    """The first point of a stay ends one trip, and its last begins the next."""
    for track in range(len(bounds) - 1):
        first = bounds[track]
        while first < bounds[track + 1]:
            last = _last_within(fixes, kept, first, bounds[track + 1], STAY_M)
            lasted = fixes[kept[last], 0] - fixes[kept[first], 0]
            if lasted >= stay_s and (last - first + 1 >= STAY_POINTS or lasted > 1.5 * SILENCE_S):
                middle, arrives, leaves = kept[(first + last) // 2], first, last
                while _apart(fixes, kept[arrives], middle) > NOISE_M:
                    arrives += 1
                while _apart(fixes, kept[leaves], middle) > NOISE_M:
                    leaves -= 1
                for at in range(arrives + 1, leaves):
                    verdict[kept[at]] = STANDSTILL
                begins[kept[leaves]] = True
            first = last + 1


@compiled
def _standstill(fixes: Floats, kept: Indices, bounds: Indices, verdict: Verdicts, begins: Flags) -> None:
    """Keeps the first and last point of a halt."""
    for track in range(len(bounds) - 1):
        first = bounds[track]
        while first < bounds[track + 1]:
            last = _last_within(fixes, kept, first, bounds[track + 1], STANDSTILL_M)
            count, lasted = last - first + 1, fixes[kept[last], 0] - fixes[kept[first], 0]
            if count >= STANDSTILL_POINTS and STANDSTILL_S <= lasted <= STANDSTILL_GAP_S * count:
                for at in range(first + 1, last):
                    verdict[kept[at]] = KEPT if begins[kept[at]] else STANDSTILL
            first = last + 1


@compiled
def _trips(fixes: Floats, kept: Indices, bounds: Indices, verdict: Verdicts, begins: Flags, stay_s: float) -> None:
    """Also cuts at silence and at leaps. What gets nowhere is no trip, if it lies beside one."""
    for track in range(len(bounds) - 1):
        first, end, moved = bounds[track], bounds[track + 1], False
        begins[kept[first]] = True
        for at in range(first + 1, end + 1):
            if at < end:
                a, b = kept[at - 1], kept[at]
                begins[b] |= fixes[b, 0] - fixes[a, 0] > max(stay_s, SILENCE_S) or _too_far(fixes, a, b) > LEAP_M
            if at == end or begins[kept[at]]:
                if _last_within(fixes, kept, first, at, 2 * STAY_M) < at - 1:
                    moved = True
                elif (first > bounds[track] and _apart(fixes, kept[first - 1], kept[first]) <= 2 * STAY_M) or (
                    at < end and _apart(fixes, kept[at - 1], kept[at]) <= 2 * STAY_M
                ):
                    for idle in range(first, at):
                        verdict[kept[idle]] = STANDSTILL
                first = at
        if not moved:  # parked, or sparser than the silence
            for at in range(bounds[track], end):
                verdict[kept[at]], begins[kept[at]] = KEPT, at == bounds[track]
