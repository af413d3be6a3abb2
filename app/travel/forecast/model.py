"""A fitted forecaster: each series' usual speeds, and a method that says how the next steps will differ from them."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Literal
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from app.extras import require
from app.travel.forecast.arima import Arima
from app.travel.forecast.fading import Fading
from app.travel.forecast.features import HORIZON as HORIZON
from app.travel.forecast.features import RECENT_STEPS as RECENT_STEPS
from app.travel.forecast.profile import SATURDAY, Profile, Week, profiles
from app.travel.forecast.shared import Shared
from app.travel.grid import FASTEST_KMH, SERIES, SLOWEST_KMH, STEPS_A_DAY, Floats, Grid, Ints, filled, rows_of
from app.travel.stored import Stored

Method = Literal["best", "arima"]
LEAST_STEPS, LEAST_SPEEDS = 2 * STEPS_A_DAY + 1, 20_000  # for the network to learn from


@dataclass(frozen=True)
class Forecast:
    series: pl.DataFrame  # the model's, then those that only the recent grid has
    first: int  # the step of the first column
    speeds: Floats  # [series, steps]; NaN only for a series of which no speed was ever seen


class Model(Stored, frozen=True):
    names: list[tuple[str, str, str | None]]
    profile: Profile
    forecaster: Shared | Fading | Arima

    @property
    def method(self) -> Method:
        return "arima" if isinstance(self.forecaster, Arima) else "best"

    @property
    def series(self) -> pl.DataFrame:
        return pl.DataFrame(self.names, dict.fromkeys(SERIES, pl.String), orient="row")

    def usual(self, steps: Ints) -> Floats:
        """[series, steps]: the speeds to expect when nothing recent is known."""
        speeds: Floats = (self.profile.speeds * np.exp(-self.profile.at(steps))).T
        return speeds

    def forecast(self, recent: Grid, steps: int = HORIZON) -> Forecast:
        """The steps after `recent.last`, from the RECENT_STEPS up to it."""
        known = self.series
        series = pl.concat([known, recent.series.filter(rows_of(recent.series, known) < 0)])
        recent = recent.between(recent.last - RECENT_STEPS + 1, recent.last).for_series(series)
        return Forecast(series, recent.last + 1, self.replay(recent, np.array([recent.last]), np.arange(steps) + 1)[0])

    def replay(self, grid: Grid, origins: Ints, leads: Ints) -> Floats:
        """[origin, series, lead]: the speeds so many steps after each origin, from the RECENT_STEPS up to it.

        The grid begins with the model's series. One that the model has no speeds for stays at its latest.
        """
        grid, count = grid.between(int(origins.min()) - RECENT_STEPS + 1, int(origins.max())), len(self.names)
        speeds = np.full((len(origins), len(grid.speeds), len(leads)), np.nan, np.float32)
        if count and (near := leads <= HORIZON).any():
            own = Grid(grid.series[:count], grid.first, grid.speeds[:count], grid.volumes[:count])
            with threadpool_limits(1):
                delays = self.forecaster.delays(own, origins, self.profile)[..., leads[near] - 1]
            speeds[:, :count, near] = self.profile.speeds[:, None] * np.exp(-delays.clip(-6, 6))
        if count and (far := leads > HORIZON).any():
            usual = self.usual((origins[:, None] + leads[far]).ravel())
            speeds[:, :count, far] = usual.reshape(count, len(origins), -1).swapaxes(0, 1)
        latest = filled(grid.speeds, RECENT_STEPS - 1)[:, origins - grid.first].T[..., None]
        return np.where(np.isnan(speeds), latest, speeds).clip(SLOWEST_KMH, FASTEST_KMH)


def fit(
    grid: Grid,
    zone: ZoneInfo,
    method: Method = "best",
    is_rest_day: Callable[[date], bool] = lambda day: day.weekday() >= SATURDAY,
) -> Model:
    """The same grid always gives the same model."""
    if method == "arima":
        require("travel")
    with threadpool_limits(1):  # the matrices are too small to gain from BLAS's threads
        usual, held_out = profiles(grid, Week.of(zone, is_rest_day, grid))
        seen, names = np.isfinite(grid.speeds), grid.series.rows()
        if method == "arima":
            return Model(names, usual, Arima.fit(grid))
        is_enough = seen.any(0).sum() >= LEAST_STEPS and seen.sum() >= LEAST_SPEEDS
        return Model(names, usual, Shared.fit(grid, held_out) if is_enough else Fading())
