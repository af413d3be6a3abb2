from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import pytest

from app.service.alerts.desk import Remark
from app.service.alerts.orders import list_vehicle
from app.service.alerts.stream import starting_place
from app.service.audit.trail import Lookups
from app.service.retention import enforce_retention, expire
from app.service.runtime import open_runtime
from app.service.trips import find_trip, status
from app.store import database, expiry, reads
from app.trips.ageing import first_day_kept
from tests import dumps
from tests.highway import alerts, feed
from tests.roads import MONDAY, drive, take

ROAD = ">S A B C <X"
CUT = MONDAY + timedelta(days=2, hours=8)  # midnight in UTC, before Thursday


def day(number):
    start = MONDAY + timedelta(days=number, hours=10)
    return [
        read
        for at in range(10)
        for read in drive(
            ROAD, start + timedelta(minutes=at), trip_id=f"day{number}-{at}", vehicle_id=f"car{number}-{at}"
        )
    ]


@pytest.fixture
def week(runtime):
    """Monday to Saturday, of which Thursday and Friday are the two whole days that are kept."""
    take(runtime, [read for number in range(6) for read in day(number)])
    runtime.settings = runtime.settings.model_copy(update={"retention_days": 2})
    return runtime


def test_nothing_is_removed_until_a_period_is_set_nor_by_a_dry_run(week):
    week.settings = week.settings.model_copy(update={"retention_days": None})
    week.settler.settle()
    before = dumps.tables(week)
    assert enforce_retention(week) is None
    foreseen = expire(week, 2, dry_run=True)
    assert dumps.tables(week) == before
    assert (foreseen.days, foreseen.reads, foreseen.trips, foreseen.kept_from) == (
        2,
        100,
        20,
        f"{CUT.isoformat()}+08:00",
    )
    assert expire(week, 2, dry_run=False) == foreseen


def test_what_is_old_goes_from_every_table_and_from_redis_and_the_totals_add_up(week, monkeypatch):
    monkeypatch.setattr(expiry, "ROWS_AT_ONCE", 7)
    list_vehicle(week, "watch", "watched", Remark(), "test")
    old, new = (
        drive(ROAD, MONDAY + timedelta(days=n, hours=11), trip_id=f"day{n}-w", vehicle_id="watched") for n in (0, 4)
    )
    feed(week, new, old, [{"vehicle_id": "car0-1", "time": "never"}, {"vehicle_id": "car5-1", "time": "never"}])
    week.database.rows("UPDATE rejects SET received = now() - interval '3 days' WHERE id = 1")
    last_event = week.alerts.last_event()
    assert dumps.holding(week, "day0-", "car0-") > {"reads", "trips", "alerts", "alert_events", "rejects"}

    expired = enforce_retention(week)

    assert (expired.reads, expired.trips, expired.alerts, expired.rejects) == (105, 21, 1, 1)
    assert dumps.holding(week, "day0-", "car0-", "day1-", "car1-") == set()
    assert [one["trip_id"] for one in alerts(week, subject="vehicle")] == ["day4-w"]
    totals = status(week)
    assert [totals[name] for name in ("reads", "rejected", "removed", "trips")] == [205, 1, 106, 41]
    assert totals["reads"] == len(dumps.tables(week)["reads"])
    assert starting_place(week, last_event) == last_event
    before = dumps.tables(week)
    assert enforce_retention(week).reads == 0
    assert dumps.tables(week) == before
    assert len(before["audit"]) == 1


def test_a_trip_across_the_cut_is_what_its_remaining_reads_say(week, servers):
    across = [
        *drive(ROAD, CUT - timedelta(minutes=7), trip_id="across"),
        *drive(ROAD, CUT - timedelta(minutes=7), trip_id=None, vehicle_id="no-ids"),
    ]
    take(week, across)
    enforce_retention(week)
    trip = find_trip(week, "across")
    assert (trip["entry_id"], trip["gantries"], trip["exit_id"]) == (None, ["B", "C"], "X")
    with servers.runtime() as fresh:
        take(
            fresh, [read for n in range(2, 6) for read in day(n)] + [r for r in across if r["time"] >= CUT.isoformat()]
        )
        fresh.settler.settle()
        assert dumps.tables(fresh)["trips"] == dumps.tables(week)["trips"]


