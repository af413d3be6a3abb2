from datetime import datetime, timedelta

import pytest
from fastapi.testclient import TestClient

from app.api.application import create_app
from app.prediction.answer import Options
from app.service.alerts.orders import NewClosure, add_closure
from app.service.files import import_batches
from app.service.keys import create_key
from app.service.predict import load_predictor, predict_trips, traffic_around
from app.service.retention import expire
from app.service.runtime import open_runtime
from app.service.travel import measuring
from app.service.travel.boards import Boards
from app.service.travel.fitting import due_fits, fit_due, fit_now
from app.service.travel.refreshing import refresh
from app.trips.trip import TRIP_SCHEMA
from tests.highway import NOON, ROAD, between, ordinary, shifted
from tests.roads import batch, drive, take, trips_of
from tests.waiting import eventually
from workers.forecaster import forecasting

pytestmark = pytest.mark.highway
MORNING = NOON - timedelta(hours=2)


def connected(runtime):
    return TestClient(create_app(runtime), headers={"Authorization": f"Bearer {create_key(runtime, 'viewer')['key']}"})


@pytest.fixture
def client(runtime):
    with connected(runtime) as client:
        yield client


def route(client, origin, destination, **query):
    return client.get("/v1/travel/route", params={"origin": origin, "destination": destination, **query}).json()


def segment(client, point, **query):
    [found] = client.get("/v1/travel/times", params={"point": point, **query}).json()["segments"]
    return found


def jammed(before, after, seconds):
    """The morning's traffic up to noon. From eleven o'clock the segment takes ever longer, up to so much more."""
    later = ROAD.replace("<", "").split()[ROAD.split().index(after) :]
    trips = [drive(ROAD, MORNING + timedelta(seconds=20 * number), vehicle_class="1") for number in range(360)]
    late = [datetime.fromisoformat(next(r["time"] for r in trip if r["point_id"] == before)) for trip in trips]
    delays = [min(max((time - NOON).total_seconds() + 3600, 0), seconds) for time in late]
    reads = [read for trip, delay in zip(trips, delays, strict=True) for read in shifted(trip, delay, later)]
    return between(reads, MORNING, NOON + timedelta(seconds=30))


def measured(runtime):
    cells = runtime.travel_steps.cells("travel_times", steps(runtime))
    names = runtime.travel_steps.series().rows()
    return sorted((step, str(names[series]), *rest) for part in cells for step, series, *rest in part.rows())


def steps(runtime):
    return [row["step"] for row in runtime.travel_steps.measured_from(0, 10**9)]


def test_a_route_is_given_before_anything_was_fitted_and_a_worker_then_fits(runtime, client):
    [found] = route(client, "S", "X", alternatives=0)["routes"]
    assert (found["points"], found["seconds"]) == (list("SABCDEFGHX"), pytest.approx(2700, rel=0.02))
    assert [fit["due"] for fit in client.get("/v1/travel/status").json()["fits"]] == [True]
    with forecasting(runtime, unasked=False):
        eventually(lambda: not due_fits(runtime))
    assert client.get("/v1/travel/status").json()["measured"]["since"].startswith("2023-03-06T00:")


def test_a_jam_shows_in_every_process_sends_routes_round_it_and_leaves_other_segments_free(runtime, settings, client):
    fit_due(runtime)
    take(runtime, jammed("C", "D", 1500))
    refresh(Boards(runtime))
    jam, clear = segment(client, "C>D", minutes=0), segment(client, "F>G")
    assert jam["level"][0] in ("slow", "congested", "jammed") and jam["basis"] == ["forecast"]
    assert clear["level"] == ["free"] * 4
    assert segment(client, "C>D", time="2023-03-08T10:30", minutes=0) | {"seconds": 0} == jam | {
        "seconds": 0,
        "level": ["free"],
        "basis": ["measured"],
    }
    assert segment(client, "C>D", time="2023-03-20T12:00")["basis"] == ["usual"] * 4
    ways = [
        route(client, "B", "E", departure=f"2023-03-08T{time}")["routes"][0] for time in ("10:30", "11:20", "23:00")
    ]
    assert [way["points"] for way in ways] == [list("BCDE"), list("BPQRUVE"), list("BCDE")]
    paper = route(client, "B", "E", method="paper", remove=4)
    assert ("D" in paper["routes"][0]["points"], paper["forecaster"]) == (False, "best")
    with open_runtime(settings) as other, connected(other) as second:
        eventually(lambda: route(second, "B", "E") == route(client, "B", "E"))  # a process keeps "now" for a moment


