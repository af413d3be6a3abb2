"""A Redis that is full, silent or no longer the primary. Each test has a server of its own."""

import asyncio
import socket
from contextlib import aclosing
from datetime import timedelta

import psutil
import pytest

from app.errors import Unavailable
from app.service.finder import Finder
from app.service.runtime import open_runtime
from app.store import cache
from app.store.line_sets import Reader
from benchmarks.faults.site import frozen
from tests.roads import MONDAY, drive, take

READS = drive("A B C", trip_id="T", vehicle_id="car")


@pytest.fixture
def runtime(settings, tmp_path):
    with open_runtime(settings.model_copy(update={"home": tmp_path, "redis_url": None})) as runtime:
        yield runtime


def gantries(runtime):
    """Of the trip, found by its id and by its vehicle."""

    async def find():
        async with aclosing(Reader(runtime.cache)) as reader:
            return await Finder(runtime, reader, 0).find([("T", False), ("car", True)])

    return ["".join(trip.gantries) for trip in asyncio.run(find())]


def test_a_redis_that_is_full_and_evicts_nothing_stops_no_batch_and_leaves_no_answer_stale(runtime):
    take(runtime, READS[:2])
    assert gantries(runtime) == ["AB", "AB"]
    runtime.cache.client.config_set("maxmemory-policy", "noeviction", "maxmemory", 1)
    take(runtime, READS[2:])
    assert gantries(runtime) == ["ABC", "ABC"]
    take(runtime, drive("D", MONDAY + timedelta(hours=1), trip_id="next", vehicle_id="car"))
    runtime.cache.client.config_set("maxmemory", 0)
    assert gantries(runtime) == ["ABC", "D"]


def test_a_redis_that_has_stopped_answering_is_waited_for_once_and_then_left_alone(runtime, monkeypatch):
    monkeypatch.setattr(cache, "LEFT_ALONE_SECONDS", 600)
    take(runtime, READS)
    with frozen(psutil.Process(runtime.cache.client.info("server")["process_id"])):
        assert gantries(runtime) == ["ABC", "ABC"]
    runtime.cache.client.flushall()
    assert gantries(runtime) == ["ABC", "ABC"]
    assert runtime.cache.client.dbsize() == 0


def test_a_primary_that_has_become_a_replica_is_connected_to_again(runtime):
    client = runtime.cache.client
    with socket.create_server(("127.0.0.1", 0)) as primary:
        client.replicaof(*primary.getsockname())
        connection = client.client_id()
        with pytest.raises(Unavailable, match="read only"):
            take(runtime, READS)
        assert client.client_id() != connection
        client.replicaof("no", "one")
    assert take(runtime, READS).duplicates == len(READS)


def test_a_habit_that_changed_while_redis_was_out_of_reach_is_dropped_when_it_is_back(runtime):
    client, key = runtime.cache.client, runtime.habits.prefix + "car"
    take(runtime, drive(">S A <X", vehicle_id="car"))
    client.set(key, b"")
    client.execute_command("ACL SETUSER default -@scripting")
    runtime.settler.settle()
    client.execute_command("ACL SETUSER default +@scripting")
    assert client.exists(key)
    runtime.habits.warm()
    assert not client.exists(key)


def test_a_vehicles_habit_is_back_after_a_flush_with_its_next_read_before_anyone_asks(runtime):
    reads = drive(">S A B", vehicle_id="V")
    for part in (reads[:2], reads[2:]):
        runtime.cache.clear()
        take(runtime, part)
        runtime.settler.settle()
        runtime.habits.warm()
        assert runtime.cache.values(runtime.habits.prefix, ["V"])[0]
