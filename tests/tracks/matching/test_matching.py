from datetime import timedelta
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
import shapely

from app.errors import BadInput
from app.service.matching import history
from app.service.matching.history import learn_routes
from app.tracks.matching.matcher import Matcher
from tests.tracks.matching.town import NOON, PLANE, drive, edges, graph_of, habit, matches, place, streets, wander

STRAIGHT = "00 10 20 30 40 50 60"
ROUND = "00 10 11 12 22 32 42 41 40 50"


@pytest.mark.parametrize("every", [1, 10, 30])
def test_a_noisy_dense_track_gives_the_streets_it_drove_without_any_history(plain, every):
    ways = [wander(np.random.default_rng(seed), 25) for seed in range(10)]
    found = matches(plain, *(drive(str(at), way, every, noise=6, seed=at) for at, way in enumerate(ways)))
    assert [one["edges"] for one in found] == list(map(edges, ways))
    assert {one["status"] for one in found} == {"matched"}


def test_sparse_points_are_joined_by_edges_that_follow_each_other(plain):
    tracks = [drive(str(seed), wander(np.random.default_rng(seed), 40), 200, noise=15) for seed in range(20)]
    for one in matches(plain, *tracks):
        assert len(one["edges"]) > 5
        assert all(a[3:] == b[:2] for a, b in pairwise(one["edges"]))


@pytest.mark.parametrize("reward", ["best", "paper"])
def test_history_finds_the_detour_that_two_points_do_not_show(town, reward):
    track, library = drive("T", ROUND, 1000), learn_routes(town, habit(ROUND, 8)).library
    assert matches(Matcher(town, None, reward), track)[0]["edges"] == edges("00 10 20 30 40 50")
    assert matches(Matcher(town, library, reward), track)[0]["edges"] == edges(ROUND)


def test_the_time_taken_tells_two_usual_routes_apart(town):
    direct = "00 10 20 30 40 50"
    matcher = Matcher(town, learn_routes(town, pl.concat([habit(ROUND, 10), habit(direct, 10, day=2)])).library)
    found = matches(matcher, drive("long", ROUND, 1000), drive("short", direct, 1000))
    assert [one["edges"] for one in found] == [edges(ROUND), edges(direct)]


def test_a_popular_path_that_cannot_be_driven_in_the_time_is_dropped(town):
    track = drive("T", ROUND, 1000).with_columns(time=pl.Series([NOON, NOON + timedelta(seconds=40)]))
    matcher = Matcher(town, learn_routes(town, habit(ROUND, 8)).library, "paper")
    assert matches(matcher, track)[0]["edges"] == edges("00 10 20 30 40 50")


def test_a_one_way_street_is_not_driven_against():
    [found] = matches(Matcher(graph_of(streets(without=["20-30"]))), drive("T", STRAIGHT, 1000))
    assert "20-30" not in found["edges"]
    assert (found["edges"][0], found["edges"][-1], found["gaps"]) == ("00-10", "50-60", [])


def test_confidence_falls_as_points_get_sparser(plain):
    way = "00 10 20 21 22 32 42 43 44 54 64 65"
    dense, sparse = matches(plain, drive("dense", way, 10), drive("sparse", way, 1000))
    assert 1 >= dense["confidence"] > 0.95 > 0.9 > sparse["confidence"] > 0


def test_tracks_that_cannot_be_matched_say_why_and_do_not_stop_the_others(plain):
    good = drive("good", STRAIGHT, 30)
    found = matches(
        plain,
        good.with_columns(track_id=pl.lit("far"), lon=pl.col("lon") - 180, lat=-pl.col("lat")),
        good.with_columns(track_id=pl.lit("one")).head(1),
        good,
        good.with_columns(track_id=pl.lit("field"), lat=pl.col("lat") - 0.005),
    )
    assert [(one["track_id"], one["status"], one["edges"], one["notes"]) for one in found] == [
        ("far", "unmatched", [], ["it is off the map"]),
        ("one", "unmatched", [], ["it has only one usable point"]),
        ("good", "matched", edges(STRAIGHT), []),
        ("field", "unmatched", [], ["no road is near it"]),
    ]


