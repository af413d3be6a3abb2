"""Building, checking and publishing a model."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import date, datetime, time, timedelta
from typing import Any

import numpy as np
import polars as pl

from app.errors import GantrycastError
from app.prediction.calendar import Calendar
from app.prediction.evaluation import Score, evaluate
from app.prediction.history import prepare
from app.prediction.train import train
from app.service.runtime import Runtime
from app.service.times import to_datetime
from app.settings import Settings
from app.store.database import Lock
from app.trips.trip import SECOND

NEARLY_EMPTY = 0.05  # of a usual day's trips
CHECKED_TRIPS = 4000  # of the held-out day, at each rebuild
EVALUATED_TRIPS = 50_000

Report = Callable[[str], None]


class NoHistory(GantrycastError):
    code = "no_history"


@dataclass(frozen=True)
class Window:
    days: list[date]
    trips: pl.DataFrame


def calendar_of(settings: Settings) -> Calendar:
    return Calendar(
        settings.timezone.key, settings.calendar, frozenset(settings.rest_days), frozenset(settings.working_days)
    )


def rebuild(runtime: Runtime, days: int | None, report: Report = lambda _: None) -> dict[str, Any]:
    """Wait for any job that is running elsewhere, and then build."""
    report("Waiting for other jobs")
    with runtime.database.holding(Lock.JOB):
        return build(runtime, days, report)


def build(runtime: Runtime, days: int | None, report: Report = lambda _: None) -> dict[str, Any]:
    """The caller holds the job lock."""
    report("Loading trips")
    window, registry, calendar = load_window(runtime, days), runtime.registry.load(), calendar_of(runtime.settings)
    report("Comparing the models on the last day")
    scores = evaluate(window.trips, registry, calendar, CHECKED_TRIPS)
    report("Learning from all days")
    history = prepare(window.trips, registry, calendar)
    model = train(history)
    model.best = min(scores, key=lambda score: score.exit_log_loss).model if scores else "single"
    summary = {
        "first_day": window.days[0].isoformat(),
        "last_day": window.days[-1].isoformat(),
        "days": len(window.days),
        "trips": len(history.trips),
        "gantries": len(model.network.gantries),
        "states": len(model.states.sequences),
        "classes": len(model.classes.names),
        "bands": len(model.bands.names),
        "best": model.best,
        "scores": [asdict(score) for score in scores],
    }
    report("Publishing")
    return {"version": runtime.models.publish(model.to_bytes(), summary), **summary}


def compare_models(runtime: Runtime, days: int | None) -> list[Score]:
    trips = load_window(runtime, days).trips
    if scores := evaluate(trips, runtime.registry.load(), calendar_of(runtime.settings), EVALUATED_TRIPS):
        return scores
    raise NoHistory(f"{len(trips)} trips are too few to hold some out: import more history")


def load_window(runtime: Runtime, days: int | None) -> Window:
    """The trips of the last days of the data. Nearly empty days, and those after now, are not counted or used."""
    settings = runtime.settings
    runtime.settler.settle()
    now, by_day = runtime.now(), runtime.trips.by_day(settings.timezone.key)
    today = to_datetime(now or 0).astimezone(settings.timezone).date()
    by_day = {day: trips for day, trips in by_day.items() if day <= today}
    if now is None or not by_day:
        raise NoHistory("there are no trips to learn from: import some with `gantrycast import FILE`")
    counts = list(by_day.values())
    usual = np.quantile(counts, 0.5, weights=counts, method="inverted_cdf")
    chosen = sorted(day for day, trips in by_day.items() if trips >= NEARLY_EMPTY * usual)[
        -(days or settings.rebuild_days) :
    ]

    def midnight(day: date) -> int:
        return int(datetime.combine(day, time(), settings.timezone).timestamp()) * SECOND

    trips = pl.concat(runtime.trips.started_between(midnight(day), midnight(day + timedelta(1))) for day in chosen)
    trips = trips.filter(pl.col("gantries").list.len() > 0)
    if trips.is_empty():
        raise NoHistory("no stored trip has passed a gantry, so there is nothing to learn from")
    # A trip still on the road would teach an exit at its latest gantry. In a small sample they may be all there is.
    ended = trips.filter(pl.col("exited").is_not_null() | (pl.col("last_seen") < now - settings.silence_us))
    return Window(chosen, ended if 2 * len(ended) > len(trips) else trips)
