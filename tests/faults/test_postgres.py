"""What Postgres does when it fails, and when our own processes do."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta
from types import SimpleNamespace

import psycopg2
import pytest
from sqlalchemy.exc import DatabaseError, OperationalError

from app.errors import Unavailable
from app.service import ingest
from app.service.alerts.judging import Judge
from app.service.alerts.watch import Watch
from app.service.keys import Roles, create_key
from app.service.runtime import open_runtime
from app.service.trips import find_trip
from app.store.database import Database, Lock, run
from app.store.places import Places
from app.store.reads import partition_name, partitions
from tests.highway import NOON, alerts
from tests.roads import drive, take
from tests.waiting import eventually


def alter(runtime, change):
    runtime.database.rows(f"ALTER DATABASE {runtime.database.value('SELECT current_database()')} {change}")


def fail_with(error):
    def fail(*_):
        raise error

    return fail


def test_a_connection_that_is_cut_without_an_error_code_is_an_outage_and_a_wrong_statement_is_not(runtime):
    cut = psycopg2.DatabaseError("server closed the connection unexpectedly")
    for error in (cut, DatabaseError("SELECT 1", None, cut)):
        with pytest.raises(Unavailable, match="closed the connection"), runtime.database.transaction():
            raise error
    with pytest.raises(DatabaseError):
        runtime.database.value("SELECT 1 / 0")


def test_a_server_that_has_become_read_only_is_an_outage_and_is_connected_to_again(runtime):
    with runtime.database.statement() as connection:
        run(connection, "SET default_transaction_read_only = on")
    with pytest.raises(Unavailable, match="read-only"):
        for _ in range(16):
            runtime.database.rows("UPDATE tally SET reads = 0")
    assert take(runtime, drive("A B")).stored == 2


def test_commits_reach_the_disk_and_dead_hosts_are_given_up_whatever_the_servers_settings(runtime, settings):
    alter(runtime, "SET synchronous_commit = off")
    with closing(Database(settings.database_url)) as database:
        assert database.value("SHOW synchronous_commit") == "local"
        sql = "SELECT count(*) FROM pg_settings WHERE name LIKE 'tcp%' AND source = 'session'"
        assert database.value(sql) == 4


def test_a_process_that_hangs_in_a_batch_does_not_hold_up_the_others(runtime, settings, monkeypatch):
    hangs, wake = threading.Event(), threading.Event()
    monkeypatch.setattr(runtime.vitals, "note_batch", lambda *_: (hangs.set(), wake.wait(60)))
    monkeypatch.setattr(ingest, "HUNG_SECONDS", 2)
    with ThreadPoolExecutor(1) as thread, open_runtime(settings) as other:
        hung = thread.submit(take, runtime, drive("A B C"))
        eventually(lambda: hangs.is_set() or hung.done())
        monkeypatch.setattr(ingest, "HUNG_SECONDS", 60)
        assert take(other, drive("A B")).stored == 2
        wake.set()
        assert isinstance(hung.exception(), Unavailable)
    assert runtime.reads.tally()["reads"] == 2


def test_a_batch_that_a_crash_lost_is_not_taken_for_the_one_that_gets_its_number(runtime, settings, monkeypatch):
    monkeypatch.setattr(runtime.vitals, "note_batch", fail_with(Unavailable("crashed")))
    with pytest.raises(Unavailable):
        take(runtime, drive("A B", trip_id="lost"))
    runtime.database.rows("ALTER TABLE unsettled ALTER id RESTART")
    with open_runtime(settings) as other:
        take(other, drive("C D", trip_id="stored"))
    assert find_trip(runtime, "stored")["gantries"] == ["C", "D"]
    assert runtime.trips.count(None)["trips"] == 1


def test_threads_that_wait_to_settle_take_one_connection_between_them(runtime, settings):
    take(runtime, drive("A B"))
    waiting = """SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'"""
    with ThreadPoolExecutor(20) as threads, closing(Database(settings.database_url)) as other:
        with other.transaction(Lock.SETTLE):
            settling = [threads.submit(runtime.settler.settle) for _ in range(20)]
            eventually(lambda: other.value(waiting) and all(one.running() for one in settling))
            assert [runtime.reads.tally()["reads"] for _ in range(50)] == [2] * 50
            assert other.value(waiting) == 1
        assert [one.exception() for one in settling] == [None] * 20


@pytest.mark.highway
def test_a_full_disk_is_not_taken_for_a_trip_that_the_rules_fail_on(runtime, monkeypatch):
    take(runtime, drive(">S A B C c b", NOON))
    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(Judge, "verdicts", fail_with(OperationalError("", None, psycopg2.errors.DiskFull("no space"))))
        Watch(runtime).catch_up(regardless=True)
    Watch(runtime).catch_up(regardless=True)
    assert [alert["kind"] for alert in alerts(runtime)] == ["u_turn"]


def test_places_are_noted_only_on_the_server_that_the_records_were_stored_on(runtime):
    places = Places(runtime.database, "group")
    assert places.note({("topic", 0): 5}, places.server())
    assert not places.note({("topic", 0): 9}, places.server() - timedelta(seconds=1))
    assert places.noted() == {("topic", 0): 5}


def test_a_key_is_trusted_while_it_is_looked_up_again_but_not_for_long_if_postgres_hangs(runtime, monkeypatch):
    monkeypatch.setattr("app.service.keys.time", clock := SimpleNamespace(monotonic=lambda: 0.0))
    roles, key = Roles(runtime), create_key(runtime, "viewer")["key"]

    async def ask():
        assert (await roles.of(key)).role == "viewer"
        monkeypatch.setattr("app.service.keys.HUNG_SECONDS", 0.1)
        with runtime.database.transaction() as connection:
            run(connection, "LOCK keys")
            clock.monotonic = lambda: 0.9
            assert (await roles.of(key)).role == "viewer"
            clock.monotonic = lambda: 1.1
            with pytest.raises(Unavailable, match="no answer"):
                await roles.of(key)

    asyncio.run(ask())


def test_work_is_not_taken_over_from_a_process_that_is_only_slow(runtime):
    take(runtime, drive(">S A"))
    runtime.database.rows("UPDATE unsettled SET stored = now() - interval '1 min'")
    with runtime.database.transaction(Lock.INSPECT):
        assert not runtime.queue.waiting(0, False).neglected
    assert runtime.queue.waiting(0, False).neglected


def test_settling_touches_only_the_days_that_it_needs(runtime):
    take(runtime, drive(">S A", NOON - timedelta(days=400)) + drive(">S A", NOON, trip_id="now"))
    runtime.settler.settle()
    take(runtime, drive("- - B", NOON, trip_id="now"))
    with ThreadPoolExecutor(1) as pool, runtime.database.transaction() as connection:
        run(connection, f"LOCK {partition_name(partitions(connection)[0])}")
        found = pool.submit(find_trip, runtime, "now").result(timeout=20)
    assert "B" in str(found)
