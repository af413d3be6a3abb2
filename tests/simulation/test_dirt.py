from dataclasses import replace
from datetime import date, datetime, timedelta
from typing import Any

import polars as pl
import pytest

from app.errors import BadInput
from app.feed.read import CAMERA, ENTRY, EXIT, GANTRY
from app.simulation.codes import BEIJING
from app.simulation.dirt import Dirt
from app.simulation.province import Province
from app.simulation.simulator import Day, Simulator

NOON = datetime(2026, 3, 2, 12, tzinfo=BEIJING)


def day_with(province: Province, **faults: Any) -> Day:
    return Simulator(province, 1, 3000, replace(Dirt.none(), **faults)).day(date(2026, 3, 2), rest_day=False)


def about_a_fifth_of(frame: pl.DataFrame) -> Any:
    return pytest.approx(len(frame) / 5, rel=0.15)


def test_dirt_changes_the_reads_and_never_the_truth(province: Province, week: list[Day]) -> None:
    day = day_with(province, missed=0.2, missing_exit=0.2, lossy_stations=1)
    assert day.trips.equals(week[0].trips)
    assert day.passages.equals(week[0].passages)
    for kind in (GANTRY, EXIT):
        clean = week[0].reads.filter(kind=kind)
        assert len(clean) - len(day.reads.filter(kind=kind)) == about_a_fifth_of(clean)


def test_a_made_up_read_is_stamped_just_before_the_next_gantry(province: Province) -> None:
    day = day_with(province, made_up=0.2)
    passages = day.passages.with_columns(following=pl.col("time").shift(-1).over("trip_id")).drop_nulls()
    moved = passages.join(day.reads, on=["trip_id", "point_id"]).filter(pl.col("time") != pl.col("time_right"))
    assert len(moved) == about_a_fifth_of(passages)
    assert (moved["following"] - moved["time_right"]).dt.total_seconds().is_between(0, 5).all()


def test_swapped_reads_keep_a_trips_times_but_not_their_order(province: Province) -> None:
    day = day_with(province, swapped=0.2)
    reads = day.reads.filter(kind=GANTRY).sort("trip_id", "time")
    truth = day.passages.sort("trip_id", "time")
    assert reads["time"].equals(truth["time"])
    assert (reads["point_id"] != truth["point_id"]).sum() > len(truth) / 5


@pytest.mark.parametrize(("fault", "growth"), [("opposite_beside", 1.2), ("opposite_instead", 1)])
def test_a_wrong_gantry_is_the_one_opposite(province: Province, fault: str, growth: float) -> None:
    day = day_with(province, **{fault: 0.2})
    reads = day.reads.filter(kind=GANTRY)
    wrong = reads.join(day.passages, on=["trip_id", "point_id"], how="anti").join(province.gantries, on="point_id")
    assert len(wrong.join(day.passages, left_on=["trip_id", "opposite"], right_on=["trip_id", "point_id"])) == len(
        wrong
    )
    assert len(wrong) == about_a_fifth_of(day.passages)
    assert len(reads) == pytest.approx(growth * len(day.passages), rel=0.02)


def test_a_repeat_is_a_new_record_and_a_redelivery_is_an_exact_copy(province: Province) -> None:
    repeated = day_with(province, repeated=0.2)
    reads = repeated.reads.filter(kind=GANTRY)
    assert reads["record_id"].n_unique() - reads.n_unique(["trip_id", "point_id"]) == about_a_fifth_of(
        repeated.passages
    )
    reads = day_with(province, redelivered=0.2).reads.drop("arrival")
    assert len(reads) - reads.n_unique() == about_a_fifth_of(reads.unique())


def test_late_uploads_and_strays_come_long_after(province: Province) -> None:
    day = day_with(province, late=0.2, stray=0.2)
    assert len(day.reads.filter(pl.col("arrival") - pl.col("time") > timedelta(minutes=4))) == about_a_fifth_of(
        day.reads
    )
    strays = day.reads.join(day.trips, on="trip_id").filter(pl.col("time") > pl.col("exit_time") + timedelta(days=1))
    assert len(strays) == about_a_fifth_of(day.trips)


def test_a_double_entry_is_on_the_other_medium_under_an_id_of_its_own(province: Province) -> None:
    day = day_with(province, double_entry=0.2)
    extra = day.reads.join(day.trips, on="trip_id", how="anti")
    assert set(extra["kind"]) == {ENTRY}
    pairs = extra.join(day.trips, left_on=["vehicle_id", "point_id"], right_on=["vehicle_id", "entry"]).filter(
        (pl.col("entry_time") - pl.col("time")).dt.total_seconds().is_between(1, 20),
        pl.col("medium") != pl.col("medium_right"),
    )
    assert len(pairs) == len(extra) == about_a_fifth_of(day.trips)


def test_an_entry_only_trip_has_no_other_read(province: Province) -> None:
    day = day_with(province, entry_only=0.2)
    alone = day.reads.filter(pl.col("kind").max().over("trip_id") == ENTRY)
    assert len(alone) == about_a_fifth_of(day.trips)


def test_a_camera_sees_the_plate_and_no_trip_id(province: Province) -> None:
    day = day_with(province, camera=0.2)
    cameras = day.reads.filter(kind=CAMERA)
    assert cameras["trip_id"].is_null().all()
    matched = cameras.join(day.reads.filter(kind=GANTRY), on=["vehicle_id", "point_id", "time"])
    assert len(matched) == len(cameras) == about_a_fifth_of(day.passages)


def test_a_gantry_that_is_down_reads_nothing_and_others_carry_on(province: Province, week: list[Day]) -> None:
    gantry, end = week[0].passages["point_id"].mode()[0], NOON + timedelta(hours=3)
    down = (pl.col("point_id") == gantry) & pl.col("time").dt.epoch("s").is_between(
        NOON.timestamp(), end.timestamp() - 1
    )
    assert len(week[0].reads.filter(down))
    assert day_with(province, outages=[(gantry, NOON, end)]).reads.equals(week[0].reads.filter(~down))


@pytest.mark.parametrize(
    "faults",
    [{"missed": 1.5}, {"outages": [("G1", NOON, NOON)]}, {"outages": [("G1", NOON, NOON + timedelta(hours=1))]}],
)
def test_impossible_dirt_is_refused(province: Province, faults: dict[str, Any]) -> None:
    with pytest.raises(BadInput):
        day_with(province, **faults)
