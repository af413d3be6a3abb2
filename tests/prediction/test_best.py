from collections import Counter
from datetime import timedelta

import pytest

from tests.roads import MONDAY, ask, drive, predictor_for, shares, traffic

LATER = MONDAY + timedelta(days=7, hours=9)
OUTWARD = {">S A B C <X": 120, ">S A B D <Y": 60, ">T A B D <Y": 60}
INWARD = {">X c b a <S": 20, ">X c b e <U": 80, ">U E B C <X": 60}


@pytest.fixture(scope="module")
def both_ways():
    return predictor_for(traffic(OUTWARD | INWARD, days=2))


def exits(answer):
    return shares(answer["exits"], "last_gantry")


def earlier_trips(*paths):
    """One a day, ending yesterday."""
    days = range(len(paths), 0, -1)
    return [r for back, path in zip(days, paths, strict=True) for r in drive(path, LATER - timedelta(back), **CAR)]


CAR = {"vehicle_id": "V"}


def test_the_entry_is_remembered_where_a_chain_forgets_it(both_ways):
    assert exits(ask(both_ways, drive(">T A B", LATER)))["D"] > 0.9
    assert exits(ask(both_ways, drive(">T A B", LATER), "single"))["D"] == pytest.approx(0.4)


def test_the_path_so_far_counts_without_entry_or_exit_records_or_vehicle_ids():
    predictor = predictor_for(traffic({"A B M N C": 200, "A D M N E": 200}))
    assert [ask(predictor, drive(path, LATER))["exits"][0]["last_gantry"] for path in ("A B M N", "A D M N")] == [*"CE"]


def test_a_vehicles_own_trips_outweigh_the_crowd_and_the_answer_says_so(both_ways):
    stranger = ask(both_ways, drive(">S A", LATER, **CAR))
    regular = ask(both_ways, drive(">S A", LATER, **CAR), earlier=earlier_trips(">S A B C <X", *[">S A B D <Y"] * 4))
    assert (exits(stranger)["D"] < 0.4, exits(regular)["D"] > 0.6) == (True, True)
    assert stranger["basis"] == "360 trips from this entry"
    assert regular["basis"].startswith("4 of this vehicle's last 5 trips")


def test_a_vehicle_is_expected_back_where_it_came_from_earlier_today(both_ways):
    outward, back = drive(">S A B C <X", LATER, **CAR), drive(">X c", LATER + timedelta(hours=5), **CAR)
    assert ask(both_ways, back)["exits"][0]["station"] == "U"
    answer = ask(both_ways, back, earlier=outward)
    assert answer["exits"][0]["station"] == "S"
    assert "way back" in answer["basis"]


def test_a_vehicles_later_trips_are_no_habit(both_ways):
    asked = drive(">S A", LATER - timedelta(days=5), **CAR)
    assert ask(both_ways, asked, earlier=earlier_trips(*[">S A B D <Y"] * 4)) == ask(both_ways, asked)


@pytest.mark.parametrize("silent", [0, 320, 1800])
def test_next_exits_routes_and_steps_ahead_agree(both_ways, silent):
    earlier, now = earlier_trips(">S A B D <Y"), LATER + timedelta(seconds=600 + silent)
    answer = ask(both_ways, drive(">S A B", LATER, **CAR), earlier=earlier, now=now, top=50, steps=2)
    by_first, by_last = Counter(), Counter()
    for route in answer["routes"]:
        by_first[route["gantries"][0]] += route["probability"]
        by_last[route["gantries"][-1]] += route["probability"]
    assert by_first == pytest.approx(shares(answer["next"], "gantry"), abs=1e-4)
    assert by_first == pytest.approx(shares(answer["ahead"][0]["gantries"], "gantry"), abs=1e-4)
    assert by_last == pytest.approx(exits(answer), abs=1e-4)
    assert sum(by_last.values()) == pytest.approx(1, abs=1e-4)


def test_on_a_ring_the_second_pass_is_told_from_the_first():
    predictor = predictor_for(traffic({">S A B C D E B F <X": 150, ">S A B G <Y": 50}))
    first, second = (ask(predictor, drive(path, LATER)) for path in (">S A B", ">S A B C D E B"))
    assert exits(first) == pytest.approx({"F": 0.75, "G": 0.25}, abs=0.05)
    assert exits(second)["F"] > 0.95
    assert (first["next"][0]["gantry"], second["next"][0]["gantry"]) == ("C", "F")
    assert first["routes"][0]["gantries"] == [*"CDEBF"]
    ahead = ask(predictor, drive(">S A B", LATER), steps=5)["ahead"]
    assert [step["gantries"][0]["gantry"] for step in ahead] == [*"CDEBF"]
