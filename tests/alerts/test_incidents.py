"""One incident is one alert, whatever the order of its reads and whatever fails."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from app.alerts import judge
from app.alerts.tuning import Tuning
from app.errors import Unavailable
from app.service.alerts import desk, orders
from app.service.alerts.scan import scan
from app.service.alerts.watch import Watch
from app.service.files import import_batches
from app.service.ingest import Ingest
from app.service.runtime import open_runtime
from tests.highway import NOON, ROAD, TODAY, alerts, changes, feed, ordinary
from tests.roads import batch, drive, micros, take

pytestmark = pytest.mark.highway
SHIELDED = ">S A - - - E F G H <X"
REMARK = desk.Remark()


def gist(found):
    return sorted((one["id"], one["kind"], one["trip_id"], one["time"], one["reason"]) for one in found)


@pytest.mark.parametrize("seed", range(3))
def test_any_order_and_repetition_leaves_the_same_alerts(runtime, servers, highway, seed):
    records = [
        *drive(SHIELDED, NOON, trip_id="shielded"),
        *drive(">S A B C c b a <S", NOON, trip_id="turned"),
        *drive(ROAD, NOON, trip_id="first", vehicle_id="twin"),
        *drive(ROAD, NOON + timedelta(seconds=9), trip_id="second", vehicle_id="twin"),
        *ordinary(NOON, 0.1),
    ]
    feed(runtime, records)
    assert {one["trip_id"] for one in alerts(runtime)} == {"shielded", "turned", "second"}
    mixed = records + records[::3]
    random.Random(seed).shuffle(mixed)
    with servers.runtime(highway) as other:
        feed(other, *(mixed[at::6] for at in range(6)))
        assert gist(alerts(other)) == gist(alerts(runtime))


def test_a_late_read_withdraws_the_alert_and_a_replay_changes_nothing(runtime):
    whole = drive(ROAD, NOON, trip_id="T")
    feed(runtime, whole[:2] + whole[5:7], whole[7:], whole[3:4], whole)
    assert changes(runtime) == [("raised", "skipped_gantries"), ("withdrawn", "skipped_gantries")]
    assert alerts(runtime) == [] and len(alerts(runtime, state="withdrawn")) == 1


def test_a_second_offence_updates_the_alert_which_then_needs_handling_again(runtime):
    records = drive(SHIELDED, NOON, trip_id="T", vehicle_id="皖A12345")
    feed(runtime, records[:4])
    [first] = alerts(runtime)
    desk.handle_alert(runtime, first["id"], "dismissed", desk.Remark(note="A flat battery"), "Li")
    feed(runtime, [one | {"vehicle_id": "皖B99887"} for one in records[4:]])
    [now] = alerts(runtime, open=True)
    assert (now["id"], now["kind"], now["notes"][0]["by"]) == (first["id"], "plate_changed", "Li")
    assert [one["kind"] for one in now["evidence"]["findings"]] == ["plate_changed", "skipped_gantries"]


def test_an_alert_keeps_its_id_when_an_earlier_read_renames_a_trip_without_one(runtime):
    records = drive(SHIELDED, NOON, trip_id=None, vehicle_id="V")
    feed(runtime, records[1:])
    [before] = alerts(runtime)
    feed(runtime, records[:1])
    [after] = alerts(runtime)
    assert after["id"] == before["id"] and after["trip_id"] != before["trip_id"]


def test_a_failure_before_the_alerts_commit_loses_none(runtime, settings, monkeypatch):
    def fail(*_):
        raise Unavailable("Postgres: gone")

    monkeypatch.setattr(runtime.alerts, "save", fail)
    with pytest.raises(Unavailable):
        feed(runtime, drive(SHIELDED, NOON))
    with open_runtime(settings) as successor:
        Watch(successor).catch_up(regardless=True)
        assert changes(successor) == [("raised", "skipped_gantries")]


def test_a_trip_that_a_rule_fails_on_stops_no_other_and_a_broken_rule_loses_nothing(runtime, monkeypatch, caplog):
    failing = {"3"}

    def fragile(scene, _):
        assert failing.isdisjoint(scene.trips["trip_id"])
        return []

    monkeypatch.setattr(judge, "RULES", [*judge.RULES, fragile])
    feed(runtime, [read for name in "01234" for read in drive(">S A B C c b", NOON, trip_id=name)])
    assert {one["trip_id"] for one in alerts(runtime)} == set("0124") and "failed on a trip" in caplog.text
    failing |= set("56789")
    with pytest.raises(AssertionError):
        feed(runtime, [read for name in "56789" for read in drive(">S A B C c b", NOON, trip_id=name)])
    failing.clear()
    Watch(runtime).catch_up(regardless=True)
    assert len(alerts(runtime)) == 9


def test_a_reader_of_the_feed_misses_nothing_while_several_processes_write(runtime, settings):
    def work(number):
        with open_runtime(settings) as own:
            for turn in range(6):
                feed(own, drive(SHIELDED, NOON + timedelta(hours=turn), trip_id=f"{number}-{turn}"))
                desk.handle_alert(own, alerts(own, subject="vehicle")[0]["id"], "acknowledged", REMARK, "Li")

    writers, heard = [threading.Thread(target=work, args=(number,)) for number in range(2)], []
    for writer in writers:
        writer.start()
    is_writing = True
    while is_writing:
        is_writing = any(writer.is_alive() for writer in writers)
        heard += runtime.alerts.events(heard[-1].id if heard else 0, 1000)
    assert heard == runtime.alerts.events(0, 1000)
    assert sum(event.change == "handled" for event in heard) == 12


def test_a_backlog_is_judged_once_it_is_whole_and_its_alerts_are_stale(runtime):
    whole, ingest, watch = drive(ROAD, NOON), Ingest(runtime), Watch(runtime)
    ingest.take(batch(whole[:2] + whole[6:] + drive(SHIELDED, NOON, trip_id="T")), None, behind=True)
    watch.flush()
    ingest.take(batch(whole + ordinary(NOON + timedelta(hours=1), 0.5)), None, behind=True)
    watch.catch_up(regardless=True)
    assert changes(runtime) == [("raised", "skipped_gantries")]
    assert [(one["trip_id"], one["stale"]) for one in alerts(runtime)] == [("T", True)]


def test_a_scan_finds_in_history_what_the_live_path_would_and_stays_off_the_feed(runtime, servers, highway):
    records = [
        *drive(SHIELDED, NOON, trip_id="short", vehicle_id="B"),
        *drive(SHIELDED, NOON + timedelta(hours=2), trip_id="short again", vehicle_id="B"),
        *drive(">S A - - - - - G H <X", NOON + timedelta(hours=4), trip_id="long", vehicle_id="A"),
        *drive(">S A B C c b a <S", NOON + timedelta(hours=6), trip_id="turned", vehicle_id="A"),
        *drive(">S A B C c b a <S", NOON, trip_id="once", vehicle_id="C"),
    ]
    import_batches(runtime, [batch(records)], None)
    Watch(runtime).catch_up(regardless=True)
    day = micros(TODAY), micros(TODAY + timedelta(1))
    assert {one["trip_id"] for one in scan(runtime, *day, Tuning(skipped_gantries=4), True)} == {
        "long",
        "turned",
        "once",
    }
    assert alerts(runtime) == []
    with servers.runtime(highway) as live:
        feed(live, records)
        assert gist(scan(runtime, *day, Tuning(), False)) == gist(alerts(runtime)) == gist(alerts(live))
        scan(live, *day, Tuning(), False)
        assert {one["source"] for one in alerts(live)} == {"live"}
    assert changes(runtime) == []
    assert [(one["vehicle_id"], one["alerts"]) for one in desk.offenders(runtime, None, None, 2, 9)] == [
        ("B", 2),
        ("A", 2),
    ]


def test_listed_vehicles_are_watched_or_exempt_in_any_colour(runtime):
    orders.list_vehicle(runtime, "watch", "皖A11111", desk.Remark(note="Stolen"), "Li")
    orders.list_vehicle(runtime, "exempt", "皖A22222", REMARK, "Li")
    take(runtime, drive(">S A B C c b a <S", NOON, vehicle_id="皖A22222_1"))
    feed(runtime, drive(">S A", NOON, vehicle_id="皖A11111_0"))
    assert [(one["vehicle_id"], one["reason"]) for one in alerts(runtime)] == [
        ("皖A11111_0", "On the watch list: Stolen")
    ]


def test_a_watched_vehicle_is_reported_where_it_is_and_a_later_offence_reopens_its_alert(runtime):
    records = drive(ROAD, NOON, vehicle_id="V", tag_id="one")
    feed(runtime, records[:5])
    orders.list_vehicle(runtime, "watch", "V", REMARK, "Li")
    feed(runtime, records[5:6], records[6:7])
    [alert] = alerts(runtime)
    assert (alert["point_id"], alert["stale"]) == ("E", False)
    desk.handle_alert(runtime, alert["id"], "confirmed", REMARK, "Li")
    orders.unlist_vehicle(runtime, "watch", "V")
    feed(runtime, records[7:8])
    assert [one["handling"] for one in alerts(runtime)] == ["confirmed"]
    feed(runtime, [records[8] | {"tag_id": "two"}])
    assert [(one["id"], one["kind"]) for one in alerts(runtime, open=True)] == [(alert["id"], "tag_changed")]


def test_many_closures_at_once_are_all_added_and_mute_nothing_from_before_them(runtime):
    closure = orders.NewClosure(gantries=["H"], since="2023-03-08T18:00", until="2023-03-08T18:20")
    with ThreadPoolExecutor(24) as pool:
        assert (
            len({one["id"] for one in pool.map(lambda _: orders.add_closure(runtime, closure, "Li"), range(24))}) == 24
        )
    feed(runtime, drive(">S A B C D E F G H", NOON), ordinary(NOON + timedelta(hours=7), 0.5))
    assert changes(runtime) == [("raised", "missing_exit")]


def test_a_closure_mutes_only_what_it_causes_also_when_entered_late(runtime):
    diverted = ">S A B P Q R U V E F G H <X"
    feed(runtime, drive(diverted, NOON))
    orders.add_closure(
        runtime, orders.NewClosure(gantries=["C"], since="2023-03-08T11:00", until="2023-03-08T14:00"), "Li"
    )
    twins = [read for _ in range(2) for read in drive(ROAD, NOON, vehicle_id="twin")]
    feed(
        runtime,
        drive(diverted, NOON + timedelta(hours=1)) + twins,
        drive(diverted, NOON + timedelta(hours=5), trip_id="after"),
    )
    assert [one["kind"] for one in alerts(runtime, state="withdrawn")] == ["unlikely_route"]
    assert [one["kind"] for one in alerts(runtime)] == ["unlikely_route", "overlapping_trips"]
    assert alerts(runtime)[0]["trip_id"] == "after"