def test_an_exits_eta_agrees_with_the_route_through_a_jam_far_ahead_but_only_once_that_is_known(runtime, client):
    fit_due(runtime)
    take(runtime, [*jammed("F", "G", 1200), *drive(">S A", NOON - timedelta(seconds=290), trip_id="T")])
    refresh(Boards(runtime))
    client.app_state["services"].transit.follower.follow()
    [eta] = [one for one in client.get("/v1/trips/T/prediction").json()["exits"] if one["station"] == "X"]
    found = route(client, "A", "X", departure="2023-03-08T12:00:10")["routes"][0]
    assert found["seconds"] > 2400 + 240
    assert abs(datetime.fromisoformat(eta["eta"]) - datetime.fromisoformat(found["arrival"])).total_seconds() < 60
    assert eta["eta_low"] < eta["eta"] < eta["eta_high"]

    predictor, trips = (
        load_predictor(runtime),
        trips_of(drive(">S A", NOON - timedelta(minutes=6))).select(*TRIP_SCHEMA),
    )
    [answer] = predict_trips(runtime, predictor, trips, traffic_around(runtime, predictor, trips), Options())
    [eta] = [datetime.fromisoformat(one["eta"]) for one in answer["exits"] if one["station"] == "X"]
    assert abs(eta.replace(tzinfo=None) - NOON - timedelta(minutes=39)).total_seconds() < 60


def test_times_are_the_same_however_late_the_reads_came_and_however_they_are_paged(
    runtime, servers, highway, monkeypatch
):
    reads = jammed("C", "D", 900)
    with servers.runtime(highway) as at_once:
        import_batches(at_once, [batch(reads)], None)
        fit_now(at_once, "best", None)
        expected = measured(at_once)
    monkeypatch.setattr(measuring, "READS_A_PART", 2000)
    late = [read for read in reads if read["point_id"] == "C" and read["time"] < "2023-03-08T11:20"]
    take(runtime, [read for read in reads if read not in late])
    fit_now(runtime, "best", None)
    assert measured(runtime) != expected
    take(runtime, late)
    fit_now(runtime, "best", None)
    assert measured(runtime) == expected


def test_closed_segments_and_planned_closures_are_avoided_and_dead_ends_are_explained(runtime, client):
    take(runtime, between(ordinary(MORNING, 2), MORNING, NOON))
    assert route(client, "A", "F", closed="C>D")["routes"][0]["points"] == list("ABPQRUVEF")
    add_closure(runtime, NewClosure(gantries=["D"], since="2023-03-08T13:00", until="2023-03-08T18:00"), "test")
    asked = [{}, {"departure": "2023-03-08T12:55"}, {"departure": "2023-03-08T12:55", "planned_closures": False}]
    assert ["D" in route(client, "A", "F", **query)["routes"][0]["points"] for query in asked] == [True, False, True]
    waiting = route(client, "A", "D", departure="2023-03-08T17:00")
    assert "waiting at C until 2023-03-08T18:00" in waiting["notes"][0]

    errors = [
        route(client, "A", "F", closed=["D", "Q"]),
        route(client, "F", "A"),
        route(client, "A", "nowhere"),
        route(client, "A", "F", closed="A>F"),
        route(client, "A", "F", vehicle_class="99"),
        route(client, "A", "F", departure="soon"),
    ]
    codes = ["no_route", "no_route", "unknown_point", "unknown_point", "bad_input", "bad_input"]
    assert [error["error"]["code"] for error in errors] == codes
    assert "closed" in errors[0]["error"]["message"] and "closed" not in errors[1]["error"]["message"]


def test_times_expire_with_their_reads(runtime):
    take(runtime, ordinary(NOON, 12))
    fit_due(runtime)
    before = steps(runtime)
    kept_from = datetime.fromisoformat(expire(runtime, 1, dry_run=False).kept_from).timestamp()
    assert sorted(steps(runtime)) == sorted(step for step in before if step * 300 >= kept_from) != sorted(before)
