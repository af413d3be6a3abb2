"""Exit accuracy on the simulated province, beside an oracle that knows how the simulator draws drivers and trips."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl

from app.feed.read import CAMERA, EXIT
from app.feed.registry import POINT_SCHEMA, SEGMENT_SCHEMA, Registry
from app.prediction.calendar import Calendar
from app.prediction.evaluation import MODELS, as_stored_at, finished
from app.prediction.history import prepare
from app.prediction.predictor import Predictor
from app.prediction.train import train
from app.service.predict import trips_in
from app.simulation.oracle import Oracle
from app.simulation.province import build_province
from app.simulation.simulator import Simulator
from app.trips.past import past_from_trips
from app.trips.trip import HOUR, SECOND

FIRST_DAY = date(2024, 5, 15)
QUERIES = 10_000


def run(seed: int = 11, days: int = 28, trips_a_day: int = 20_000) -> dict[str, object]:
    """Train on `days` days, and ask about the next at a sample of its reads. Both see the same reads."""
    calendar, simulator = Calendar("Asia/Shanghai"), Simulator(build_province(seed), seed, trips_a_day)
    rest_days = {day: calendar.is_rest_day(day) for day in (FIRST_DAY + timedelta(n) for n in range(days + 1))}
    reads = []
    for day, rest in rest_days.items():
        last = simulator.day(day, rest)
        reads.append(last.reads.with_columns(place=pl.lit("")))
    history = pl.concat(reads)
    stored = trips_in(history, HOUR)
    midnight = int(datetime.combine(last.date, datetime.min.time(), calendar.zone).timestamp()) * SECOND
    registry = Registry(POINT_SCHEMA.to_frame(), SEGMENT_SCHEMA.to_frame())
    model = train(prepare(finished(as_stored_at(stored, midnight), midnight, HOUR), registry, calendar)).model
    predictor = Predictor(model, 0, calendar.zone)

    truth = last.trips.select("trip_id", "last_gantry", "exit_time")
    today = reads[-1].filter(~pl.col("kind").is_in([EXIT, CAMERA])).join(truth, on="trip_id")
    cuts = today.filter(pl.col("time") <= pl.col("exit_time")).sample(QUERIES, seed=0).select("trip_id", as_of="time")
    cuts = cuts.with_columns(round=pl.int_range(pl.len()).over("trip_id"))
    hits: dict[str, list[bool]] = {name: [] for name in (*MODELS, "oracle")}
    oracle = Oracle(simulator, history, rest_days)
    for _, some in cuts.group_by("round"):  # a trip is asked about once in a round
        so_far = today.join(some, on="trip_id").filter(pl.col("time") <= pl.col("as_of")).select(history.columns)
        trips = trips_in(so_far, HOUR).join(truth, on="trip_id")
        queries, past = predictor.queries_in(trips), past_from_trips(stored, trips)
        codes = np.array([*predictor.network.codes, ""])[predictor.roads.exits]
        for name in MODELS:
            likeliest = codes[predictor.forecaster.believe(name, queries, past).exits.argmax(axis=1)]
            hits[name] += (likeliest == trips["last_gantry"].to_numpy()).tolist()
        guesses = oracle.predict(so_far).unique("trip_id", keep="first")
        guessed = trips.join(guesses, on="trip_id", how="left")
        hits["oracle"] += guessed["last_gantry"].eq_missing(guessed["last_gantry_right"]).to_list()
    return {"simulated reads": len(history)} | {
        f"exit top-1, {name}": 100 * np.mean(found) for name, found in hits.items()
    }
