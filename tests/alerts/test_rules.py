"""Each rule on the live path: what it finds, and the honest trips that look like that."""

from datetime import timedelta
from itertools import pairwise

import pytest

from app.alerts.tuning import Tuning
from tests.highway import NOON, ROAD, TODAY, alerts, between, changes, feed, ordinary, shifted
from tests.roads import drive

pytestmark = pytest.mark.highway
CAR = {"vehicle_id": "皖A12345_0", "vehicle_class": "1"}


def trip(path=ROAD, start=NOON, **fields):
    return drive(path, start, **CAR | {"trip_id": "T"} | fields)


def relabelled(records, since, **fields):
    return records[:since] + [one | fields for one in records[since:]]


def cameras(points, records):
    return [
        {"kind": "camera", "vehicle_id": one["vehicle_id"], "point_id": one["point_id"], "time": one["time"]}
        for one in records
        if one["point_id"] in points
    ]


def swapped(records, a, b):
    times = {a: records[b]["time"], b: records[a]["time"]}
    return [one | {"time": times.get(at, one["time"])} for at, one in enumerate(records)]


ABNORMAL = {
    "u_turn": [trip(">S A B C c b a <S"), trip(">S A B C D C B"), trip("E D C")],
    "loop": [trip(">S A B C D - - A B C")],
    "skipped_gantries": [
        trip(">S A - - - E F G H <X"),
        trip(">S A B C - - F G H <X") + cameras("DE", trip()),
        trip(">S A B C D") + cameras("EFG", trip()),
    ],
    "impossible_speed": [trip("A B C D", hop=80), shifted(trip(), -240, "DEFGHX")],
    "overstay": [shifted(trip(start=TODAY + timedelta(hours=8)), 5 * 3600, "EFGHX")],
    "unlikely_route": [trip(">S A B P Q R U V E F G H <X")],
    "plate_changed": [relabelled(trip(), 4, vehicle_id="皖B99887_0")],
    "tag_changed": [relabelled(trip(tag_id="one"), 4, tag_id="two")],
    "class_lowered": [
        relabelled(trip(vehicle_class="14"), 4, vehicle_class="11"),
        trip(start=NOON - timedelta(hours=3), vehicle_class="16", trip_id="before") + trip(vehicle_class="1"),
    ],
    "two_places": [trip(">S A B C D E F G H <X", trip_id="first") + trip(">X h g", NOON + timedelta(seconds=10))],
    "overlapping_trips": [trip(trip_id="first") + trip(start=NOON + timedelta(seconds=10))],
}
HONEST = {
    "a missed read": trip(">S A B - D E F G H <X"),
    "two missed reads": trip(">S A B - - E F G H <X"),
    "a road that the model lacks": trip(">S A B N1 N2 N3 F G H <X"),
    "swapped reads": swapped(trip(), 3, 4),
    "a charge made up at the next gantry": shifted(trip(), 298, "C"),
    "a read by the opposite gantry instead": trip(">S A B c D E F G H <X"),
    "and as well": trip() + shifted(trip(">S A B c"), 1)[3:],
    "a repeated read": trip() + shifted(trip()[3:4], 8),
    "a stray read days later": trip() + shifted(trip()[3:4], 3 * 86_400),
    "a rest": shifted(trip(), 2 * 3600, "EFGHX"),
    "a misread character": relabelled(trip(), 4, vehicle_id="皖A12845_0"),
    "a class that was raised": relabelled(trip(), 4, vehicle_class="3"),
    "a double entry": trip() + trip(">S", NOON - timedelta(seconds=5), trip_id="card"),
    "the way home": trip() + trip(">X h g f e d c b a <S", NOON + timedelta(hours=1), trip_id="home"),
    "cameras beside the tag's reads": trip() + cameras("ABCDEFGH", trip()),
}


def later(runtime):
    """Traffic that moves now to the evening."""
    feed(runtime, ordinary(NOON + timedelta(hours=4), 0.5))


@pytest.mark.parametrize(("kind", "records"), [(kind, one) for kind, ones in ABNORMAL.items() for one in ones])
def test_an_abnormal_trip_raises_one_alert(runtime, kind, records):
    feed(runtime, records)
    later(runtime)
    assert [(one["kind"], one["trip_id"]) for one in alerts(runtime)] == [(kind, "T")]


def test_honest_dirt_raises_nothing_at_any_moment(runtime):
    records = [
        one
        | {"vehicle_id": f"{one['vehicle_id'][0]}{chr(65 + at)}{one['vehicle_id'][2:]}"}
        | ({"trip_id": f"{name}/{one['trip_id']}"} if "trip_id" in one else {})
        for at, (name, its) in enumerate(HONEST.items())
        for one in its
    ]
    records += ordinary(NOON - timedelta(minutes=30), 1)
    steps = [NOON + timedelta(minutes=minutes) for minutes in (-30, *range(0, 60, 5), 120, 300, 10_000)]
    feed(runtime, *(between(records, start, end) for start, end in pairwise(steps)))
    assert changes(runtime) == []


def test_an_alert_says_why_and_where_to_meet_the_vehicle(runtime):
    feed(runtime, trip(">S A - - - E") + cameras("BC", trip()))
    [alert] = alerts(runtime)
    assert (
        alert["reason"]
        == "Its tag was not read at 3 working gantries in a row, from B to D; cameras saw it at 2 of them"
    )
    assert (alert["severity"], alert["point_id"], alert["time"]) == ("high", "B", "2023-03-08T12:25:00+08:00")
    assert [read["kind"] for read in alert["evidence"]["reads"]] == ["entry", "gantry", "camera", "camera", "gantry"]
    assert alert["uncharged_km"] > 10
    assert (alert["meet"][0]["station"], alert["meet"][0]["eta"][11:16]) in [("X", "12:44"), ("X", "12:45")]
    feed(runtime, trip()[6:])
    assert alerts(runtime)[0]["meet"] == []


def test_one_quick_hop_is_raised_at_its_own_read(runtime):
    feed(runtime, shifted(trip(">S A B C"), -240, "C"))
    assert changes(runtime) == [("raised", "impossible_speed")]


def test_an_exit_is_missed_only_where_exits_are_recorded_and_after_the_wait(runtime):
    feed(
        runtime,
        trip(">S A B C D E F G H")
        + drive(">S A B C", NOON)
        + shifted(trip(trip_id=None, vehicle_id="rests"), 5400, "X"),
        ordinary(NOON + timedelta(hours=5), 0.5),
    )
    assert alerts(runtime) == []
    feed(runtime, ordinary(NOON + timedelta(hours=7), 0.5))
    assert [(one["kind"], one["trip_id"], one["point_id"]) for one in alerts(runtime)] == [("missing_exit", "T", "H")]
    feed(runtime, trip()[-1:])
    assert changes(runtime) == [("raised", "missing_exit"), ("withdrawn", "missing_exit")]


def test_a_crowd_that_was_held_up_has_not_overstayed(runtime):
    feed(runtime, shifted(ordinary(NOON - timedelta(hours=5), 0.2), 5 * 3600, "EFGHX"))
    assert alerts(runtime, subject="vehicle") == []


@pytest.mark.parametrize("tuning", [Tuning(off={"skipped_gantries"}), Tuning(skipped_gantries=4)])
def test_a_rule_can_be_turned_off_or_tuned(runtime, tuning):
    runtime.settings.alerts = tuning
    feed(runtime, trip(">S A - - - E F G H <X") + drive(">S A B C c b a <S", NOON))
    assert [one["kind"] for one in alerts(runtime)] == ["u_turn"]
