"""Alerts about gantries and about the service."""

import random
from datetime import timedelta
from itertools import pairwise

import pytest

from app.alerts.tuning import Tuning
from app.service.alerts import operations, orders
from app.service.alerts.scan import scan
from app.service.files import import_batches
from app.service.rebuild import NoHistory, rebuild
from tests.highway import HISTORY, NOON, PATHS, TODAY, alerts, between, changes, feed, shifted
from tests.roads import batch, drive, micros, take, traffic

DAY = traffic(PATHS, first=TODAY)
BEGINS, ENDS = NOON, NOON + timedelta(hours=1.5)


def at(minutes):
    return NOON + timedelta(minutes=minutes)


def is_hit(read, gantries):
    return read["point_id"] in gantries and BEGINS.isoformat() <= read["time"] < ENDS.isoformat()


def stream(runtime, records, minutes=20):
    """From two hours before the fault until long after it."""
    feed(runtime, *(between(records, at(start), at(end)) for start, end in pairwise(range(-120, 301, minutes))))


@pytest.mark.highway
@pytest.mark.parametrize("minutes", [20, 420])
def test_silent_gantries_have_one_alert_each_and_their_vehicles_none(runtime, minutes):
    stream(runtime, [read for read in DAY if not is_hit(read, "DEF")], minutes)
    found = alerts(runtime)
    assert sorted((one["kind"], one["point_id"], one["state"], one["trip_id"]) for one in found) == [
        ("gantry_silent", gantry, "cleared", None) for gantry in "DEF"
    ]
    assert all(one["time"][11:16] <= "12:30" and "13:30" < one["ended"][11:16] < "14:30" for one in found)
    assert alerts(runtime, state="withdrawn") == []


@pytest.mark.highway
def test_a_gantry_that_misses_many_has_one_alert(runtime):
    chance = random.Random(1)
    stream(runtime, [read for read in DAY if not (is_hit(read, "E") and chance.random() < 0.5)])
    assert changes(runtime) == [("raised", "gantry_missing"), ("cleared", "gantry_missing")]


@pytest.mark.highway
@pytest.mark.parametrize(("seconds", "says"), [(240, "4 min ahead"), (-240, "4 min behind"), (-720, "12 min behind")])
def test_a_wrong_clock_is_the_gantrys_fault(runtime, seconds, says):
    stream(runtime, [shifted([read], seconds)[0] if is_hit(read, "E") else read for read in DAY])
    assert [(one["reason"], one["state"]) for one in alerts(runtime)] == [
        (f"The clock of E is about {says}", "cleared")
    ]


@pytest.mark.highway
def test_a_gantry_that_uploads_late_has_one_alert(runtime):
    arrivals = [shifted([read], 1800 * is_hit(read, "E"))[0] | {"read": read} for read in DAY]
    feed(runtime, *([one["read"] for one in between(arrivals, at(a), at(b))] for a, b in pairwise(range(-60, 241, 10))))
    assert [(one["kind"], one["point_id"], one["state"]) for one in alerts(runtime)] == [
        ("gantry_late", "E", "cleared")
    ]


@pytest.mark.highway
def test_a_stopped_feed_and_a_quiet_night_are_no_gantrys_fault(runtime):
    tomorrow = shifted(DAY, 86_400)
    feed(runtime, between(DAY, at(0), at(120)), between(DAY + tomorrow, at(300), at(900)))
    assert alerts(runtime, subject="gantry") == []


@pytest.mark.highway
def test_a_closed_road_is_no_gantrys_fault(runtime):
    closed = {read["trip_id"] for read in DAY if is_hit(read, "abcdefgh")}
    orders.add_closure(
        runtime, orders.NewClosure(gantries=["d", "e"], since="2023-03-08T11:00", until="2023-03-08T14:00"), "Li"
    )
    stream(runtime, [read for read in DAY if read["trip_id"] not in closed], 60)
    assert changes(runtime) == []


@pytest.mark.highway
def test_a_second_scan_withdraws_a_gantrys_alert_once_its_reads_are_there(runtime):
    for records, expected in (([read for read in DAY if not is_hit(read, "E")], ["gantry_silent"]), (DAY, [])):
        import_batches(runtime, [batch(records)], None)
        scan(runtime, micros(at(-60)), micros(at(240)), Tuning(), False)
        assert [one["kind"] for one in alerts(runtime)] == expected


def test_a_feed_that_was_heard_and_then_stops_has_stalled_until_it_is_back(runtime):
    operations.check_feed(runtime)
    take(runtime, drive("A"))
    runtime.database.rows("UPDATE tally SET heard = heard - interval '11 minutes'")
    for _ in range(2):
        operations.check_feed(runtime)
    assert [one["reason"] for one in alerts(runtime, open=True)] == ["No record has come for 11 min"]
    take(runtime, drive("A"))
    operations.check_feed(runtime)
    assert changes(runtime) == [("raised", "feed_stalled"), ("cleared", "feed_stalled")]


def test_a_surge_of_rejects_is_reported_and_a_few_are_not(runtime, monkeypatch):
    runtime.settings.alerts = Tuning(surge_rejects=10)
    for count, expected in ((5, []), (50, ["reject_surge"])):
        take(runtime, [*drive("A B C"), *({"time": f"never {count} {at}"} for at in range(count))])
        operations.check_feed(runtime)
        assert [one["kind"] for one in alerts(runtime, open=True)] == expected
    monkeypatch.setattr(operations, "SURGE_WINDOW", 0)
    for _ in range(2):
        operations.check_feed(runtime)
    assert alerts(runtime, open=True) == []


def test_a_failed_or_held_back_rebuild_stands_until_a_model_is_published(runtime):
    with pytest.raises(NoHistory):
        rebuild(runtime, None)
    assert "no trips to learn from" in alerts(runtime)[0]["reason"]
    take(runtime, HISTORY)
    rebuild(runtime, None)
    take(
        runtime, traffic({">S A B C D E F G H <X": 200}, first=TODAY) + traffic(PATHS, first=TODAY + timedelta(1))[:600]
    )
    assert rebuild(runtime, None)["held_back"]
    assert changes(runtime) == [
        ("raised", "rebuild_failed"),
        ("cleared", "rebuild_failed"),
        ("raised", "rebuild_held_back"),
    ]
