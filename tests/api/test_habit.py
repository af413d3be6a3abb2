from datetime import timedelta

import pytest

from app.service.rebuild import rebuild
from app.trips.past import MAX_TRIPS, RECORD
from tests.roads import MONDAY, drive, take, traffic
from tests.service.test_guarantees import flush
from tests.waiting import eventually

NOW = MONDAY + timedelta(hours=20)


@pytest.fixture(scope="module")
def runtime(servers):
    with servers.runtime() as runtime:
        take(runtime, traffic({">S A B C <X": 150, ">S A B D <Y": 50}))
        rebuild(runtime, None)
        yield runtime


def usual_trips(vehicle, count):
    starts = [NOW - timedelta(minutes=30 * back) for back in range(1, count + 1)]
    return [read for start in starts for read in drive(">S A B D <Y", start, vehicle_id=vehicle)]


def likeliest(client, vehicle):
    return client.get(f"/v1/vehicles/{vehicle}/prediction").json()["exits"][0]["station"]


def test_trips_finished_since_the_rebuild_are_habit_at_once_and_after_a_flush(client, runtime):
    take(runtime, usual_trips("today", 3) + drive(">S A", NOW, vehicle_id="today"))
    assert likeliest(client, "today") == "Y"
    flush(runtime)
    assert likeliest(client, "today") == "Y"


def test_earlier_trips_that_arrive_late_become_habit(client, runtime):
    take(runtime, drive(">S A", NOW, vehicle_id="late"))
    assert likeliest(client, "late") == "X"
    take(runtime, usual_trips("late", 3))
    eventually(lambda: likeliest(client, "late") == "Y")


def test_a_profile_in_redis_is_bounded(client, runtime):
    take(runtime, usual_trips("busy", 38) + drive(">S A", NOW, vehicle_id="busy"))
    assert likeliest(client, "busy") == "Y"
    assert runtime.cache.client.strlen(runtime.habits.prefix + "busy") == (MAX_TRIPS + 1) * RECORD.itemsize


def test_the_other_trips_of_a_request_are_never_habit(client):
    reads = usual_trips("given", 3) + drive(">S A", NOW, vehicle_id="given")
    assert client.post("/v1/predictions", json={"reads": reads}).json()["predictions"][-1]["exits"][0]["station"] == "X"


def test_an_operator_moves_between_versions_and_answers_follow_at_once(client, runtime):
    take(runtime, drive(">S A", NOW, trip_id="T"))
    rebuild(runtime, None)
    for path, version in (("rollback", 1), ("2/promote", 2)):
        assert client.post(f"/v1/models/{path}").json()["version"] == version
        assert client.get("/v1/trips/T/prediction").json()["model_version"] == version
    assert [model["current"] for model in client.get("/v1/models").json()] == [True, False]
    assert client.get("/v1/models/2").json()["bands"]
    assert client.get("/v1/models/accuracy").status_code == 200
