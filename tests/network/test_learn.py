from datetime import timedelta

import polars as pl
import pytest

from app.feed.registry import POINT_SCHEMA, SEGMENT_SCHEMA, Registry
from app.network.learn import learn_network
from tests.roads import MONDAY, NO_REGISTRY, ask, drive, predictor_for, shares, traffic, trips_of


def segments(records, registry=NO_REGISTRY):
    network = learn_network(trips_of(records), registry)
    return {network.codes[segment.source] + network.codes[segment.target] for segment in network.segments}


def test_missed_and_swapped_reads_make_no_segments():
    assert segments(traffic({"A B C D": 300, "A - C D": 30, "A - - D": 8, "A C B D": 15})) == {"AB", "BC", "CD"}


def test_a_rare_turn_and_a_real_shortcut_are_segments():
    assert segments(traffic({"A B C": 1000, "A C": 100, "A X": 6, "W X": 1000})) == {"AB", "BC", "AC", "AX", "WX"}


def test_gantries_that_read_in_each_others_place_are_opposite():
    records = traffic({"A B C": 400, "c b a": 400, "A b C": 6, "c B a": 6})
    network = learn_network(trips_of(records), NO_REGISTRY)
    assert {network.codes[a]: network.codes[b] for a, b in network.opposites.items()} == {"B": "b", "b": "B"}
    assert segments(records) == {"AB", "BC", "cb", "ba"}


def test_declared_segments_pass_over_virtual_gantries_and_keep_one_that_never_read():
    points = pl.DataFrame([{"point_id": "V", "kind": "gantry", "virtual": True}], POINT_SCHEMA)
    declared = pl.DataFrame(
        [("A", "V", 900), ("V", "B", 900), ("B", "C", 900), ("C", "D", 900)], SEGMENT_SCHEMA, orient="row"
    )
    assert segments(traffic({"A B - D": 50}), Registry(points, declared)) == {"AB", "BC", "CD"}


def with_outage(paths, gantry):
    """Three days, with the gantry down for the last two."""
    down = (MONDAY + timedelta(days=1)).isoformat()
    return [read for read in traffic(paths, days=3) if read["point_id"] != gantry or read["time"] < down]


@pytest.mark.parametrize("model", ["single", "paper", "best"])
def test_a_gantry_down_for_two_days_teaches_no_shortcut_entry_or_exit(model):
    predictor = predictor_for(with_outage({"> A B C D": 300, "> A B C": 100, "> C D": 100, ">S C D": 50}, "C"))

    def answer(path):
        return ask(predictor, drive(path, MONDAY + timedelta(days=3, hours=9)), model)

    assert shares(answer("A B")["next"], "gantry")["C"] > 0.99
    assert shares(answer("A B")["exits"], "last_gantry")["C"] == pytest.approx(100 / 550, abs=0.08)
    assert shares(answer(">S")["next"], "gantry") == {"C": 1}
    assert shares(answer(">")["next"], "gantry").get("D", 0) < 0.01


@pytest.mark.parametrize(("gantry", "asked", "expected"), [("C", "A B", "C"), ("A", ">", "A")])
def test_the_first_or_last_gantry_down_is_still_predicted(gantry, asked, expected):
    predictor = predictor_for(with_outage({"> A B C": 300}, gantry))
    assert shares(ask(predictor, drive(asked), "single")["next"], "gantry")[expected] > 0.99


def test_a_road_that_is_not_used_on_some_days_is_not_down():
    records = traffic({"A B C": 300}, days=2) + traffic({"A B D": 300}, days=2, first=MONDAY + timedelta(days=2))
    assert learn_network(trips_of(records), NO_REGISTRY).outages == {}
