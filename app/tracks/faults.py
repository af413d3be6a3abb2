"""The rules of cleaning, compiled. Each goes by what a vehicle can do in the time, so sparse points are left alone."""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from app.tracks.datum import Floats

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
_METRES_A_DEGREE = 111_195.0

Indices = NDArray[np.int64]
Verdicts = NDArray[np.uint8]
Flags = NDArray[np.bool_]


@njit(cache=True, nogil=True)
def judge(starts: Indices, seconds: Floats, lon: Floats, lat: Floats, stay_s: float) -> tuple[Verdicts, Flags]:
    """Each point's verdict, and whether it begins a trip. Track i is the points from starts[i] to starts[i + 1]."""
    verdicts, begins = np.zeros(len(seconds), np.uint8), np.zeros(len(seconds), np.bool_)
    for track in range(len(starts) - 1):
        first, end = starts[track], starts[track + 1]
        verdict = verdicts[first:end]
        fixes = np.empty((end - first, 5))  # seconds, two angles in metres, the first's scale, seconds of driving
        for at in range(first, end):
            fixes[at - first, 0], fixes[at - first, 3] = seconds[at], math.cos(math.radians(lat[at]))
            fixes[at - first, 1], fixes[at - first, 2] = lon[at] * _METRES_A_DEGREE, lat[at] * _METRES_A_DEGREE
            if at > first and seconds[at] == seconds[at - 1]:
                verdicts[at] = REPEATED
        fixes[:, 4] = (fixes[:, 0] - fixes[0, 0]) * _pace(fixes, np.flatnonzero(verdict == KEPT))
        _jumps(fixes, np.flatnonzero(verdict == KEPT), verdict)
        _drift(fixes, np.flatnonzero(verdict == KEPT), verdict)
        _halts(fixes, np.flatnonzero(verdict == KEPT), verdict, begins[first:end], stay_s)
        _trips(fixes, np.flatnonzero(verdict == KEPT), verdict, begins[first:end], stay_s)
    return verdicts, begins


@njit(cache=True, inline="always")
def _apart(fixes: Floats, a: int, b: int) -> float:
    east, north = (fixes[a, 1] - fixes[b, 1]) * (fixes[a, 3] + fixes[b, 3]) / 2, fixes[a, 2] - fixes[b, 2]
    return math.sqrt(east * east + north * north)


@njit(cache=True, inline="always")
def _too_far(fixes: Floats, a: int, b: int) -> float:
    return float(_apart(fixes, a, b) - TOP_SPEED * (fixes[b, 4] - fixes[a, 4]) - 2 * NOISE_M)


@njit(cache=True)
def _pace(fixes: Floats, kept: Indices) -> float:
    """1, unless most of a track is too fast for a road: then its clock is at fault, and by about this factor."""
    speeds = np.empty(len(kept) - 1)
    for at in range(len(speeds)):
        speeds[at] = _apart(fixes, kept[at], kept[at + 1]) / (fixes[kept[at + 1], 0] - fixes[kept[at], 0])
    if len(speeds) < LEAP_COST or 2 * (speeds > FAST_SPEED).sum() <= len(speeds):
        return 1.0
    return float(2 * np.median(speeds) / FAST_SPEED)


@njit(cache=True)
def _jumps(fixes: Floats, kept: Indices, verdict: Verdicts) -> None:
    """Keeps the longest chain of points that a vehicle can drive, so a wrong first point does no more harm than any."""
    length, before = np.ones(len(kept), np.int64), np.full(len(kept), -1)
    best = 0
    for at in range(1, len(kept)):
        if length[best] > LEAP_COST:
            length[at], before[at] = length[best] - LEAP_COST + 1, best
        for back in range(at - 1, max(-1, at - 2 * LEAP_COST - 2), -1):
            if length[back] >= length[at] and _too_far(fixes, kept[back], kept[at]) <= 0:
                length[at], before[at] = length[back] + 1, back
                if length[back] == length[best]:
                    break
        if length[at] > length[best]:
            best = at
    verdict[kept[best + 1 :]] = JUMP
    while best > 0:
        back = before[best]
        if back < best - 1:
            way = 0.0
            for at in range(max(back, 0), best):
                way += _apart(fixes, kept[at], kept[at + 1])
            if back < 0 or way > 1.3 * _apart(fixes, kept[back], kept[best]):  # else it was the clock that jumped
                verdict[kept[back + 1 : best]] = JUMP
        best = back


