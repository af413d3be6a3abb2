from datetime import date

import numpy as np
import polars as pl
import pytest

from app.errors import BadInput
from app.feed.read import ENTRY, EXIT, GANTRY
from app.simulation.oracle import Oracle
from app.simulation.province import Province
from app.simulation.simulator import Day, Simulator

CALENDAR = {date(2026, 3, day): day >= 7 for day in range(5, 10)}


@pytest.fixture(scope="module")
def simulator(province: Province) -> Simulator:
    return Simulator(province, seed=2, trips_per_day=2000)


@pytest.fixture(scope="module")
def days(simulator: Simulator) -> list[Day]:
    return [simulator.day(day, rest_day) for day, rest_day in CALENDAR.items()]


@pytest.fixture(scope="module")
def oracle(simulator: Simulator, days: list[Day]) -> Oracle:
    return Oracle(simulator, pl.concat(day.reads for day in days), CALENDAR)


def beginnings(day: Day, gantries: int) -> pl.DataFrame:
    """Each trip that is read by so many gantries, up to the last of them."""
    reads = day.reads.filter(pl.col("kind").is_in([ENTRY, GANTRY])).drop_nulls("trip_id").sort("time")
    seen = (pl.col("kind") == GANTRY).cum_sum().over("trip_id")
    return reads.filter(seen <= gantries, seen.max().over("trip_id") >= gantries)


def marked(answers: pl.DataFrame, day: Day) -> pl.DataFrame:
    return answers.join(day.trips, on="trip_id", maintain_order="left").with_columns(
        hit=pl.col("last_gantry") == pl.col("last_gantry_right")
    )


def top_1(answers: pl.DataFrame, day: Day) -> float:
    return float(marked(answers, day).unique("trip_id", keep="first")["hit"].to_numpy().mean())


@pytest.mark.parametrize(("index", "gantries"), [(4, 1), (3, 4)])
def test_the_oracle_is_calibrated(oracle: Oracle, days: list[Day], index: int, gantries: int) -> None:
    answers = marked(oracle.predict(beginnings(days[index], gantries)), days[index])
    assert np.allclose(answers.group_by("trip_id").agg(pl.col("probability").sum())["probability"], 1, atol=1e-3)
    chance = pl.col("probability")
    bins = answers.group_by(sum((chance > edge).cast(pl.Int8) for edge in (0.01, 0.05, 0.15, 0.4, 0.8))).agg(
        surplus=pl.col("hit").sum() - chance.sum(), deviation=(chance * (1 - chance)).sum().sqrt()
    )
    assert len(bins) == 6
    assert (bins["surplus"].abs() < 3.5 * bins["deviation"]).all()


def test_a_vehicles_earlier_trips_help(simulator: Simulator, oracle: Oracle, days: list[Day]) -> None:
    reads = beginnings(days[-1], 6)
    forgetful = Oracle(simulator, reads.clear(), {days[-1].date: False})
    assert top_1(oracle.predict(reads), days[-1]) > top_1(forgetful.predict(reads), days[-1]) + 0.15


def test_no_later_read_reaches_an_answer(simulator: Simulator, oracle: Oracle, days: list[Day]) -> None:
    trips = days[2].trips[500:600]
    reads = beginnings(days[2], 2).join(trips, on="trip_id", how="semi")
    cut = reads.group_by("vehicle_id").agg(now=pl.col("time").max())
    before = pl.concat(day.reads for day in days).join(cut, on="vehicle_id").filter(pl.col("time") <= pl.col("now"))
    assert Oracle(simulator, before, CALENDAR).predict(reads).equals(oracle.predict(reads))


def test_an_exit_record_settles_it(oracle: Oracle, days: list[Day]) -> None:
    ended = days[-1].reads.filter(kind=EXIT).head(100)
    assert top_1(oracle.predict(days[-1].reads.join(ended, on="trip_id", how="semi")), days[-1]) == 1


def test_a_day_missing_from_the_calendar_is_refused(simulator: Simulator, days: list[Day]) -> None:
    with pytest.raises(BadInput, match="2026-03-05"):
        Oracle(simulator, days[0].reads, {}).predict(days[0].reads.head(5))
