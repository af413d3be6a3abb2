"""How well two tracks agree in time and space.

A Kalman filter takes the points of both as sightings of one smooth path, the second's with a bias and on a clock that
is off. Its likelihood is summed over the clock's offsets, and set against other stories: two vehicles that drift apart,
one that follows the other at a changing lag, and two that have nothing to do with each other.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from app.ragged import Array, spread
from app.tracks.compiled import compiled
from app.tracks.datum import METRES_A_DEGREE
from app.tracks.linking.bundle import Bundle

MOST_POINTS = 160  # of each track, evenly spread
MOTIONS = np.array([(15.0, 6.0), (40.0, 8.0), (120.0, 12.0), (400.0, 20.0), (3000.0, 25.0)])  # memory in s; m/s
NOISES_M, NOISE_PRIOR = np.array([12.0, 35.0, 90.0]), np.array([-1.5, 0.0, -1.5])
BIAS_M = 70.0
DRIFTS = (20.0, 400.0)  # m²/s
OFFSETS, FINER_OFFSETS = 25, 7
PARTS = 4  # of the time, each of which may have its own lag
STRAY_M, STRAY_SCORE = 2500.0, 30.0  # a point that is this far out, and this unlikely, moves nothing
FEATURES = 22
_PAIRS_AT_ONCE = 500


class Alignment(NamedTuple):
    features: Array  # a row for each pair
    offset_s: Array  # by which the second track's clock is ahead
    begin: Array  # of the time that they share
    end: Array


def align(tracks: Bundle, a: Array, b: Array, clock_s: float) -> Alignment:
    """For the pairs of tracks `a[i]` and `b[i]`. Which of a pair is first changes only the offset's sign."""
    flip = _flipped(tracks, a, b)
    a, b = np.where(flip, b, a), np.where(flip, a, b)
    begin, end = np.maximum(tracks.begins[a], tracks.begins[b]), np.minimum(tracks.ends[a], tracks.ends[b])

    def some(at: int) -> tuple[Array, Array]:
        its = slice(at, at + _PAIRS_AT_ONCE)
        return _features(_shared(tracks, a[its], b[its], begin[its], end[its], clock_s), clock_s)

    with ThreadPoolExecutor() as pool:
        features, offsets = map(np.concatenate, zip(*pool.map(some, range(0, len(a), _PAIRS_AT_ONCE)), strict=True))
    features = np.column_stack([features, np.maximum(end - begin, 0) / 60])
    return Alignment(np.arcsinh(features).astype(np.float32), np.where(flip, -offsets, offsets), begin, end)


def _flipped(tracks: Bundle, a: Array, b: Array) -> Array:
    """The denser track comes first. Ties go by the tracks' own values, so that no order of a file matters."""
    flip = np.zeros(len(a), np.bool_)
    for key in (tracks.lon[tracks.first[:-1]], tracks.begins, (tracks.ends - tracks.begins) / tracks.sizes):
        flip = np.where(key[a] == key[b], flip, key[a] > key[b])
    return flip


class _Pairs(NamedTuple):
    first: Array  # two tracks for each pair
    points: Array  # seconds, metres east and north, and the part of the time


