"""How good forecasts were, case by case and in sum."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from app.prediction.answer import ModelName
from app.prediction.arrays import Array, largest
from app.prediction.best.destination import CHUNK
from app.prediction.cases import Cases
from app.prediction.forecast import Forecaster
from app.prediction.history import LEAVE
from app.prediction.traffic import Traffic

REAL_CHOICE = 0.9  # at a node where no way takes more of all traffic
FLOOR = 1e-4  # the least probability that the log loss charges for


@dataclass(frozen=True)
class Score:
    """Shares are in per cent; a figure is None where no case bears on it. docs/models.md defines each."""

    cases: int
    coverage: float | None
    next_top1: float | None
    next_top1_at_choices: float | None
    exit_top1: float | None
    exit_top3: float | None
    exit_log_loss: float | None
    calibration_error: float | None
    eta_within_30s: float | None
    eta_median_error_s: float | None
    eta_interval_coverage: float | None
    exit_eta_median_error_s: float | None
    exit_eta_interval_coverage: float | None
    on_road_stated: float | None
    on_road_actual: float | None


def judge(forecaster: Forecaster, name: ModelName, cases: Cases, traffic: Traffic) -> pl.DataFrame:
    """A row for each case. One at a gantry that the model has not seen gets no answer, and counts as wrong."""
    parts = [slice(at, at + CHUNK) for at in range(0, len(cases.queries), CHUNK)]
    return pl.concat(_judge(forecaster, name, cases, part, traffic) for part in parts).fill_nan(None)


def _judge(forecaster: Forecaster, name: ModelName, cases: Cases, part: slice, traffic: Traffic) -> pl.DataFrame:
    roads, queries, past = forecaster.roads, cases.queries[part], cases.past.of(part)
    belief = forecaster.believe(name, queries, past)
    forecast = forecaster.forecast(queries, belief, traffic, cases.as_of[part], 5)
    rows, following, exit_ = np.arange(len(queries)), cases.next[part], roads.exit_of[cases.last[part]]
    answered = cases.answerable[part]
    firsts = belief.asker.searchsorted(rows)
    chosen = np.lexsort((-forecast.step, belief.asker))[firsts]
    ranked = (largest(forecast.exits, 3) == exit_[:, None]) & answered[:, None]

    def errors(asker: Array, is_true: Array, times: Array, actual: Array) -> Array:
        found = np.full((len(rows), 3), np.nan)
        found[asker[is_true]] = np.ceil(times[is_true] - 0.01)
        return np.where(
            (answered & (following != LEAVE) & (actual > cases.as_of[part]))[:, None], found - actual[:, None], np.nan
        )

    step = errors(
        belief.asker, roads.target[belief.way] == following[belief.asker], forecast.step_times, cases.next_time[part]
    )
    arrived = np.where(roads.named[exit_], cases.exit_time[part], cases.last_time[part])
    end = errors(forecast.asker, forecast.exit == exit_[forecast.asker], forecast.exit_times, arrived)
    left = np.where(
        np.isnan(cases.exit_time[part]),
        cases.last_time[part] + roads.seconds[roads.leave_way[exit_]],
        cases.exit_time[part],
    )
    return pl.DataFrame(
        {
            "trip_id": queries.trip_id.tolist(),
            "as_of": cases.as_of[part],
            "returning": np.isin(rows, past.query),
            "hour": queries.slot % 24,
            "answered": answered,
            "choice": np.maximum.reduceat(roads.single[belief.way], firsts) <= REAL_CHOICE,
            "next": (roads.target[belief.way[chosen]] == following) & answered,
            "top1": ranked[:, 0],
            "top3": ranked.any(axis=1),
            "loss": -np.log(np.maximum(forecast.exits[rows, exit_] * (exit_ >= 0) * answered, FLOOR)),
            "confidence": forecast.exits.max(axis=1) * answered,
            "eta": forecast.step_times[chosen, 1],
            "eta_error": step[:, 1],
            "eta_covered": np.sign(step[:, 0]) * np.sign(step[:, 2]) <= 0,
            "exit_eta_error": end[:, 1],
            "exit_eta_covered": np.sign(end[:, 0]) * np.sign(end[:, 2]) <= 0,
            "on_road_stated": forecast.on_road,
            "on_road": left > cases.as_of[part],
        }
    )


def reliability(judged: pl.DataFrame, stated: str, actual: str) -> pl.DataFrame:
    """By tenth of stated probability: the `cases`, and the mean `stated` and `actual`."""
    tenths = judged.group_by(tenth=(pl.col(stated) * 10).floor().clip(0, 9))
    return tenths.agg(cases=pl.len(), stated=pl.mean(stated), actual=pl.mean(actual)).sort("tenth").drop("tenth")


def summarise(judged: pl.DataFrame) -> Score:
    def share(column: pl.Expr) -> pl.Expr:
        return 100 * column.mean()

    bins = reliability(judged, "confidence", "top1")
    gap = ((bins["stated"] - bins["actual"]).abs() * bins["cases"]).sum()
    eta, exit_eta = pl.col("eta_error"), pl.col("exit_eta_error")
    figures = judged.select(
        coverage=share(pl.col("answered")),
        next_top1=share(pl.col("next")),
        next_top1_at_choices=share(pl.col("next").filter("choice")),
        exit_top1=share(pl.col("top1")),
        exit_top3=share(pl.col("top3")),
        exit_log_loss=pl.mean("loss"),
        calibration_error=pl.lit(100 * gap / len(judged) if len(judged) else None, pl.Float64),
        eta_within_30s=share(eta.abs() <= 30),
        eta_median_error_s=eta.abs().median(),
        eta_interval_coverage=share(pl.col("eta_covered").filter(eta.is_not_null())),
        exit_eta_median_error_s=exit_eta.abs().median(),
        exit_eta_interval_coverage=share(pl.col("exit_eta_covered").filter(exit_eta.is_not_null())),
        on_road_stated=share(pl.col("on_road_stated")),
        on_road_actual=share(pl.col("on_road")),
    )
    return Score(len(judged), **figures.select(pl.all().cast(pl.Float64).round(3)).row(0, named=True))