def test_a_read_with_a_reset_clock_takes_neither_its_trip_nor_its_alert_with_it(week):
    trip = drive(ROAD, MONDAY + timedelta(days=4, hours=11), trip_id="recent", vehicle_id="one")
    feed(week, [trip[0] | {"time": "2001-01-01T00:00:00", "vehicle_id": "two"}, *trip[1:]])
    week.database.rows("UPDATE alerts SET time = since")
    assert enforce_retention(week).alerts == 0
    assert find_trip(week, "recent")["gantries"] == ["A", "B", "C"]
    assert [one["kind"] for one in alerts(week, trip="recent")] == ["plate_changed"]


@pytest.mark.parametrize("plain_copy_from", [1, 2000])
def test_a_process_that_knew_a_dropped_day_stores_a_late_read_of_it(week, monkeypatch, plain_copy_from):
    monkeypatch.setattr(reads, "PLAIN_COPY_FROM", plain_copy_from)
    with open_runtime(week.settings) as other:
        enforce_retention(other)
        assert take(week, day(0)).stored == 50
        assert enforce_retention(other).reads == 50
    assert status(week)["trips"] == 40


def test_workers_at_once_remove_everything_once(week):
    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(enforce_retention, [week] * 4))
    assert sum(one.reads for one in runs if one) == status(week)["removed"] == 100


def test_a_long_query_postpones_the_days_and_ingest_goes_on(week, monkeypatch):
    monkeypatch.setattr(database, "LOCK_TRIES", 1)
    with week.database.transaction() as reader, ThreadPoolExecutor(1) as pool:
        database.run(reader, "SELECT count(*) FROM reads")
        attempt = pool.submit(enforce_retention, week)
        assert take(week, day(6)).stored == 50
        assert (attempt.result().days, attempt.result().trips) == (0, 0)
        assert attempt.result().days_postponed >= 2
    assert enforce_retention(week).days == 3


def test_old_models_go_except_the_current_one_its_predecessor_and_the_newest(week):
    versions = [week.models.add(b"data", "{}", {}, held_back) for held_back in (None, None, None, None, "thin", "thin")]
    assert expire(week, 2, dry_run=False).models == 0
    week.database.rows("UPDATE models SET built = built - interval '3 days' WHERE version <> :one", one=versions[1])
    assert expire(week, None, dry_run=False).models == 0
    assert expire(week, 2, dry_run=True).models == expire(week, 2, dry_run=False).models == 2
    kept = [versions[at] for at in (1, 2, 3, 5)]
    assert [row["version"] for row in week.database.rows("SELECT version FROM model_parts ORDER BY 1")] == kept
    assert [week.models.roll_back() for _ in range(3)] == [versions[2], versions[1], None]


def test_old_look_ups_go_with_their_own_period_if_there_is_one(week):
    lookups = Lookups(week)
    lookups.note("desk", 1, "GET /v1/trips", [("car5-1", None)])
    lookups.flush()
    week.database.rows("UPDATE audit SET time = time - interval '3 days'")
    longer = week.settings.model_copy(update={"audit_retention_days": 4})
    with open_runtime(longer) as other:
        assert enforce_retention(other).audit_entries == 0
    assert enforce_retention(week).audit_entries == 1


USUAL = {date(2022, 2, number): (10_000, 20) for number in range(1, 11)}


@pytest.mark.parametrize(
    "wrong",
    [
        {date(2022, 3, number): (50, 20) for number in range(1, 20)},  # strays
        {date(2022, 3, number): (5000, 1) for number in range(1, 4)},  # one gantry's clock
        {date(2023, 2, 1): (10_000, 20)},  # a whole day with the wrong year
        {date(2031, 2, number): (10_000, 20) for number in range(1, 20)},  # every clock, in the future
    ],
)
def test_wrongly_dated_reads_age_nothing(wrong):
    today = date(2026, 1, 1)
    assert first_day_kept(USUAL | wrong, 3, today) == first_day_kept(USUAL, 3, today) == date(2022, 2, 7)
    assert first_day_kept(USUAL | wrong, 10, today) is None
