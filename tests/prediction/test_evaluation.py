from dataclasses import fields
from datetime import date, timedelta
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

from app.prediction.evaluation import replay, score_table
from app.prediction.history import prepare
from app.prediction.predictor import Predictor
from app.prediction.report import render_report
from app.prediction.train import train
from app.simulation.province import build_province
from app.simulation.simulator import Simulator
from app.trips.past import past_from_profiles, past_from_trips, profiles_of
from app.trips.trip import DAY, HOUR, TRIP_SCHEMA, trips_in_frame, until
from tests.roads import CALENDAR, MONDAY, NO_REGISTRY, ZONE, micros, trips_of

FRIDAY = micros(MONDAY + timedelta(days=4))


@pytest.fixture(scope="module")
def reads():
    simulator = Simulator(build_province(4, 40), 4, 2500)
    return pl.concat(simulator.day(date(2023, 3, day), False).reads for day in range(6, 11))


def trips_from(reads):
    return trips_of(reads.with_columns(place=pl.lit(""))).select(*TRIP_SCHEMA)


def judge(reads, end):
    return replay(trips_from(reads), [FRIDAY, end], NO_REGISTRY, CALENDAR, HOUR, 10**6)


@pytest.fixture(scope="module")
def judged(reads):
    return judge(reads, FRIDAY + DAY)


def test_on_a_branching_network_best_is_the_most_accurate_and_means_what_it_says(judged):
    scores = {(row["asked"], row["vehicles"], row["model"]): row for row in score_table(judged)}
    single, best = (scores["at reads", "all", model] for model in ("single", "best"))
    assert best["exit_top1"] > single["exit_top1"] + 10
    assert best["exit_log_loss"] < single["exit_log_loss"]
    assert scores["at reads", "returning", "best"]["exit_top1"] > scores["at reads", "new", "best"]["exit_top1"] + 10
    assert best["calibration_error"] < 4
    assert 75 < best["eta_interval_coverage"] < 85
    live = scores["at snapshots", "all", "best"]
    assert live["on_road_stated"] == pytest.approx(live["on_road_actual"], abs=5)


def test_no_future_read_reaches_a_prediction(reads):
    """From noon on, the roads are another world. What was said of the morning's reads must not change."""
    noon, time = FRIDAY + 12 * HOUR, pl.col("time").dt.epoch("us")
    gantry_shuffled = pl.col("point_id").shuffle(0).over("kind")
    other_world = reads.with_columns(
        point_id=pl.when(time > noon).then(gantry_shuffled).otherwise("point_id"),
        time=pl.when(time > noon).then(pl.col("time") + timedelta(minutes=7)).otherwise("time"),
    )
    said = ["model", "asked", "trip_id", "as_of", "confidence", "on_road_stated", "eta"]
    ours, theirs = (judge(some, noon).filter(pl.col("as_of") <= noon / 1e6) for some in (reads, other_world))
    both = ours.select(said).join(theirs.select(said), on=said[:4], how="semi")
    assert len(both) > 0.99 * len(ours) > 10_000
    changed = both.join(theirs.select(said), on=said[:4]).filter(
        pl.any_horizontal((pl.col(name) - pl.col(f"{name}_right")).abs() > 1e-3 for name in said[4:])
    )
    assert changed.is_empty()


def test_the_live_path_asks_the_model_what_the_bulk_path_does(reads):
    stored = trips_from(reads)
    predictor = Predictor(
        train(prepare(stored.filter(pl.col("started") < FRIDAY), NO_REGISTRY, CALENDAR)).model, 1, ZONE
    )
    stored = until(stored.filter(pl.col("started") < FRIDAY + 9 * HOUR), FRIDAY + 9 * HOUR)
    frame = stored.filter(predictor.answerable(), pl.col("last_seen") > FRIDAY + 8 * HOUR)
    trips = trips_in_frame(frame)
    live, bulk = predictor.queries_of(trips), predictor.queries_in(frame)
    for field in fields(live):
        ours, theirs = getattr(live, field.name), getattr(bulk, field.name)
        assert ours.tolist() == theirs.tolist() if ours.dtype == object else np.allclose(ours, theirs), field.name
    profiles = profiles_of(stored.drop_nulls("vehicle_id"))
    past = past_from_profiles([profiles.get(trip.vehicle_id, b"") for trip in trips], trips)
    assert len(past.query) > 50
    assert [part.tolist() for part in past] == [part.tolist() for part in past_from_trips(stored, frame)]


def test_the_report_has_plots_and_tables_and_loads_nothing(judged):
    page = render_report(judged, score_table(judged))
    plots = ElementTree.fromstring(page[page.index("<main>") : page.index("</main>")] + "</main>")
    assert (len(plots), page.count("<table>")) == (5, 4)
    assert " src=" not in page and "href=" not in page