@njit(cache=True)
def _drift(fixes: Floats, kept: Indices, verdict: Verdicts) -> None:
    """Drops a point that sticks out further than a vehicle can swerve between its neighbours."""
    detours = np.zeros(len(kept))
    for at in range(1, len(kept) - 1):
        a, b, c = kept[at - 1], kept[at], kept[at + 1]
        way, direct = _apart(fixes, a, b) + _apart(fixes, b, c), _apart(fixes, a, c)
        if way > 1.5 * direct:
            there, back = fixes[b, 4] - fixes[a, 4], fixes[c, 4] - fixes[b, 4]
            most = min(ACCELERATION * there * back, TURNING_SPEED * (there + back) - direct)
            if way - direct > 2 * NOISE_M + max(most, 0.0):
                detours[at] = way - direct
    for at in range(1, len(kept) - 1):
        if detours[at] > detours[at - 1] and detours[at] >= detours[at + 1]:
            verdict[kept[at]] = DRIFT


@njit(cache=True, inline="always")
def _last_within(fixes: Floats, kept: Indices, first: int, radius: float) -> int:
    last = first
    while last + 1 < len(kept) and _apart(fixes, kept[first], kept[last + 1]) <= radius:
        last += 1
    return last


@njit(cache=True)
def _halts(fixes: Floats, kept: Indices, verdict: Verdicts, begins: Flags, stay_s: float) -> None:
    """Keeps the first and last point of a halt. Those of a stay end one trip and begin the next."""
    for radius in (STAY_M, STANDSTILL_M):
        first = 0
        while first < len(kept):
            last = _last_within(fixes, kept, first, radius)
            count, lasted = last - first + 1, fixes[kept[last], 0] - fixes[kept[first], 0]
            if radius == STANDSTILL_M:
                if count >= STANDSTILL_POINTS and STANDSTILL_S <= lasted <= STANDSTILL_GAP_S * count:
                    verdict[kept[first + 1 : last]] = STANDSTILL
            elif lasted >= stay_s and (count >= STAY_POINTS or lasted > 1.5 * SILENCE_S):
                middle, arrives, leaves = kept[(first + last) // 2], first, last
                while _apart(fixes, kept[arrives], middle) > NOISE_M:
                    arrives += 1
                while _apart(fixes, kept[leaves], middle) > NOISE_M:
                    leaves -= 1
                verdict[kept[arrives + 1 : leaves]] = STANDSTILL
                begins[kept[leaves]] = True
            first = last + 1
        kept = kept[(verdict[kept] == KEPT) & ~begins[kept]]


@njit(cache=True)
def _trips(fixes: Floats, kept: Indices, verdict: Verdicts, begins: Flags, stay_s: float) -> None:
    """Also cuts at silence and at leaps. What gets nowhere is no trip, unless the track has no other."""
    begins[kept[0]] = True
    for at in range(1, len(kept)):
        a, b = kept[at - 1], kept[at]
        if fixes[b, 0] - fixes[a, 0] > max(stay_s, SILENCE_S) or _too_far(fixes, a, b) > LEAP_M:
            begins[b] = True
    cuts = np.append(np.flatnonzero(begins[kept]), len(kept))
    idle = np.zeros(len(cuts) - 1, np.bool_)
    for trip in range(len(idle)):
        idle[trip] = _last_within(fixes, kept, cuts[trip], 2 * STAY_M) >= cuts[trip + 1] - 1
    if idle.all():  # parked, or sparser than the silence
        begins[kept[1:]] = False
        return
    for still in np.flatnonzero(idle):
        verdict[kept[cuts[still] : cuts[still + 1]]] = STANDSTILL
