from datetime import timedelta

import pytest
from pydantic import TypeAdapter

from app.api.predictions import EXAMPLE
from app.prediction.answer import Prediction
from app.service.rebuild import rebuild
from app.service.runtime import open_runtime
from tests.roads import MONDAY, drive, shares, take, traffic
from tests.service.test_guarantees import flush
from tests.waiting import eventually

NOW = MONDAY + timedelta(hours=20)
HISTORY = traffic({">S A B C D <X": 120, ">S A B E <Z": 60, ">S A B <Y": 20})


@pytest.fixture(scope="module")
def runtime(servers):
    with servers.runtime() as runtime:
        take(runtime, HISTORY)
        rebuild(runtime, None)
        yield runtime


def post(client, path, start=NOW, **fields):
    assert client.post("/v1/reads", json=drive(path, start, **fields)).json()["rejected"] == 0


def error(response):
    return response.status_code, response.json()["error"]["code"]


def test_each_posted_read_changes_the_answer_for_its_trip_and_vehicle(client):
    post(client, ">S A", trip_id="t/1", vehicle_id="皖A00001_0")
    assert shares(client.get("/v1/trips/t/1/prediction?model=single").json()["next"], "gantry") == {"B": 1}
    post(client, "- - B", trip_id="t/1", vehicle_id="皖A00001_0")
    for path in ("trips/t%2F1", "vehicles/皖A00001_0", "vehicles/皖A00001"):
        answer = client.get(f"/v1/{path}/prediction?model=single&top=2").json()
        assert shares(answer["next"], "gantry") == pytest.approx({"C": 0.6, "E": 0.3}, abs=0.01)
        assert (answer["trip_id"], answer["model_version"]) == ("t/1", 1)


def test_the_answer_and_the_example_keep_to_the_described_schema(client):
    post(client, ">S A", trip_id="schema")
    answer = client.get("/v1/trips/schema/prediction?model=paper&steps=2").json()
    for one in (answer, EXAMPLE):
        assert TypeAdapter(Prediction).validate_python(one) == one
    assert answer["band"].startswith("working days")
    assert sum(answer["class_probabilities"]) == pytest.approx(1, abs=1e-3)


def test_each_kind_of_refusal_has_its_own_code(client):
    post(client, "A B <Y", trip_id="left", vehicle_id="left")
    post(client, "A", NOW - timedelta(hours=3), trip_id="silent")
    post(client, "A New", trip_id="lost")
    assert error(client.get("/v1/trips/nobody/prediction")) == (404, "unknown_trip")
    assert error(client.get("/v1/vehicles/nobody/prediction")) == (404, "unknown_vehicle")
    assert error(client.get("/v1/vehicles/a%00%0Db/prediction")) == (404, "unknown_vehicle")
    assert error(client.get("/v1/vehicles/left/prediction")) == (410, "trip_ended")
    assert error(client.get("/v1/trips/silent/prediction")) == (410, "trip_ended")
    assert error(client.get("/v1/trips/lost/prediction")) == (422, "unseen_gantry")
    assert error(client.get("/v1/trips/lost/prediction?top=0")) == (422, "invalid_request")


def test_a_late_read_of_an_older_trip_does_not_displace_the_current_one_even_after_a_flush(client, runtime):
    post(client, ">S A", trip_id="current", vehicle_id="late")
    flush(runtime)
    post(client, "A", NOW - timedelta(minutes=30), trip_id="older", vehicle_id="late")
    assert client.get("/v1/vehicles/late/prediction").json()["trip_id"] == "current"


def test_a_stray_read_next_week_does_not_move_the_vehicle(client):
    post(client, ">S A", trip_id="stray", vehicle_id="stray")
    post(client, "D", NOW + timedelta(days=7), trip_id="stray", vehicle_id="stray")
    assert client.get("/v1/vehicles/stray/prediction").json()["last_gantry"] == "A"


def test_a_plate_on_the_road_in_two_colours_must_be_asked_for_in_full(client):
    post(client, "A", vehicle_id="皖B00002_0")
    post(client, "C", vehicle_id="皖B00002_1")
    assert error(client.get("/v1/vehicles/皖B00002/prediction")) == (409, "ambiguous_vehicle")
    assert client.get("/v1/vehicles/皖B00002_1/prediction").json()["last_gantry"] == "C"


def test_a_trip_without_an_id_is_found_by_vehicle_and_by_its_derived_id(client):
    post(client, ">S A B <Y", NOW - timedelta(minutes=30), trip_id=None, vehicle_id="cut")
    post(client, ">S A", trip_id=None, vehicle_id="cut")
    answer = client.get("/v1/vehicles/cut/prediction").json()
    assert answer["last_gantry"] == "A"
    assert client.get(f"/v1/trips/{answer['trip_id']}/prediction").json() == answer


def test_many_trips_are_predicted_at_once_and_given_reads_are_not_stored(client):
    post(client, "A", trip_id="one", vehicle_id="one")
    asked = {"trip_ids": ["one", "none"], "vehicle_ids": ["one"], "reads": [*drive("B C", trip_id="given"), {}]}
    answer = client.post("/v1/predictions?top=1", json=asked).json()
    assert [[step["gantry"] for step in one["next"]] for one in answer["predictions"]] == [["B"], [], ["B"], ["D"]]
    assert answer["predictions"][1]["error"]["code"] == "unknown_trip"
    assert [reject["origin"] for reject in answer["rejects"]] == ["reads record 3"]
    assert error(client.get("/v1/trips/given")) == (404, "unknown_trip")


def test_without_redis_answers_come_from_postgres_and_readiness_says_so(runtime, connect, tmp_path):
    take(runtime, drive("A B C", NOW, vehicle_id="no redis"))
    cut_off = runtime.settings.model_copy(update={"redis_url": f"unix://{tmp_path}/none"})
    with open_runtime(cut_off) as own, connect(own) as client:
        assert client.get("/v1/vehicles/no redis/prediction").json()["next"][0]["gantry"] == "D"
        assert error(client.get("/readyz")) == (503, "unavailable")
        assert error(client.post("/v1/reads", json=drive("A", NOW))) == (503, "unavailable")


def test_the_api_has_no_answer_without_a_model_and_follows_each_new_one(servers, connect):
    with servers.runtime() as runtime, connect(runtime) as client:
        take(runtime, HISTORY + drive("A", NOW, trip_id="T"))
        assert error(client.get("/v1/trips/T/prediction")) == (503, "no_model")
        for version in (1, 2):
            rebuild(runtime, None)
            eventually(lambda v=version: client.get("/v1/trips/T/prediction").json()["model_version"] == v)
