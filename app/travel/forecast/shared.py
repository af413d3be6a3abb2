"""The default method: one network for all segments and classes, which sees the road up and downstream."""

from typing import NamedTuple, Self

import msgspec
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from app.travel.forecast.features import HORIZON, STALE_STEPS, Features, ahead
from app.travel.forecast.neighbours import Neighbours
from app.travel.forecast.perceptron import BATCH, Examples, Perceptron
from app.travel.forecast.profile import Profile
from app.travel.grid import STEPS_A_DAY, Floats, Grid, Ints

JAM = np.log(1.5)  # the delay from which a segment is jammed
JAM_WEIGHT = 1.5  # of an error in a jam; relative error alone rewards forecasts that are too hopeful
HORIZON_WEIGHTS = np.where(np.arange(HORIZON) < 12, 1, 0.3)
SLOW, SLOW_BOOST = 0.25, 5  # moments that lead to such a delay are drawn so many times as often
BUSY_POWER = 0.75  # a series counts for its traffic to this power
EXAMPLES = 2_000_000  # drawn; those that would be drawn twice are kept once
EPOCHS = 3
CELLS_A_DAY = 600_000  # series times origins, from which the examples are drawn
_ROWS_AT_ONCE = 2048


class Shared(msgspec.Struct, frozen=True, tag="shared"):
    neighbours: Neighbours
    network: Perceptron

    @classmethod
    def fit(cls, grid: Grid, held_out: Profile) -> Self:
        random, neighbours = np.random.default_rng(0), Neighbours.of(grid.series, held_out.peaks)
        examples = _examples(grid, held_out, neighbours, random)
        batches = 1 + EPOCHS * len(examples.keys) // BATCH
        return cls(neighbours, Perceptron.trained(examples, int(_keys(neighbours).max()) + 1, batches, random))

    def delays(self, grid: Grid, origins: Ints, profile: Profile) -> Floats:
        """A segment that has been silent for a while is taken to be as usual: its feed may be down."""
        features, keys = Features(grid, origins, profile, self.neighbours), _keys(self.neighbours)
        delays = features.usual(np.arange(len(origins))[:, None], np.arange(len(keys)))
        seen = np.isfinite(grid.speeds[:, (origins - grid.first)[:, None] - np.arange(2 * STALE_STEPS)]).sum(2)
        at, series = np.nonzero(self.neighbours.summed(seen.T.astype(np.float32))[:, self.neighbours.segments])
        for start in range(0, len(at), _ROWS_AT_ONCE):
            some = at[start : start + _ROWS_AT_ONCE], series[start : start + _ROWS_AT_ONCE]
            delays[some] += self.network(features.rows(*some), keys[some[1]])
        return delays


class _Draw(NamedTuple):
    origins: Ints
    at: Ints  # of each example, among the origins
    series: Ints
    weights: Floats


def _keys(neighbours: Neighbours) -> Ints:
    return np.stack([neighbours.segments, len(neighbours.around) + neighbours.classes], 1)


def _examples(grid: Grid, profile: Profile, neighbours: Neighbours, random: np.random.Generator) -> Examples:
    """They take most of a fit's memory, so they are written in place, a day at a time."""
    days = [grid.between(first, first + STEPS_A_DAY + HORIZON - 1) for first in grid.steps[::STEPS_A_DAY].tolist()]
    days = [day for day in days if np.isfinite(day.speeds[:, 1:]).any()]
    draws = [_drawn(day, profile, EXAMPLES // len(days), random) for day in days]
    series = np.concatenate([draw.series for draw in draws])
    inputs = np.empty((len(series), Features.COUNT), np.float16)
    targets, weights = np.empty((2, len(series), HORIZON), np.float16)
    end = 0
    for day, draw in zip(days, draws, strict=True):
        features = Features(grid, day.first + draw.origins, profile, neighbours)
        some = slice(end, end := end + len(draw.at))
        actual = ahead(profile.delays(day.speeds), draw.origins[draw.at], draw.series)
        inputs[some] = features.rows(draw.at, draw.series)
        targets[some] = np.nan_to_num(actual - features.usual(draw.at, draw.series))
        weights[some] = np.where(actual >= JAM, JAM_WEIGHT, np.isfinite(actual)) * HORIZON_WEIGHTS * draw.weights
    return Examples(inputs, _keys(neighbours)[series], targets, weights)


def _drawn(day: Grid, profile: Profile, count: int, random: np.random.Generator) -> _Draw:
    """Moments near a jam are rare and teach the most. They are favoured, and their weights make up for that."""
    origins = np.sort(random.permutation(STEPS_A_DAY)[: 1 + CELLS_A_DAY // len(day.speeds)])
    delays = profile.delays(day.speeds)
    slow = sliding_window_view(delays > SLOW, HORIZON + 1, 0)[origins].any(2)
    worth = sliding_window_view(np.isfinite(delays[1:]), HORIZON, 0)[origins].any(2) * profile.peaks**BUSY_POWER
    wanted = worth * np.where(slow, SLOW_BOOST, 1)
    chances = wanted * count / (wanted.sum() or 1)
    at, series = np.nonzero(random.random(chances.shape) < chances)
    weights = worth[at, series] / chances[at, series].clip(max=1)
    return _Draw(origins, at, series, weights[:, None] * len(weights) / (weights.sum() or 1))
