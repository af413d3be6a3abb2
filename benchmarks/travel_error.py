"""The error of forecast travel times for the commonest class, fitted on two thirds of the days and tested on the rest.

It takes a folder with `speeds.parquet` and `gantries.csv`, or else simulates a province.
"""

import time
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from app.feed.mapping import Mapping
from app.feed.registry import POINT_SCHEMA, SEGMENT_SCHEMA, Registry, read_registry
from app.simulation.province import build_province
from app.simulation.simulator import Simulator
from app.simulation.speeds import five_minute_speeds, segment_speeds
from app.travel.forecast.model import RECENT_STEPS, Method, Model, fit
from app.travel.grid import STEP_MINUTES, STEPS_A_DAY, Floats, Grid, Ints, filled
from app.travel.speed_files import read_speeds
from benchmarks.common import Figures

ZONE = ZoneInfo("Asia/Taipei")
LEADS = np.array([3, 6, 12])
LEAST_VOLUME, SPEEDS, JAM = 10, (3, 160), 1.5
FILLED_STEPS = 6


@dataclass(frozen=True)
class Trial:
    grid: Grid
    registry: Registry
    tested_from: int
    scored: Ints  # the commonest class's series that average LEAST_VOLUME vehicles or more
    actual: Floats  # their speeds that are within SPEEDS

    def fit(self, method: Method) -> Model:
        return fit(self.grid.between(self.grid.first, self.tested_from - int(LEADS.max())), ZONE, method)


def load(folder: Path | None) -> Trial:
    observations, registry = _simulated() if folder is None else _real(folder)
    grid = Grid.of(observations)
    volumes = grid.series.with_columns(volume=np.nan_to_num(grid.volumes).mean(1))
    commonest = volumes.group_by("vehicle_class").agg(pl.sum("volume")).sort("volume")["vehicle_class"][-1]
    scored = ((volumes["vehicle_class"] == commonest) & (volumes["volume"] >= LEAST_VOLUME)).arg_true().to_numpy()
    speeds = grid.speeds[scored]
    actual = np.where((speeds >= SPEEDS[0]) & (speeds <= SPEEDS[1]), speeds, np.nan)
    days = round(len(grid.steps) / STEPS_A_DAY * 2 / 3)
    return Trial(grid, registry, grid.first + days * STEPS_A_DAY, scored.astype(np.int64), actual)


def run(folder: Path | None = None) -> Figures:
    """MAPE in % at 15, 30 and 60 minutes, with that in jams in brackets."""
    trial = load(folder)
    grid, split = trial.grid, trial.tested_from - trial.grid.first
    latest = filled(trial.actual, len(grid.steps))
    forecasts = {
        "last value": [latest[:, split - lead : -lead] for lead in LEADS],
        "median by time and kind of day": [_medians(trial, split)] * len(LEADS),
    }
    figures: Figures = {"segments": len(trial.scored)}
    for method in ("arima", "best"):
        began = time.process_time()
        model = trial.fit(method)
        figures[f"{method}, fit of {len(grid.speeds):,} series, CPU s"] = time.process_time() - began
        figures[f"{method}, size, MB"] = len(model.to_bytes()) / 1e6
        began = time.process_time()
        model.forecast(grid.between(grid.last - RECENT_STEPS + 1, grid.last))
        figures[f"{method}, one forecast of them all, CPU ms"] = 1000 * (time.process_time() - began)
        origins = np.arange(trial.tested_from - LEADS.max(), grid.last + 1)
        parts = np.array_split(origins, len(origins) // 100)
        speeds = np.concatenate([model.replay(grid, part, LEADS)[:, trial.scored] for part in parts])
        forecasts[method] = [speeds[LEADS.max() - lead : -lead, :, at].T for at, lead in enumerate(LEADS)]

    medians = np.nanmedian(trial.actual[:, :split], 1, keepdims=True)
    for label, actual in (("", trial.actual), (", short gaps scored too", filled(trial.actual, FILLED_STEPS))):
        for name, by_lead in forecasts.items():
            figures[f"{name}{label}"] = "; ".join(
                f"{lead * STEP_MINUTES} min {_scores(actual[:, split:], speeds, medians)}"
                for lead, speeds in zip(LEADS, by_lead, strict=True)
            )
    return figures


def _scores(actual: Floats, forecast: Floats, medians: Floats) -> str:
    errors = 100 * abs(actual / forecast - 1)
    return f"{np.nanmean(errors):.2f} ({np.nanmean(errors[medians / actual >= JAM]):.1f})"


def _medians(trial: Trial, split: int) -> Floats:
    days, times = np.divmod(trial.grid.steps + 8 * 12, STEPS_A_DAY)
    slots = times + STEPS_A_DAY * ((days + 3) % 7 >= 5)
    paces = pl.DataFrame(1 / trial.actual[:, :split].T, orient="row").fill_nan(None).with_columns(slot=slots[:split])
    medians = paces.group_by("slot").median()
    tested = pl.DataFrame({"slot": slots[split:]}).join(medians, "slot", "left", maintain_order="left")
    return 1 / tested.drop("slot").to_numpy().T


def _real(folder: Path) -> tuple[pl.DataFrame, Registry]:
    return read_speeds([folder / "speeds.parquet"], ZONE), read_registry(folder / "gantries.csv", Mapping())


def _simulated(seed: int = 11) -> tuple[pl.DataFrame, Registry]:
    simulator = Simulator(province := build_province(seed, 30), seed, 45_000)
    days = (simulator.day(date(2024, 5, 13) + timedelta(number), False) for number in range(12))
    speeds = five_minute_speeds(pl.concat(segment_speeds(province, day) for day in days))
    return speeds, Registry(POINT_SCHEMA.to_frame(), province.segments.select(SEGMENT_SCHEMA.names()))
