"""What is stored of a forecast: the nightly fit, and the bulletin that is made with it every five minutes."""

import numpy as np
import polars as pl

from app.network.network import Network
from app.travel.forecast.model import HORIZON, Model
from app.travel.grid import SERIES, STEPS_A_DAY, Floats, Grid, gather, rows_of
from app.travel.layout import Layout, Pair
from app.travel.stored import Stored

PAST_STEPS = 12  # that a bulletin carries
OWN_CLASSES = 6  # the commonest are forecast by themselves, where they are seen in this share of the steps:
OWN_SHARE = 0.3
MOST_CLASSES = 100
STANDING_RATIO, JAM_VEHICLES = 1.8, 5  # over the usual time, and with so many vehicles, in each of the last two steps
ENOUGH_JAMS = 2000  # such steps in its history, for a model to be believed that one is about to clear
JAM_KEPT = 0.93  # of the log of its delay, from step to step

Series = tuple[str, str, str | None]


class Fit(Stored, frozen=True):
    """`metres` are the lengths that turned measured times into the model's speeds."""

    model: Model
    network: Network
    metres: list[tuple[str, str, float]]
    classes: dict[str, float]  # each one's usual time over that of all together
    free: np.ndarray  # km/h on a clear road, by the model's series
    jams_seen: int

    @property
    def spans(self) -> dict[Pair, float]:
        return {(a, b): metres for a, b, metres in self.metres}


class Bulletin(Stored, frozen=True):
    """`speeds` is by series and step: PAST_STEPS as measured, up to `last`, and then the forecast."""

    layout: Layout
    series: list[Series]
    last: int
    speeds: np.ndarray


def choose_series(sample: pl.DataFrame) -> tuple[pl.DataFrame, dict[str, float]]:
    """From some steps' `speed` and `volume` by series: the classes' series that have enough data, and their paces."""
    together = sample.filter(pl.col("vehicle_class").is_null()).select("step", "from_id", "to_id", all="speed")
    apart = sample.drop_nulls("vehicle_class")
    classes = (
        apart.join(together, ["step", "from_id", "to_id"])
        .group_by("vehicle_class")
        .agg(pace=(pl.col("all") / pl.col("speed")).median(), vehicles=pl.col("volume").fill_nan(1).sum())
        .sort("vehicles", "vehicle_class", descending=True)
        .head(MOST_CLASSES)
    )
    seen = apart.filter(pl.col("vehicle_class").is_in(classes["vehicle_class"][:OWN_CLASSES].implode()))
    own = seen.group_by(SERIES).len().filter(pl.col("len") >= OWN_SHARE * sample["step"].n_unique())
    return own.select(SERIES), dict(classes.select("vehicle_class", "pace").sort("vehicle_class").iter_rows())


def free_speeds(model: Model, last: int) -> np.ndarray:
    """Each series' usual speed in its better hours. Where it has none, NaN."""
    return np.quantile(model.usual(last + np.arange(0, 7 * STEPS_A_DAY, 12)), 0.75, axis=1)


def count_jams(model: Model, grid: Grid) -> int:
    """The steps in which a segment had a standing jam."""
    together = grid.series["vehicle_class"].is_null().to_numpy()
    delays = _standing_delays(model.usual(grid.steps)[together], grid.speeds[together], grid.volumes[together])
    return int((delays > np.log(STANDING_RATIO)).sum())


def bulletin_of(model: Model, layout: Layout, recent: Grid, jams_seen: int) -> Bulletin:
    forecast = model.forecast(recent, HORIZON)
    past, speeds = (
        recent.between(recent.last - PAST_STEPS + 1, recent.last).for_series(forecast.series),
        forecast.speeds,
    )
    if jams_seen < ENOUGH_JAMS:
        usual = gather(model.usual(recent.last + np.arange(HORIZON + 1)), np.arange(len(past.series)))
        speeds = _with_standing_jams(speeds, past, usual)
    return Bulletin(layout, forecast.series.rows(), recent.last, np.hstack([past.speeds, speeds]))


def _standing_delays(usual: Floats, speeds: Floats, volumes: Floats) -> Floats:
    """For each step but the first: the log of the delay that held in both it and the one before."""
    delays = np.where(volumes < JAM_VEHICLES, np.nan, np.log(usual / speeds))
    standing: Floats = np.minimum(delays[:, 1:], delays[:, :-1])
    return standing


def _with_standing_jams(forecast: Floats, past: Grid, usual: Floats) -> Floats:
    """A model whose history had few jams takes one for noise. Where it does, the jam is taken to fade slowly instead.

    `usual` begins a step before the forecast. A jam is judged by all classes together, and holds up each.
    """
    delays = _standing_delays(usual[:, :1], past.speeds[:, -2:], past.volumes[:, -2:])
    together = rows_of(past.series.with_columns(vehicle_class=pl.lit(None, pl.String)), past.series)
    delay = gather(delays[:, 0], together)
    ignored = (delay > np.log(STANDING_RATIO)) & (np.log(usual[:, 1] / forecast[:, 0]) < delay / 2)
    fading = gather(usual[:, 1:], together) * np.exp(-delay[:, None] * JAM_KEPT ** np.arange(1, HORIZON + 1))
    return np.where(ignored[:, None], np.minimum(forecast, fading), forecast).astype(np.float32)