@pytest.mark.parametrize("solver", ["dp", "q-learning"])
def test_a_lone_point_is_answered_too(town, solver):
    matcher = Matcher(town, learn_routes(town, habit(ROUND, 1)).library)
    [found] = matches(matcher, drive("T", STRAIGHT, 30).head(1), solver=solver, lines=True)
    assert (found["status"], found["lines"], found["confidence"]) == ("unmatched", [], 0)


def test_tracks_that_are_all_off_the_map_are_an_error(plain):
    with pytest.raises(BadInput, match="off the map"):
        matches(plain, drive("T", STRAIGHT, 30).with_columns(pl.col("lon") + 1))


def test_a_gap_in_the_map_breaks_the_route_and_both_sides_are_kept():
    river = [name for row in range(7) for name in (f"2{row}-3{row}", f"3{row}-2{row}")]
    [found] = matches(Matcher(graph_of(streets(without=river))), drive("T", STRAIGHT, 27), lines=True)
    assert found["edges"] == [*edges("00 10 20"), *edges("30 40 50 60")]
    assert (found["status"], [gap["place"] for gap in found["gaps"]], len(found["lines"])) == ("partial", [2], 2)
    assert "the map has no way" in found["notes"][0]


def test_a_point_on_a_road_that_joins_nothing_is_left_out():
    graph = graph_of([*pairwise(STRAIGHT.split()), ("22", "32")])
    track = drive("T", STRAIGHT, 60)
    track[2, "lon"], track[2, "lat"] = place(2.5, 2)
    [found] = matches(Matcher(graph), track)
    assert (found["edges"], found["gaps"], found["status"]) == (edges(STRAIGHT), [], "partial")


def test_a_route_goes_on_after_a_long_stay_without_repeating_the_edge(plain):
    later = drive("T", "20 30 40 50 60", 20, NOON + timedelta(hours=5))
    [found] = matches(plain, drive("T", "00 10 20 30", 20), later)
    assert (found["edges"], found["status"]) == (edges(STRAIGHT), "matched")


def test_a_standing_vehicle_that_seems_to_back_over_a_junction_drives_no_loop():
    ring = "00 10 20 30 40 41 42 32 22 12 02 01 00"
    lon, lat = place(np.array([0.5, 2.03, 1.9, 2.05, 3.5]), np.zeros(5))
    times = [NOON + timedelta(seconds=s) for s in (0, 60, 500, 900, 960)]
    track = pl.DataFrame({"track_id": "T", "time": times, "lon": lon, "lat": lat})
    [found] = matches(Matcher(graph_of(list(pairwise(ring.split())))), track)
    assert (found["edges"], found["status"]) == (edges("00 10 20 30 40"), "matched")


def test_an_edge_that_only_the_noise_of_an_end_point_touches_is_left_out(plain):
    lon, lat = place(np.array([0.99, 2.5, 4.01]), np.zeros(3))
    track = drive("T", "00 10 20 30 40", 60).with_columns(lon=lon, lat=lat)
    assert matches(plain, track)[0]["edges"] == edges("10 20 30 40")


def test_the_line_runs_from_the_first_point_to_the_last_along_the_roads(plain):
    [found] = matches(plain, drive("T", ROUND, 20, noise=0), lines=True)
    line = shapely.LineString(np.column_stack(PLANE.metres(*np.array(found["lines"][0]).T)))
    assert line.length == pytest.approx(found["length_m"], abs=1) == pytest.approx(3200, abs=2)
    assert line.coords[0] == pytest.approx((200, 0), abs=0.1)


def test_batches_report_progress_and_change_no_answer(town, monkeypatch):
    matcher = Matcher(town, learn_routes(town, habit(ROUND, 3)).library)
    tracks = [drive(str(seed), wander(np.random.default_rng(seed), 20), 70) for seed in range(12)]
    whole, shares = matches(matcher, *tracks), []
    monkeypatch.setattr(history, "BATCH", 30)
    assert matches(matcher, *tracks, progress=shares.append) == whole
    assert len(shares) > 2 and shares == sorted(shares) and shares[-1] == 1
