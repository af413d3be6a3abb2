import random
from datetime import datetime, timedelta

import pytest

from tests.roads import MONDAY, ZONE, ask, drive, predictor_for, shares

LATER = MONDAY + timedelta(days=2, hours=9)


@pytest.fixture(scope="module")
def road():
    """Cars take 300 s a segment and lorries 400 s, each at its own pace. Each hour has its own jam, or none.

    A third leave after B, and no exit is recorded.
    """
    rng, records = random.Random(0), []
    jams = [rng.choice([1, 1, 1, 1.4]) for _ in range(48)]
    for number in range(6000):
        start, lorry = MONDAY + timedelta(seconds=28 * number), number % 4 == 0
        hop = (400 if lorry else 300) * rng.lognormvariate(0, 0.08) * jams[28 * number // 3600]
        path = "A B C D" if rng.random() < 2 / 3 else "A B"
        records += drive(path, start, round(hop), vehicle_class="11" if lorry else "1")
    return predictor_for(records)


def seconds_on(answer, field="eta"):
    return (datetime.fromisoformat(answer["next"][0][field]) - datetime.fromisoformat(answer["last_seen"])).seconds


def test_an_eta_follows_the_class_and_lies_within_its_interval(road):
    car, lorry = (ask(road, drive("A", LATER, vehicle_class=name)) for name in ("1", "11"))
    assert (seconds_on(car), seconds_on(lorry)) == pytest.approx((300, 400), rel=0.12)
    assert seconds_on(car, "eta_low") < seconds_on(car) < seconds_on(car, "eta_high")


def test_an_eta_follows_the_vehicles_own_pace(road):
    quick, slow = (seconds_on(ask(road, drive("A B", LATER, hop, vehicle_class="1"))) for hop in (270, 340))
    assert (quick, slow) == pytest.approx((270, 340), rel=0.06)


def test_an_eta_follows_what_traffic_did_before_it_and_not_after(road):
    def others(minutes, hop):
        starts = [LATER + timedelta(minutes=minutes, seconds=20 * number) for number in range(60)]
        return [read for start in starts for read in drive("A B", start, hop, vehicle_class="1")]

    asked = drive("A", LATER, vehicle_class="1")
    free, jammed = (seconds_on(ask(road, asked, earlier=others(-26, hop))) for hop in (300, 420))
    assert jammed > free + 60
    assert ask(road, asked, earlier=others(-5, 420)) == ask(road, asked)


@pytest.mark.parametrize("model", ["single", "paper", "best"])
def test_silence_is_evidence_of_having_left_and_no_eta_is_in_the_past(road, model):
    asked, on_road, left = drive("A B", LATER, vehicle_class="1"), [], []
    for minutes in (0, 2, 8, 40):
        now = LATER + timedelta(minutes=5 + minutes)
        answer = ask(road, asked, model, now=now)
        assert answer["as_of"] == now.replace(tzinfo=ZONE).isoformat()
        for one in answer["next"] + answer["exits"]:
            assert "eta" not in one or answer["as_of"] <= one["eta_low"] <= one["eta"] <= one["eta_high"]
        on_road.append(answer["probability_on_road"])
        left.append(shares(answer["exits"], "last_gantry")["B"])
    assert on_road == sorted(on_road, reverse=True)
    assert (on_road[0], on_road[-1]) == pytest.approx((1, 0), abs=0.05)
    assert (left[0], left[-1]) == pytest.approx((1 / 3, 0.95), abs=0.07)
