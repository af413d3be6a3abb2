"""A small neural network in numpy. It learns a correction to a sensible estimate, and starts from none.

Rows belong to queries. Besides its own features a row sees its query's, and a learnt vector for each of its ids.
scikit-learn's networks have neither these nor our losses, and boosted trees are ten times slower to ask.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from scipy import sparse

from app.prediction.arrays import Array
from app.ragged import spread

LEAST_QUERIES = 500  # with fewer, nothing is learnt
LEAST_ROWS_AN_ID = 100
BATCH = 256
CHECKED = 0.1  # the share of the queries that decides whether the correction is one
_DECAY, _RATE = 0.15, 0.01


@dataclass(frozen=True)
class Rows:
    own: Array  # by row and feature
    shared: Array  # by query and feature
    query: Array  # of each row, ascending
    ids: Array  # by row and kind; no two kinds share a number


def numbered_apart(*kinds: tuple[Array, int]) -> Array:
    """`Rows.ids`, from the numbers of each kind and how many there can be."""
    numbers, sizes = zip(*kinds, strict=True)
    ids: Array = np.array(numbers).T + np.cumsum([0, *sizes[:-1]])
    return ids


# Takes the output for some rows, their numbers and where each query's begin. Gives the loss and its gradient.
Loss = Callable[[Array, Array, Array], tuple[float, Array]]


class Net(msgspec.Struct):
    """The first layer's weights are for features as they come; they are standardised only while learning."""

    places: np.ndarray  # of each id's vector; 0, a vector of zeros, for a rare one
    vectors: np.ndarray
    own: np.ndarray
    shared: np.ndarray
    bias: np.ndarray
    hidden: np.ndarray
    hidden_bias: np.ndarray
    out: np.ndarray

    def __call__(self, rows: Rows) -> Array:
        return self.layers(rows)[-1]

    def layers(self, rows: Rows) -> tuple[Array, Array, Array]:
        first = rows.own @ self.own
        first += (rows.shared @ self.shared + self.bias).take(rows.query, axis=0)
        for places in self.places.take(rows.ids.T, mode="clip"):
            first += self.vectors.take(places, axis=0)
        second = np.maximum(first, 0, out=first) @ self.hidden
        second += self.hidden_bias
        return first, second, np.maximum(second, 0, out=second) @ self.out


def fit_net(rows: Rows, loss: Loss, outputs: int, width: int, epochs: int) -> Net | None:
    """Adam with a falling rate. None if there is too little to learn from, or the result is no better than nothing."""
    queries, random = len(rows.shared), np.random.default_rng(0)
    lengths = np.bincount(rows.query, minlength=queries)
    starts, order = lengths.cumsum() - lengths, random.permutation(np.flatnonzero(lengths))
    if len(order) < LEAST_QUERIES:
        return None
    checking, learning = np.split(order, [min(int(CHECKED * len(order)), 2000)])
    (own, own_mean, own_scale), (shared, shared_mean, shared_scale) = _standard(rows.own), _standard(rows.shared)
    ids = np.ascontiguousarray(rows.ids)
    common = np.append(np.bincount(rows.ids.ravel()) >= LEAST_ROWS_AN_ID, False)

    def weights(*shape: int, scale: float) -> Array:
        return (scale * random.standard_normal(shape)).astype(np.float32)

    inputs = (own.shape[1] + shared.shape[1]) ** -0.5
    net = Net(
        places=common.cumsum() * common,
        vectors=weights(common.sum() + 1, width, scale=0),
        own=weights(own.shape[1], width, scale=inputs),
        shared=weights(shared.shape[1], width, scale=inputs),
        bias=weights(width, scale=0),
        hidden=weights(width, width // 2, scale=(2 / width) ** 0.5),
        hidden_bias=weights(width // 2, scale=0) + 0.1,
        out=weights(width // 2, outputs, scale=0),
    )

    def part(chosen: Array) -> tuple[Rows, Array, Array]:
        numbers, query = spread(starts[chosen], lengths[chosen])
        taken = Rows(own.take(numbers, axis=0), shared[chosen], query, ids.take(numbers, axis=0))
        return taken, numbers, lengths[chosen].cumsum() - lengths[chosen]

    batches = [
        chosen
        for _ in range(epochs)
        for chosen in np.array_split(random.permutation(learning), max(len(learning) // BATCH, 20))
    ]
    moments: dict[str, tuple[Any, Any]] = {}
    for step, chosen in enumerate(batches, 1):
        taken, numbers, firsts = part(chosen)
        rate = _RATE * min(step / 20, 1) * (1 - step / (len(batches) + 1))
        for name, gradient in _gradients(net, taken, lambda output: loss(output, numbers, firsts)[1], firsts).items():  # noqa: B023
            mean, square = moments.get(name, (0, 0))
            mean, square = moments[name] = 0.9 * mean + 0.1 * gradient, 0.99 * square + 0.01 * gradient**2
            value = getattr(net, name)
            value -= rate * (mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-4) + _DECAY * value)
        net.vectors[0] = 0

    taken, numbers, firsts = part(checking)
    output = net(taken)
    if not loss(output, numbers, firsts)[0] < loss(0 * output, numbers, firsts)[0]:
        return None
    net.own /= own_scale[:, None]
    net.shared /= shared_scale[:, None]
    net.bias -= own_mean @ net.own + shared_mean @ net.shared
    return net


def _standard(features: Array) -> tuple[Array, Array, Array]:
    """A feature that never varied is given no weight, so that it cannot surprise later."""
    sample = features[:: max(len(features) // 50_000, 1)].astype(np.float64)
    mean, spread_ = sample.mean(axis=0).astype(np.float32), sample.std(axis=0).astype(np.float32)
    scale = np.where(spread_ > 1e-4, np.maximum(spread_, 0.05), np.inf).astype(np.float32)
    return np.ascontiguousarray((features - mean) / scale), mean, scale


def _gradients(net: Net, rows: Rows, of_output: Callable[[Array], Array], firsts: Array) -> dict[str, Array]:
    first, second, output = net.layers(rows)
    at_output = of_output(output).astype(np.float32)
    at_second = (at_output @ net.out.T) * (second > 0)
    at_first = (at_second @ net.hidden.T) * (first > 0)
    count, kinds = rows.ids.shape
    ones = np.ones(count * kinds, np.float32)
    places = net.places.take(rows.ids, mode="clip").ravel()
    by_id = sparse.csc_array((ones, places, np.arange(0, count * kinds + 1, kinds)), (len(net.vectors), count))
    at_query = sparse.csr_array((ones[:count], np.arange(count), np.append(firsts, count))) @ at_first
    return {
        "vectors": by_id @ at_first,
        "own": rows.own.T @ at_first,
        "shared": rows.shared.T @ at_query,
        "bias": at_query.sum(axis=0),
        "hidden": first.T @ at_second,
        "hidden_bias": ones[:count] @ at_second,
        "out": second.T @ at_output,
    }
