"""Route families: ART1's categories, joined where only noise, sparse points or the grid keeps them apart."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from app.ragged import Array
from app.tracks.corridors.art1 import MAX_CATEGORIES, NONE, art1
from app.tracks.corridors.patterns import Patterns, distinct
from app.tracks.corridors.profiles import Profiles

BATCH = 1000  # runs that new families are learnt from at a time
FEWEST_RUNS, SMALLEST_SHARE = 3, 0.03  # a family below either, beside a similar one, is that one's strays
LENIENCY = 3.5  # how many times as much of a stray may be off the route
PASSES = 3
_MOST_ROUNDS = 20


class Evidence(Protocol):
    """What is known of some runs, as patterns."""

    @property
    def sightings(self) -> Patterns:
        """Where each run certainly was."""

    def lines(self, rows: Array) -> Patterns:
        """The way that these runs seem to have gone."""

    def bands(self, rows: Array) -> Patterns:
        """Everywhere that they may have been, in the codes of the sightings."""


def _shuffled(sightings: Patterns) -> Array:
    """An order of the runs that is as good as random, and the same in whichever order they came."""
    mixed = sightings.codes.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    return np.add.reduceat(mixed ^ (mixed >> np.uint64(32)), sightings.starts[:-1]).argsort(kind="stable")


def learn(
    evidence: Evidence,
    rows: Array,
    vigilance: float,
    known: Profiles | None,
    sizes: Array,
    progress: Callable[[float], None] = lambda _: None,
) -> tuple[Array, Profiles]:
    """The family of each of these runs, and the families: the known ones, of these sizes, unchanged; then new ones."""
    sightings = evidence.sightings.take(rows)
    pending, needed = _shuffled(sightings), vigilance
    for _ in range(_MOST_ROUNDS):
        if known:
            labels, fits = known.likeliest(sightings.take(pending), sizes)
            sizes = sizes + np.bincount(labels[fits >= needed], minlength=len(sizes))
            pending = pending[fits < needed]
        progress(1 - len(pending) / len(rows))
        if not len(pending) or len(sizes) >= MAX_CATEGORIES:
            break
        found, counts = _discover(evidence, rows[pending[:BATCH]], vigilance)
        old, known = len(sizes), known + found if known else found
        leaders = _leaders(known, np.append(sizes, counts * max(len(pending) / BATCH, 1)), vigilance, True, old)
        kept = np.flatnonzero(leaders == np.arange(len(leaders)))[:MAX_CATEGORIES]
        if not (counts[kept[old:] - old] >= FEWEST_RUNS).any():
            needed = _lenient(vigilance)
        known, sizes, pending = known.rows(kept), np.append(sizes, counts)[kept], pending[BATCH:]
    assert known is not None
    labels, fits = known.likeliest(sightings, sizes)
    if len(pending) or len(sizes) >= MAX_CATEGORIES:
        labels[fits < _lenient(vigilance)] = NONE
    return labels, known


def _lenient(vigilance: float) -> float:
    return max(1 - LENIENCY * (1 - vigilance), vigilance / 2)


def _discover(evidence: Evidence, rows: Array, vigilance: float) -> tuple[Profiles, Array]:
    """The families of these runs and their sizes, largest first."""
    rows = rows[np.argsort(-evidence.sightings.sizes[rows], kind="stable")]
    sightings, bands = evidence.sightings.take(rows), evidence.bands(rows)
    vocabulary = distinct(bands.codes)
    matrices = bands.matrix(vocabulary), sightings.matrix(vocabulary)

    def joined(labels: Array) -> tuple[Profiles, Array]:
        for strays in (False, True):
            while True:
                labels = _by_size(labels)
                profiles, sizes = Profiles.of(vocabulary, *matrices, labels), np.bincount(labels)
                leaders = _leaders(profiles, sizes, vigilance, strays)
                if len(np.unique(leaders)) == len(leaders):
                    break
                labels = leaders[labels]
        return profiles, sizes

    profiles, sizes = joined(art1(evidence.lines(rows), vigilance)[0])
    for _ in range(PASSES):
        labels, fits = profiles.likeliest(sightings, sizes)
        profiles, sizes = joined(np.where(fits >= vigilance, labels, len(sizes) + np.arange(len(rows))))
    return profiles, sizes


def _by_size(labels: Array) -> Array:
    """The same groups, numbered from the largest; of equals, from the one that comes first."""
    _, firsts, places, sizes = np.unique(labels, return_index=True, return_inverse=True, return_counts=True)
    return np.lexsort((firsts, -sizes)).argsort()[places]


def _leaders(profiles: Profiles, sizes: Array, vigilance: float, strays: bool, fixed: int = 0) -> Array:
    """For each family the earlier one that it belongs to, or itself. The first `fixed` stay as they are."""
    within = profiles.within()
    alike = (within + within.T) / 2
    # Two routes fork only if each leaves the other. One that merely lacks a corner or a gantry is the same route.
    contained = (np.maximum(within, within.T) >= 1 - (1 - vigilance) / 4) & (alike >= _lenient(vigilance))
    joins = (alike >= vigilance - 1e-5) | contained
    if strays:
        joins |= (within >= _lenient(vigilance)) & (sizes[:, None] < np.maximum(FEWEST_RUNS, SMALLEST_SHARE * sizes))
    leaders = np.arange(len(sizes))
    leads = leaders < fixed
    for family in range(fixed, len(sizes)):
        options = np.flatnonzero(joins[family] & leads)
        if len(options):
            leaders[family] = options[alike[family, options].argmax()]
        else:
            leads[family] = True
    return leaders
