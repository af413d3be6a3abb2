"""The check before publishing, and moving between versions."""

from datetime import timedelta

import pytest

from app.errors import NotFound
from app.service.models import NoEarlierModel, list_models, live_accuracy, promote_model, roll_back_model, show_model
from app.service.predict import load_predictor
from app.service.rebuild import rebuild
from app.service.sampling import Sampler
from tests.roads import MONDAY, drive, take, traffic

USUAL = {">S A B C <X": 400, ">T A B D <Y": 400}
WEDNESDAY = MONDAY + timedelta(days=2)
THURSDAY_BEGINS = [
    read for number in range(60) for read in drive(">S A", WEDNESDAY + timedelta(days=1, seconds=10 * number))
]


@pytest.fixture
def built(runtime):
    take(runtime, traffic(USUAL, days=2))
    rebuild(runtime, None)
    return runtime


def before(hour, records):
    return [read for read in records if read["time"] < (WEDNESDAY + timedelta(hours=hour)).isoformat()]


def test_an_ordinary_day_is_published(built):
    take(built, traffic(USUAL, first=WEDNESDAY) + THURSDAY_BEGINS)
    model = rebuild(built, None)
    assert (model["current"], model["held_back"], model["check"]["exit_top1"]) == (True, None, 100)


@pytest.mark.parametrize(
    ("wednesday", "reason"),
    [
        (before(5, traffic(USUAL, first=WEDNESDAY)), "2023-03-08 has 200 trips, where 800 are usual"),
        (before(14, traffic(USUAL, first=WEDNESDAY)), "2023-03-08 has no trips in 6 hours"),
        (traffic({">S A <X": 800}, first=WEDNESDAY), "1.0 gantries each, where 3.0 are usual"),
        (traffic({f">S A B {end} <X": 200 for end in "CDEF"}, first=WEDNESDAY), "exit top-1"),
        ([], "2023-03-08 has next to no trips"),
    ],
    ids=["cut short", "hours missing", "gantries missing", "worse", "empty"],
)
def test_a_model_of_a_bad_day_is_held_back_with_the_reason_until_promoted(built, wednesday, reason):
    take(built, wednesday + THURSDAY_BEGINS)
    model = rebuild(built, 2)
    assert reason in model["held_back"]
    assert (model["current"], load_predictor(built).version) == (False, 1)
    assert promote_model(built, 2)["current"]
    assert load_predictor(built).version == 2


def test_rolling_back_retraces_the_versions_that_were_current(built):
    for _ in range(2):
        rebuild(built, None)
    promote_model(built, 1)
    assert [roll_back_model(built)["version"] for _ in range(3)] == [3, 2, 1]
    assert [(model["version"], model["current"]) for model in list_models(built, 9)] == [
        (3, False),
        (2, False),
        (1, True),
    ]
    with pytest.raises(NoEarlierModel):
        roll_back_model(built)
    with pytest.raises(NotFound, match="no model 9"):
        promote_model(built, 9)


def test_classes_and_bands_are_described_in_words(built):
    model = show_model(built, None)
    assert any("often from A to C" in line for line in model["classes"])
    assert model["bands"][-1] == "rest days 00-24: no traffic seen yet"


def test_sampled_live_predictions_are_scored_as_their_trips_end(built):
    ways = ["C <X"] * 15 + ["D <Y"] * 5
    trips = [drive(f">S A B {way}", WEDNESDAY) for way in ways]
    entering = [read for _ in range(20) for read in drive(">T A", WEDNESDAY + timedelta(minutes=10), hop=1)]
    take(built, [read for trip in trips for read in trip[:3]] + entering)
    for _ in range(2):
        Sampler(built).sample()
    assert live_accuracy(built, 9) == []
    take(built, [read for trip in trips for read in trip[3:]])
    [day] = live_accuracy(built, 9)
    assert (day["day"], day["predictions"], day["next_top1"], day["exit_top1"]) == ("2023-03-08", 20, 75, 75)
    assert day["eta_within_30s"] == 100


def test_a_model_too_large_for_one_statement_or_for_redis_comes_back_whole(runtime, monkeypatch):
    monkeypatch.setattr("app.store.models.PART_BYTES", 100)
    monkeypatch.setattr("app.store.models.MOST_IN_REDIS", 1000)
    data = bytes(range(256)) * 9
    assert runtime.models.data(runtime.models.add(data, "{}", {}, None)) == data
    assert runtime.cache.client.keys(f"{runtime.cache.prefix}*") == []
