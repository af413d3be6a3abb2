"""Compares the models on trips that began after all those they were trained on."""

from dataclasses import dataclass
from math import log

import numpy as np
import polars as pl

from app.feed.read import GANTRY
from app.feed.registry import Registry
from app.prediction.answer import MAX_TOP, ModelName, Options
from app.prediction.calendar import Calendar
from app.prediction.history import prepare
from app.prediction.predictor import Predictor, UnseenGantry
from app.prediction.train import train
from app.trips.trip import DAY, TRIP_SCHEMA, Trip

MODELS: tuple[ModelName, ...] = ("single", "paper")
LEAST_TRIPS = 20
_FLOOR = 1e-4  # the probability that the log loss charges for an exit that was not offered


@dataclass(frozen=True)
class Score:
    """Shares are in per cent. A trip counts by its number of reads, as if it were asked about at each."""

    model: str
    trips: int
    next_top1: float
    exit_top1: float
    exit_top3: float
    exit_log_loss: float


def evaluate(trips: pl.DataFrame, registry: Registry, calendar: Calendar, most: int) -> list[Score]:
    """Hold out the last day, or the last quarter of the trips if that is less. Too few trips give no scores."""
    trips = trips.filter(pl.col("gantries").list.len() > 0).sort("started", "trip_id")
    if len(trips) < LEAST_TRIPS:
        return []
    split = max(int(trips["started"].search_sorted(trips["started"][-1] - DAY)), len(trips) * 3 // 4)
    predictor = Predictor(train(prepare(trips[:split], registry, calendar)), 0, calendar.zone)
    random = np.random.default_rng(0)
    held_out = trips[split:].select(*TRIP_SCHEMA)[random.permutation(len(trips) - split)[:most]]
    cases = [_case(Trip(*row), predictor, random) for row in held_out.iter_rows()]
    return [_score(predictor, name, cases) for name in MODELS]


@dataclass(frozen=True)
class _Case:
    so_far: Trip
    weight: int
    next: str | None
    last: str


def _case(trip: Trip, predictor: Predictor, random: np.random.Generator) -> _Case:
    """The trip cut at a random read, and what its repaired sequence says came next."""
    first = 0 if trip.entered is not None and trip.entered <= trip.times[0] else 1
    kept = int(random.integers(first, len(trip.gantries) + 1))
    so_far = trip._replace(
        exit_id=None,
        exited=None,
        last_seen=trip.times[kept - 1] if kept else trip.started,
        gantries=trip.gantries[:kept],
        times=trip.times[:kept],
    )
    network = predictor.model.network
    whole, part = (
        [network.codes[node] for node in predictor.repair.trip(one).nodes if network.kinds[node] == GANTRY]
        for one in (trip, so_far)
    )
    places = [at for at, code in enumerate(whole, 1) if part and code == part[-1]] or [len(part)]
    passed = min(places, key=lambda at: abs(at - len(part)))
    last = whole[-1] if trip.gantries[-1] in network.gantries else trip.gantries[-1]
    return _Case(so_far, len(trip.gantries) + 1 - first, whole[passed] if passed < len(whole) else None, last)


def _score(predictor: Predictor, name: ModelName, cases: list[_Case]) -> Score:
    rows = []
    for case in cases:
        try:
            answer = predictor.predict(case.so_far, Options(name, top=min(MAX_TOP, 10)))
        except UnseenGantry:
            rows.append((False, False, False, -log(_FLOOR)))
            continue
        exits = {one["last_gantry"]: one["probability"] for one in answer["exits"]}
        ranked = list(exits)
        loss = -log(max(exits.get(case.last, 0), _FLOOR))
        rows.append((answer["next"][0]["gantry"] == case.next, case.last in ranked[:1], case.last in ranked[:3], loss))
    means = np.average(rows, axis=0, weights=[case.weight for case in cases]) * [100, 100, 100, 1]
    return Score(name, len(cases), *means.round(3).tolist())
