from datetime import date, timedelta
from typing import get_args

import polars as pl
import pytest

from app.alerts.tuning import GantryKind, VehicleKind
from app.feed.read import READ_SCHEMA, Batch
from app.service.alerts.watch import Watch
from app.service.files import import_batches
from app.service.ingest import Ingest
from app.service.rebuild import rebuild
from app.simulation.province import build_province
from app.simulation.simulator import Simulator
from benchmarks.detection import compare
from tests.highway import alerts


@pytest.fixture(scope="module")
def days():
    simulator = Simulator(build_province(2, 40), 2, 6000)
    *history, day, after = (simulator.day(date(2024, 5, 13) + timedelta(number), False) for number in range(5))
    return history, day, simulator.planted(day, 10, 1, pl.concat(one.reads for one in history)), after


def test_every_kind_is_planted_and_no_other_trip_changes(days):
    _, day, planted, _ = days
    labels = planted.planted
    assert set(labels["kind"]) == {*get_args(VehicleKind), *get_args(GantryKind)} - {"watched"}
    touched = pl.concat([labels["trip_id"], labels["other_trip_id"]]).drop_nulls()

    def others(reads):
        apart = (
            ~pl.col("trip_id").is_in(touched.implode()),
            ~pl.col("point_id").is_in(labels["point_id"].drop_nulls().implode()),
        )
        return reads.filter(*apart).drop("arrival").sort(pl.all())

    assert others(planted.reads).equals(others(day.reads))


def test_nearly_all_that_is_planted_is_found_and_little_else(days, runtime):
    history, _, planted, after = days
    import_batches(runtime, [Batch(one.reads.select(*READ_SCHEMA)) for one in history], None)
    rebuild(runtime, None)
    live = (
        pl.concat([planted.reads, after.reads])
        .sort("arrival")
        .filter(pl.col("arrival") < after.trips["entry_time"].max())
    )
    for reads in live.select(*READ_SCHEMA).iter_slices(10_000):
        Ingest(runtime, "replay").take(Batch(reads), None, behind=True)
    Watch(runtime).catch_up(regardless=True)
    found, others = compare(alerts(runtime), planted.planted)
    missed = {kind: count - found[kind] for kind, count in planted.planted["kind"].value_counts().iter_rows()}
    assert sum(missed.values()) <= 0.1 * len(planted.planted) and all(found[kind] for kind in missed), missed
    assert len(others) <= live["trip_id"].n_unique() / 1000, [one["reason"] for one in others]
