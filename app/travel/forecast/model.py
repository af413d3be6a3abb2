"""A fitted forecaster: each series' usual speeds, and a method that says how the next steps will differ from them."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

import msgspec
import numpy as np
import polars as pl

from app.extras import require
from app.travel.grid import SERIES, STEPS_A_DAY, Floats, Grid, Ints, filled, gather, rows_of, times_of

Method = Literal["best", "arima"]
HORIZON = 24  # steps that are forecast; later ones take their usual speed
RECENT_STEPS = 36  # that a forecast looks back


@dataclass(frozen=True)
class Forecast:
    series: pl.DataFrame  # the model's, then those that only the recent grid has
    first: int  # the step of the first column
    speeds: Floats  # [series, steps]; NaN only for a series of which no speed was ever seen


class Model(msgspec.Struct, frozen=True):
    method: Method
    timezone: str
    rest_days: list[date]
    names: list[tuple[str, str, str | None]]
    profile: Floats

    @property
    def series(self) -> pl.DataFrame:
        return pl.DataFrame(self.names, dict.fromkeys(SERIES, pl.String), orient="row")

    def usual(self, steps: Ints) -> Floats:
        """[series, steps]: the speeds to expect when nothing recent is known."""
        return self.profile[:, _slots(steps, self.timezone, self.rest_days)]

    def forecast(self, recent: Grid, steps: int = HORIZON) -> Forecast:
        """The steps after `recent.last`, from the RECENT_STEPS up to it."""
        known = self.series
        series = pl.concat([known, recent.series.filter(rows_of(recent.series, known) < 0)])
        recent = recent.between(recent.last - RECENT_STEPS + 1, recent.last).for_series(series)
        usual = gather(self.usual(recent.last + np.arange(steps + 1)), np.arange(series.height))
        latest = filled(recent.speeds, RECENT_STEPS)[:, -1:]
        ratio = np.nan_to_num(latest / usual[:, :1], nan=1) ** (0.9 ** np.arange(1, steps + 1, dtype=np.float32))
        return Forecast(series, recent.last + 1, np.where(np.isnan(usual[:, 1:]), latest, usual[:, 1:] * ratio))

    def to_bytes(self) -> bytes:
        def saved(array: np.ndarray) -> bytes:
            np.save(stream := io.BytesIO(), array)
            return stream.getvalue()

        return msgspec.msgpack.encode(self, enc_hook=saved)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Model":
        return msgspec.msgpack.decode(data, type=cls, dec_hook=lambda _, saved: np.load(io.BytesIO(saved)))


def fit(
    grid: Grid,
    zone: ZoneInfo,
    method: Method = "best",
    is_rest_day: Callable[[date], bool] = lambda day: day.weekday() >= 5,
) -> Model:
    if method == "arima":
        require("travel")
    start = date(1970, 1, 1) + timedelta(grid.first // STEPS_A_DAY - 1)
    days = (start + timedelta(count) for count in range(len(grid.steps) // STEPS_A_DAY + 400))
    rest_days = list(filter(is_rest_day, days))
    slots = _slots(grid.steps, zone.key, rest_days)
    sums, counts = np.zeros((2, grid.series.height, 48), np.float32)
    for slot in np.unique(slots):
        speeds = grid.speeds[:, slots == slot]
        sums[:, slot], counts[:, slot] = np.nansum(speeds, 1), np.isfinite(speeds).sum(1)
    with np.errstate(invalid="ignore"):
        profile = (sums + (sums.sum(1) / counts.sum(1))[:, None]) / (counts + 1)
    return Model(method, zone.key, rest_days, grid.series.rows(), profile)


def _slots(steps: Ints, timezone: str, rest_days: list[date]) -> Ints:
    local = times_of(steps).dt.convert_time_zone(timezone).dt
    return 24 * local.date().is_in(rest_days).to_numpy() + local.hour().to_numpy()
