"""Groups of different lengths, laid end to end."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def offsets(counts: Array) -> Array:
    """Where each group begins, and last where the final one ends."""
    return np.append(0, counts.cumsum()).astype(np.int64)


def owners(first: Array) -> Array:
    """The group of each item, from the groups' offsets."""
    return np.arange(len(first) - 1).repeat(np.diff(first))


def runs(values: Array) -> Array:
    """The offsets of the runs of equal values, none of which is negative."""
    return np.flatnonzero(np.diff(values, prepend=-1, append=-1))


def spread(starts: Array, lengths: Array) -> tuple[Array, Array]:
    """Every index of the ranges, and the range that each belongs to.

    >>> spread(np.array([5, 0]), np.array([2, 1]))
    (array([5, 6, 0]), array([0, 0, 1]))
    """
    owners = np.arange(len(starts)).repeat(lengths)
    return np.arange(len(owners)) + (starts + lengths - lengths.cumsum())[owners], owners


def ranges(starts: Array, lengths: Array) -> Array:
    return spread(starts, lengths)[0]


def thinned(places: Array, most: int) -> list[list[float]]:
    """For drawing: evenly spread, with both ends.

    >>> thinned(np.arange(10.0).reshape(5, 2), 3)
    [[0.0, 1.0], [4.0, 5.0], [8.0, 9.0]]
    """
    kept: list[list[float]] = (
        places[np.linspace(0, len(places) - 1, min(len(places), most), dtype=int)].round(6).tolist()
    )
    return kept
