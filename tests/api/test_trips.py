import json
from datetime import timedelta

import pytest

from app.service.jobs import run_next_job
from app.store.trips import TripFilter
from tests.roads import MONDAY, drive, traffic


def at(hours):
    return MONDAY + timedelta(hours=hours)


@pytest.fixture
def client(client):
    records = [
        *drive(">S A B <X", at(8), trip_id="done", vehicle_id="皖A12345_0", tag_id="OBU1"),
        *drive("A B", at(9), trip_id="silent", vehicle_id="皖A12345_1"),
        *drive(">S A - C", at(12), trip_id="moving", vehicle_id="it's 100%"),
        *drive("B", at(12.15), trip_id=None, vehicle_id="it's 100%", kind="camera"),
        *drive("A", at(200), trip_id="future"),
    ]
    client.post("/v1/reads", json=records)
    return client


def found(client, **query):
    return [trip["trip_id"] for trip in client.get("/v1/trips", params=query).json()["trips"]]


def test_trips_are_searched_by_vehicle_tag_gantry_and_time(client):
    assert found(client, vehicle="皖A12345") == ["silent", "done"]
    assert found(client, vehicle="皖A12345_0") == found(client, tag="OBU1") == ["done"]
    assert (
        found(client, vehicle="it's 100%") == found(client, gantry="C") == found(client, in_transit=True) == ["moving"]
    )
    assert found(client, since="2023-03-06T08:15", until="2023-03-06T01:00:00Z") == ["silent", "done"]
    assert found(client, gantry="A", since="2023-03-06T08:06", until="2023-03-07") == ["moving", "silent"]
    assert found(client, gantry="unheard of") == []


def test_pages_follow_on_without_gaps(client):
    first = client.get("/v1/trips?limit=3").json()
    second = client.get("/v1/trips", params={"limit": 3, "cursor": first["next_cursor"]}).json()
    assert [trip["trip_id"] for trip in first["trips"] + second["trips"]] == ["future", "moving", "silent", "done"]
    assert second["next_cursor"] is None


def test_a_queued_rebuild_gives_a_trip_its_repaired_path_beside_its_reads(client, runtime):
    client.post("/v1/reads", json=traffic({">S A B C <X": 30}))
    queued = client.post("/v1/jobs/rebuild")
    assert (queued.status_code, queued.json()["state"]) == (202, "queued")
    run_next_job(runtime)
    assert client.get(queued.headers["location"]).json()["result"]["version"] == 1
    client.catch_up()
    trip = client.get("/v1/trips/moving").json()
    assert [(one["gantry"], one["inferred"]) for one in trip["path"]] == [("A", False), ("B", True), ("C", False)]
    assert [read["kind"] for read in trip["reads"]] == ["entry", "gantry", "camera", "gantry"]
    assert trip["started"] == "2023-03-06T12:00:00+08:00"
    assert "gantrycast_model_version 1.0" in client.get("/metrics").text


def test_one_bad_line_is_kept_with_its_reason_and_stops_nothing(client):
    lines = [json.dumps(drive("A")[0]), '{"point_id": "A", "time": "\x00soon"', json.dumps(drive("B")[0])]
    answer = client.post("/v1/reads", content="\n".join(lines)).json()
    assert (answer["stored"], answer["rejected"], answer["rejects"][0]["origin"]) == (2, 1, "request record 2")
    assert [reject["raw"] for reject in client.get("/v1/rejects").json()] == [lines[1]]
    assert client.post("/v1/rejects/retry").json() == {"stored": 0, "duplicates": 0, "rejected": 1}


@pytest.mark.parametrize("hours", [1, 3.9, 4, 4.1, 30])
def test_a_trip_of_any_length_is_found_at_its_last_read(client, runtime, hours):
    client.post("/v1/reads", json=drive("A B", at(40), hop=3600 * hours, trip_id="long"))
    end = at(40 + hours).isoformat()
    assert found(client, since=end, until=end) == found(client, since=end, until=end, gantry="B") == ["long"]
    last = runtime.trips.search(TripFilter(since=0), None, 10).filter(trip_id="long")["last_seen"].item()
    for trips in (runtime.trips.read_between(last, last + 1), runtime.trips.seen_between(last, last, 10)):
        assert trips["trip_id"].to_list() == ["long"]
