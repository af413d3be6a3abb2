"""Makes labelled pairs from unlabelled tracks: two poor sightings of one track, or of two that are alike."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from app.ragged import Array, offsets, owners, spread
from app.tracks.datum import METRES_A_DEGREE
from app.tracks.linking.bundle import Bundle, cleaned, joined

FEWEST_POINTS, MOST_POINTS = 8, 400  # of a stretch that pairs are made of
SILENCE_SECONDS = 1800
OUTLINE_POINTS = 16
RANKS = (0.55, 0.15, 0.1, 0.1)  # the chance that a false pair takes the most alike, the next, ...; else any track
LONGEST_STEP = 8
NOISE_M, BIAS_M, STRAY_SHARE, STRAY_M = (8, 50), (10, 80), (0, 0.08), (5000, 10_000)  # ranges
CUT_SHARE, BETWEEN_SHARE = 0.2, 0.25
GLIMPSE_SHARE, GLIMPSE_POINTS = 0.08, (1, 5)  # sightings of a few points, as cameras give
ELSEWHERE_SHARE, ELSEWHERE_LOG_M = 0.08, (2.7, 5.3)  # of false pairs, whose second track is moved 0.5 to 200 km


class Pairs(NamedTuple):
    tracks: Bundle
    a: Array
    b: Array
    same: Array


def stretches_of(tracks: Bundle) -> Bundle:
    """Long logs are cut up. What is short, or gets nowhere, is left out."""
    begins = np.diff(tracks.seconds, prepend=0) > SILENCE_SECONDS
    begins |= (np.arange(len(begins)) - tracks.first[owners(tracks.first)]) % MOST_POINTS == 0
    cut = Bundle(np.append(np.flatnonzero(begins), len(begins)), tracks.seconds, tracks.lon, tracks.lat)
    extent = sum(
        np.maximum.reduceat(axis, cut.first[:-1]) - np.minimum.reduceat(axis, cut.first[:-1])
        for axis in (cut.lon, cut.lat)
    )
    return cut.take(np.flatnonzero((cut.sizes >= FEWEST_POINTS) & (extent * METRES_A_DEGREE > 300)))


def make_pairs(source: Bundle, count: int, clock_s: float, rng: np.random.Generator) -> Pairs:
    """Half are true. A false pair's second track is moved to start with the first, and both kinds are cut to the
    shorter of the two, so that neither start nor duration gives the answer away.
    """
    own, same = rng.integers(len(source), size=count), np.arange(count) % 2 == 0
    rival = _rivals(source, own, rng)
    lasts = source.ends - source.begins
    span, begin = np.minimum(lasts[own], lasts[rival]), source.begins[own]
    a, b = (sightings(source, which, begin, span, clock_s, rng) for which in (own, np.where(same, own, rival)))
    away = 10 ** rng.uniform(*ELSEWHERE_LOG_M, count) * (~same & (rng.random(count) < ELSEWHERE_SHARE))
    b = replace(b, lon=b.lon + away[owners(b.first)] / METRES_A_DEGREE / np.cos(np.radians(b.lat)))
    return Pairs(cleaned(joined(a, b)), np.arange(count), count + np.arange(count), same)


def _rivals(source: Bundle, own: Array, rng: np.random.Generator) -> Array:
    rows = np.linspace(source.first[:-1], source.first[1:] - 1, OUTLINE_POINTS, axis=1).astype(np.int64)
    outlines = np.hstack([source.lon[rows], source.lat[rows]])
    asked, which = np.unique(own, return_inverse=True)
    alike = cKDTree(outlines).query(outlines[asked], min(len(RANKS) + 1, len(source)))[1][which]
    rank = 1 + rng.choice(len(RANKS) + 1, len(own), p=(*RANKS, 1 - sum(RANKS)))
    near = alike[np.arange(len(own)), np.minimum(rank, alike.shape[1] - 1)]
    anyone = (own + rng.integers(1, len(source), len(own))) % len(source)
    return np.where((rank > len(RANKS)) | (near == own), anyone, near)


def sightings(
    source: Bundle, which: Array, begin: Array, span: Array, clock_s: float, rng: np.random.Generator
) -> Bundle:
    """What another device would record of the first `span` seconds of each track, had it begun at `begin`."""
    count, tracks = len(which), source.take(which)
    since = tracks.seconds - tracks.begins[owner := owners(tracks.first)]
    sizes = np.bincount(owner[since <= span[owner]], minlength=count)
    used = np.ceil(sizes * np.where(rng.random(count) < CUT_SHARE, rng.uniform(0.6, 1, count), 1))
    step = np.minimum(rng.integers(1, LONGEST_STEP + 1, count), np.maximum(used // 3, 1))
    step = np.where(rng.random(count) < GLIMPSE_SHARE, np.ceil(used / rng.integers(*GLIMPSE_POINTS, count)), step)
    phase = rng.random(count) * step
    phase = np.minimum(np.where(rng.random(count) < BETWEEN_SHARE, phase, phase // 1), used - 1)
    seen = ((used - 1 - phase) // step).astype(np.int64) + 1
    place, track = spread(np.zeros_like(seen), seen)
    at = (tracks.first[:-1] + np.round(rng.random(count) * (sizes - used)) + phase)[track] + place * step[track]
    seconds, lon, lat = (np.interp(at, np.arange(len(since)), column) for column in (since, tracks.lon, tracks.lat))

    error = rng.normal(size=(2, len(at))) * rng.uniform(*NOISE_M, count)[track]
    error += (rng.normal(size=(2, count)) * rng.uniform(*BIAS_M, count))[:, track]
    far = rng.uniform(*STRAY_M, len(at)) * (rng.random(len(at)) < rng.uniform(*STRAY_SHARE, count)[track])
    angle = rng.uniform(0, 2 * np.pi, len(at))
    east, north = (error + far * [np.cos(angle), np.sin(angle)]) / METRES_A_DEGREE
    clock = rng.uniform(-clock_s / 2, clock_s / 2, count)
    return Bundle(offsets(seen), seconds + (begin + clock)[track], lon + east / np.cos(np.radians(lat)), lat + north)
