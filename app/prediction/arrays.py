"""Small tools that keep the work of a whole batch inside numpy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def find(keys: Array, wanted: Array) -> Array:
    """The place of each wanted value among sorted keys, or -1."""
    if not len(keys):
        return np.full(wanted.shape, -1)
    places = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
    return np.where(keys[places] == wanted, places, -1)


def largest(values: Array, count: int) -> Array:
    """The columns of each row's largest values, largest first."""
    if values.shape[1] <= 4 * count:
        return (-values).argsort(axis=1, kind="stable")[:, :count]
    columns = (-values).argpartition(count, axis=1)[:, :count]
    rows = np.arange(len(values))[:, None]
    return columns[rows, (-values[rows, columns]).argsort(axis=1, kind="stable")]


def columns(*values: Any) -> Array:
    """A float32 matrix, quicker than `column_stack` for many short columns."""
    return np.array(values, np.float32).T


def normalised(rows: Array) -> Array:
    """Rows that add up to one, or to nothing."""
    shares: Array = rows / np.maximum(rows.sum(axis=1, keepdims=True), 1e-30)
    return shares