def _shared(tracks: Bundle, a: Array, b: Array, begin: Array, end: Array, clock_s: float) -> _Pairs:
    """The points in the shared time, and one more at each end."""
    both = np.column_stack([a, b]).ravel()
    low, high = np.empty((2, len(both)), np.int64)
    for at, track in enumerate(both):
        first, its = tracks.first[track], tracks.seconds[tracks.first[track] : tracks.first[track + 1]]
        since, until = its.searchsorted(sorted((begin[at // 2] - clock_s, end[at // 2] + clock_s)))
        low[at], high[at] = first + max(since - 1, 0), first + min(until + 1, len(its))
    sizes = np.minimum(high - low, MOST_POINTS)
    place, side = spread(np.zeros_like(sizes), sizes)
    rows, pair = low[side] + place * (high - low - 1)[side] // np.maximum(sizes - 1, 1)[side], side // 2
    middle, seconds = ((low + high) // 2)[::2][pair], tracks.seconds[rows] - begin[pair]
    east = (tracks.lon[rows] - tracks.lon[middle]) * np.cos(np.radians(tracks.lat[middle])) * METRES_A_DEGREE
    north = (tracks.lat[rows] - tracks.lat[middle]) * METRES_A_DEGREE
    part = (seconds * PARTS // np.maximum(end - begin, 1)[pair]).clip(0, PARTS - 1)
    return _Pairs(np.append(0, sizes.cumsum()), np.column_stack([seconds, east, north, part]))


def _features(pairs: _Pairs, clock_s: float) -> tuple[Array, Array]:
    count = len(pairs.first) // 2
    each, sizes = np.arange(count), np.diff(pairs.first).reshape(count, 2)

    def run(sides: int, motion: Array, noise: Array, drift: float, offsets: Array) -> Array:
        results = np.zeros((count, offsets.shape[1], PARTS + 5))
        _filter(*pairs, sides, motion, noise, drift, offsets, results)
        return results

    def likelihood(results: Array) -> Array:
        total: Array = results[..., :PARTS].sum(axis=-1)
        return total

    none = np.zeros((count, 1))
    alone = np.array(
        [
            likelihood(run(side, np.tile(motion, (count, 1)), np.full((count, 2), noise), 0.0, none))[:, 0]
            for side in (1, 2)
            for motion in MOTIONS
            for noise in NOISES_M
        ]
    ).T.reshape(count, 2, len(MOTIONS), len(NOISES_M))
    chosen = (alone + NOISE_PRIOR).max(axis=3).sum(axis=1).argmax(axis=1)
    alone = alone[each, :, chosen]
    motion, noise = MOTIONS[chosen], NOISES_M[(alone + NOISE_PRIOR).argmax(axis=2)]
    apart = (alone + NOISE_PRIOR).max(axis=2).sum(axis=1)

    offsets, step = np.linspace(-1.2 * clock_s, 1.2 * clock_s, OFFSETS, retstep=True)
    coarse = run(3, motion, noise, 0.0, grid := np.tile(offsets, (count, 1)))
    prior = -2 * (offsets / clock_s) ** 2
    near = offsets[(likelihood(coarse) + prior).argmax(axis=1), None] + step * np.linspace(-0.6, 0.6, FINER_OFFSETS)
    fine = run(3, motion, noise, 0.0, near)
    peak = likelihood(fine).argmax(axis=1)
    offset, best = near[each, peak], fine[each, peak]
    same, steady = _summed(likelihood(fine) - 2 * (near / clock_s) ** 2), _summed(likelihood(coarse) + prior)
    halves = coarse[..., :PARTS].reshape(count, OFFSETS, 2, -1).sum(axis=3)
    rivals = [apart, steady]
    rivals += [_summed(likelihood(run(3, motion, noise, drift, grid[:, ::2].copy())) + prior[::2]) for drift in DRIFTS]
    rivals += [
        likelihood(run(3, motion * scale, noise * more, 0.0, offset[:, None].copy()))[:, 0]
        for scale, more in (((1, 0.5), 1), ((1, 2), 1), ((1, 1), 0.6), ((1, 1), 2))
    ]
    lags = [_summed(parts + prior[:, None]).sum(axis=1) - steady for parts in (halves, coarse[..., :PARTS])]
    scores, switches = best[:, PARTS : PARTS + 2].T
    features = [
        *(same - rival for rival in rivals),
        *lags,
        (same - apart) / sizes[:, 1],
        scores / np.maximum(switches, 1),
        best[:, PARTS + 2] / BIAS_M,
        *best[:, PARTS + 3 :].T,
        3 * np.abs(offset) / clock_s,
        chosen,
        *noise.T / 30,
        *sizes.T / 4,
    ]
    return np.column_stack(features), offset


def _summed(logs: Array) -> Array:
    """The log of the sum over the second axis."""
    top = logs.max(axis=1)
    total: Array = top + np.log(np.exp(logs - top[:, None]).sum(axis=1))
    return total


@compiled
def _filter(
    first: Array, points: Array, sides: int, motion: Array, noise: Array, drift: float, offsets: Array, out: Array
) -> None:
    """`sides` has a bit for each track of a pair. East and north each have a position, a velocity and a bias, with one
    covariance for both. Innovations are scored by Student's t with 4 degrees of freedom.

    It writes each part's log-likelihood; the scores at changes of track, and their count; the bias; the worst score;
    and the number of strays.
    """
    for pair in range(len(offsets)):
        memory, spread = motion[pair, 0], motion[pair, 1] ** 2
        for trial in range(offsets.shape[1]):
            i, j, last = first[2 * pair], first[2 * pair + 1], -1
            i_end, j_end = j if sides & 1 else i, first[2 * pair + 2] if sides & 2 else j
            x = vx = bx = y = vy = by = pv = pb = vb = then = 0.0
            pp, vv, bb = 1e9, spread, BIAS_M**2
            while i < i_end or j < j_end:
                if j >= j_end or (i < i_end and points[i, 0] <= points[j, 0] - offsets[pair, trial]):
                    at, side, now, i = i, 0, points[i, 0], i + 1
                else:
                    at, side, now, j = j, 1, points[j, 0] - offsets[pair, trial], j + 1
                if last >= 0:
                    kept = math.exp((then - now) / memory)
                    reach = memory * (1 - kept)
                    x, y, vx, vy = x + reach * vx, y + reach * vy, kept * vx, kept * vy
                    wander = memory * (2 * (now - then) - reach * (3 - kept))
                    pp += reach * (2 * pv + reach * vv) + spread * max(wander, 0.0)
                    pv = kept * (pv + reach * vv) + spread * reach * (1 - kept)
                    pb, vb = pb + reach * vb, kept * vb
                    vv, bb = kept * kept * (vv - spread) + spread, bb + drift * (now - then)
                then = now
                east, north = points[at, 1] - x - side * bx, points[at, 2] - y - side * by
                gain_p, gain_v, gain_b = pp + side * pb, pv + side * vb, pb + side * bb
                variance = gain_p + side * gain_b + noise[pair, side] ** 2
                miss = east * east + north * north
                score = miss / variance
                out[pair, trial, int(points[at, 3])] -= math.log(variance * (1 + score / 4) ** 3)
                if score > STRAY_SCORE and miss > STRAY_M**2:
                    out[pair, trial, PARTS + 4] += 1
                    continue
                if last == 1 - side:
                    out[pair, trial, PARTS] += min(score, STRAY_SCORE)
                    out[pair, trial, PARTS + 1] += 1
                    out[pair, trial, PARTS + 3] = max(out[pair, trial, PARTS + 3], score)
                last, east, north = side, east / variance, north / variance
                x, vx, bx = x + gain_p * east, vx + gain_v * east, bx + gain_b * east
                y, vy, by = y + gain_p * north, vy + gain_v * north, by + gain_b * north
                pp, pv = pp - gain_p * gain_p / variance, pv - gain_p * gain_v / variance
                pb, vv = pb - gain_p * gain_b / variance, vv - gain_v * gain_v / variance
                vb, bb = vb - gain_v * gain_b / variance, bb - gain_b * gain_b / variance
            out[pair, trial, PARTS + 2] = math.sqrt(bx * bx + by * by)
