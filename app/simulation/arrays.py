"""Array types, and the two ways in which the simulator draws from a distribution."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def shares(weights: ArrayLike) -> Floats:
    """Scale weights so that they add up to one along the last axis."""
    array = np.asarray(weights, dtype=np.float64)
    scaled: Floats = array / array.sum(axis=-1, keepdims=True)
    return scaled


def draw(rng: np.random.Generator, weights: ArrayLike, count: int) -> Ints:
    """Draw indices in proportion to their weights."""
    chances = shares(weights)
    return rng.choice(len(chances), size=count, p=chances)


def quantile_by_row(table: Floats, rows: Ints, levels: Floats) -> Ints:
    """For each of `rows`, the column at which that row's distribution in `table` reaches the given level.

    >>> quantile_by_row(np.array([[0.5, 0.5], [0.0, 1.0]]), np.array([0, 0, 1]), np.array([0.2, 0.7, 0.2]))
    array([0, 1, 1])
    """
    running = table.cumsum(axis=1)
    stacked = running / running[:, -1:] + np.arange(len(table))[:, None]
    columns: Ints = np.searchsorted(stacked.ravel(), rows + levels, side="right") - rows * table.shape[1]
    return columns
