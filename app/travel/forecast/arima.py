"""The paper's forecaster: an ARIMA model of each series' travel time, which knows nothing of the others."""

import warnings
from typing import Self

import msgspec
import numpy as np

from app.travel.forecast.features import HORIZON, RECENT_STEPS, ahead
from app.travel.forecast.profile import Profile
from app.travel.grid import Floats, Grid, Ints, filled

AR, MA = 1, 1  # orders, on first differences
LONG_AR = 20  # the order of the first regression, which estimates the shocks
LEAST_STEPS = 72  # with a speed; a series with fewer stays at its last value


class Arima(msgspec.Struct, frozen=True, tag="arima"):
    """It works on delays, which are logarithms, so that no travel time is forecast to be negative."""

    parameters: np.ndarray  # [series, AR + MA]

    @classmethod
    def fit(cls, grid: Grid) -> Self:
        """By the Hannan-Rissanen regressions, which take a small part of the time of maximum likelihood."""
        from statsmodels.tsa.arima.estimators.hannan_rissanen import hannan_rissanen

        parameters = np.zeros((len(grid.speeds), AR + MA), np.float32)
        for row in np.flatnonzero(np.isfinite(grid.speeds).sum(1) >= LEAST_STEPS):
            changes = np.diff(-np.log(filled(grid.speeds[row], RECENT_STEPS), dtype=np.float64))
            if np.count_nonzero(changes := changes[np.isfinite(changes)]) < LEAST_STEPS // 2:
                continue
            with warnings.catch_warnings(action="ignore"):
                found, _ = hannan_rissanen(changes, AR, MA, demean=False, unbiased=False, initial_ar_order=LONG_AR)
            if found.is_stationary and found.is_invertible:
                parameters[row] = *found.ar_params, *found.ma_params
        return cls(parameters)

    def delays(self, grid: Grid, origins: Ints, profile: Profile) -> Floats:
        """The model's recursion, for all series at once. One with no recent speed takes its usual ones."""
        at = origins - grid.first
        recent = filled(profile.delays(grid.speeds).T[:, at[:, None] + np.arange(1 - RECENT_STEPS, 1)], RECENT_STEPS).T
        ar, ma = self.parameters.T[:AR], self.parameters.T[AR:]
        calm = np.zeros_like(recent[0])
        changes, shocks = [calm] * AR, [calm] * MA

        def expected() -> Floats:
            terms = zip([*ar, *ma], changes[: -AR - 1 : -1] + shocks[: -MA - 1 : -1], strict=True)
            change: Floats = sum((factor * values for factor, values in terms), calm)
            return change

        for change in np.nan_to_num(np.diff(recent, axis=0)):
            shocks.append(change - expected())
            changes.append(change)
        for _ in range(HORIZON):
            changes.append(expected())
            shocks.append(calm)
        delays = recent[-1][..., None] + np.cumsum(np.stack(changes[-HORIZON:], 2), 2)
        usual = profile.at(np.arange(grid.first, grid.last + HORIZON + 1))
        return np.where(np.isnan(delays), ahead(usual, at[:, None], np.arange(len(grid.speeds))), delays)
