"""Forecasts of the past, each made from nothing later than it could have had."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import ceil

import numpy as np
import polars as pl

from app.travel.forecast.model import RECENT_STEPS, Model
from app.travel.grid import SERIES, STEP, STEP_MINUTES, STEPS_A_DAY, Floats, Grid, Ints, rows_of, times_of

ASSUMED_KMH = 90
_CELLS_AT_ONCE = 300_000


@dataclass(frozen=True)
class Backtest:
    """One model, fitted on what was known for the first forecast, and the data to replay it on."""

    model: Model
    grid: Grid  # the model's series, then the others
    targets: Ints
    lead: int  # steps

    def frames(self) -> Iterator[pl.DataFrame]:
        """A row for every series and target, in order of time.

        A series with no speed to go by borrows that of its segment's other classes, or else is assumed.
        """
        series, at_once = self.grid.series, 1 + _CELLS_AT_ONCE // len(self.grid.speeds)
        for start in range(0, len(self.targets), at_once):
            targets = self.targets[start : start + at_once]
            speeds: Floats = self.model.replay(self.grid, targets - self.lead, np.array([self.lead]))
            own = pl.col("speed_kmh")
            others = own.mean().over("time", "from_id", "to_id")
            basis = pl.when(own.is_not_null()).then(pl.lit("own")).when(others.is_not_null()).then(pl.lit("borrowed"))
            yield (
                times_of(targets)
                .to_frame()
                .join(series, how="cross", maintain_order="left_right")
                .with_columns(pl.Series("speed_kmh", speeds.ravel(), pl.Float64, nan_to_null=True))
                .with_columns(pl.coalesce(own, others, ASSUMED_KMH), basis=basis.otherwise(pl.lit("assumed")))
            )


def prepare(observations: pl.DataFrame, since: int, minutes: int, days: int, fit: Callable[[Grid], Model]) -> Backtest:
    """For each five minutes from `since`, in microseconds, to the last observation. `days` of history are fitted on.

    A row stamped between two steps counts from the later one, so that it is never used early.
    """
    stamped = observations.with_columns((pl.col("time") + pl.duration(microseconds=STEP - 1)).dt.truncate("5m"))
    first, lead = -(-since // STEP), ceil(minutes / STEP_MINUTES)
    steps = stamped["time"].dt.epoch("us") // STEP
    earliest, last = int(steps.to_numpy().min()), int(steps.to_numpy().max())
    model = fit(Grid.of(stamped, max(earliest, first - lead + 1 - days * STEPS_A_DAY), first - lead))
    grid, known = Grid.of(stamped, first - lead - RECENT_STEPS + 1, last), model.series
    every = observations.select(SERIES).unique().sort(SERIES)
    series = pl.concat([known, every.filter(rows_of(every, known) < 0)])
    return Backtest(model, grid.for_series(series), np.arange(first, last + 1), lead)
