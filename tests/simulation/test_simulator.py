from datetime import date

import numpy as np
import polars as pl
import pytest

from app.errors import BadInput
from app.feed.read import ENTRY, EXIT, GANTRY, READ_SCHEMA
from app.simulation.dirt import Dirt
from app.simulation.province import Province
from app.simulation.simulator import Day, Simulator

ENTRY_TIME = pl.col("entry_time").dt.convert_time_zone("Asia/Shanghai")


def hops(province: Province, day: Day) -> pl.DataFrame:
    """Each passage but a trip's first, with the segment that led to it and the speed on it."""
    steps = day.passages.with_columns(
        from_id=pl.col("point_id").shift().over("trip_id"), seconds=pl.col("time").diff().dt.total_seconds()
    ).drop_nulls("from_id")
    known = steps.join(province.segments, left_on=["from_id", "point_id"], right_on=["from_id", "to_id"], how="left")
    return known.with_columns(kmh=3.6 * pl.col("length_m") / pl.col("seconds"))


def share(frame: pl.DataFrame, condition: pl.Expr) -> float:
    return len(frame.filter(condition)) / len(frame)


def test_a_day_is_the_same_whichever_days_came_before(province: Province, week: list[Day]) -> None:
    alone = Simulator(province, seed=1, trips_per_day=3000, dirt=Dirt.none()).day(week[3].date, rest_day=False)
    assert alone.reads.equals(week[3].reads)
    assert alone.trips.equals(week[3].trips)


def test_clean_reads_are_exactly_the_truth_in_order_of_arrival(week: list[Day]) -> None:
    day = week[0]
    assert day.reads.drop("arrival").schema == READ_SCHEMA
    assert day.reads["arrival"].is_sorted()
    assert (day.reads["arrival"] > day.reads["time"]).all()
    for kind, truth in (
        (GANTRY, day.passages.drop("lane")),
        (ENTRY, day.trips.select("trip_id", "entry", "entry_time").drop_nulls()),
        (EXIT, day.trips.select("trip_id", "exit", "exit_time").drop_nulls()),
    ):
        assert sorted(day.reads.filter(kind=kind).select("trip_id", "point_id", "time").rows()) == sorted(truth.rows())


def test_trips_follow_segments_at_road_speeds(province: Province, week: list[Day]) -> None:
    steps = hops(province, week[0]).join(week[0].trips, on="trip_id")
    assert steps["length_m"].null_count() == 0
    assert steps["kmh"].is_between(0.1, 160).all()
    speed = dict(steps.group_by("driver").agg(pl.col("kmh").median()).rows())
    assert 65 < speed["haulier"] < speed["commuter"] < 115


def test_trips_without_a_station_cross_a_border(province: Province, week: list[Day]) -> None:
    leaving = week[0].trips.filter(pl.col("exit").is_null())
    assert len(leaving)
    assert set(leaving["last_gantry"]) <= set(province.gantries.filter("border")["point_id"])


def test_trips_begin_on_their_day_and_some_run_past_midnight(week: list[Day]) -> None:
    day = week[0]
    assert len(day.trips) == pytest.approx(3000, rel=0.08)
    assert share(day.trips, ENTRY_TIME.dt.date() == day.date) == 1
    assert share(day.trips, pl.col("exit_time").dt.convert_time_zone("Asia/Shanghai").dt.date() > day.date) > 0


def test_one_vehicles_trips_never_overlap_even_across_days(week: list[Day]) -> None:
    trips = pl.concat(day.trips for day in week)
    assert trips["trip_id"].is_unique().all()
    assert share(trips, pl.col("entry_time") <= pl.col("exit_time").shift().over("vehicle_id")) == 0


def test_commuters_repeat_themselves_and_one_off_drivers_never_come_back(week: list[Day]) -> None:
    again = week[0].trips.join(week[1].trips, on=["vehicle_id", "entry", "exit"], how="semi")
    assert len(again.filter(driver="commuter")) > 0.45 * len(week[0].trips.filter(driver="commuter"))
    assert week[0].trips.filter(driver="one-off").join(week[1].trips, on="vehicle_id").is_empty()


def test_only_working_days_have_a_rush_hour_and_hauliers_drive_at_night(week: list[Day]) -> None:
    rush, night = ENTRY_TIME.dt.hour().is_in([7, 8]), ENTRY_TIME.dt.hour() < 5
    assert share(week[0].trips, rush) > 2 * share(week[6].trips, rush)
    assert share(week[0].trips.filter(driver="haulier"), night) > 0.1
    assert share(week[0].trips.filter(driver="commuter"), night) < 0.01


def test_routes_compete_but_each_driver_keeps_to_one(week: list[Day]) -> None:
    routes = pl.concat(day.passages for day in week).group_by("trip_id").agg(route=pl.col("point_id").str.join())
    trips = pl.concat(day.trips for day in week).join(routes, on="trip_id").drop_nulls()
    choices = pl.col("route").n_unique()
    assert share(trips, choices.over("entry", "exit") > 1) > 0.01
    assert share(trips, choices.over("entry", "exit", "vehicle_id") > 1) == 0


def test_a_jam_slows_the_segment_into_it(province: Province, week: list[Day]) -> None:
    steps = pl.concat(hops(province, day) for day in week)
    jams = pl.concat(day.jams for day in week)
    jammed = steps.join(jams, on="point_id").filter(pl.col("time").is_between("start", "end"))
    assert np.median(jammed["kmh"]) < 0.65 * np.median(steps["kmh"])


def test_the_smallest_fleet_drives_and_an_empty_one_is_refused(province: Province) -> None:
    smallest = Simulator(province, seed=1, trips_per_day=10)
    assert all(len(smallest.day(date(2026, 3, day), rest_day=True).reads) for day in range(1, 4))
    with pytest.raises(BadInput, match="trips"):
        Simulator(province, seed=1, trips_per_day=0)
