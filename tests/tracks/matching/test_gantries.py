from datetime import datetime, timedelta

import polars as pl
import pytest

from app.errors import BadInput
from app.feed.registry import POINT_SCHEMA, SEGMENT_SCHEMA, Registry
from app.tracks.matching.gantries import place_gantries
from tests.tracks.matching.town import NOON, drive, matches, place

EAST, WEST = "00 10 20 30 40 50 60", "60 50 40 30 20 10 00"
SIDE = 0.02  # of a block


def registry(places, segments=(), opposites={}):  # noqa: B006
    rows = [
        {"point_id": name, "kind": "gantry", "opposite_id": opposites.get(name)}
        | dict(zip(("lon", "lat"), place(*at), strict=True))
        for name, at in places.items()
    ]
    pairs = [(a, b, None) for a, b in segments]
    return Registry(pl.DataFrame(rows, POINT_SCHEMA), pl.DataFrame(pairs, SEGMENT_SCHEMA, orient="row"))


def passed(matcher, declared, *ways):
    tracks = [drive(way, way, 100, noise=0) for way in ways]
    return [one["gantries"] for one in matches(matcher, *tracks, gantries=place_gantries(matcher.graph, declared))]


def names(found):
    return ["".join(passage["gantry"] for passage in one) for one in found]


def test_segments_give_the_direction_of_gantries_that_share_a_position(plain):
    places = {"A": (1.5, 0), "a": (1.5, 0), "B": (4.5, 0), "b": (4.5, 0)}
    east, west = passed(plain, registry(places, ["AB"], {"a": "A", "b": "B"}), EAST, WEST)
    assert names([east, west]) == ["AB", "ba"]
    assert [datetime.fromisoformat(one["time"]) - NOON for one in east] == [timedelta(seconds=s) for s in (40, 160)]
    assert east[0]["time"].endswith("+08:00") and east[0]["direction_known"]


def test_a_gantry_is_not_put_on_a_nearer_street_that_crosses_its_direction(plain):
    declared = registry({"A": (1.5, 0), "B": (3.01, 0.022), "C": (4.5, 0)}, ["AB", "BC"])
    assert names(passed(plain, declared, EAST, "30 31 32 33")) == ["ABC", ""]


def test_without_segments_the_side_of_the_road_gives_the_direction(plain):
    assert names(passed(plain, registry({"A": (1.5, -SIDE), "a": (1.5, SIDE)}), EAST, WEST)) == ["A", "a"]


def test_a_gantry_whose_direction_nothing_gives_is_marked(plain):
    [east], [west] = passed(plain, registry({"A": (1.5, 0)}), EAST, WEST)
    assert not east["direction_known"] and not west["direction_known"]


def test_a_gantry_before_the_first_point_or_over_a_side_street_is_not_passed(plain):
    places = {"A": (0.3, -SIDE), "B": (0.7, -SIDE), "C": (2, 0.1), "D": (5.7, -SIDE)}
    assert names(passed(plain, registry(places), EAST)) == ["B"]


def test_gantries_away_from_the_roads_are_named(town):
    assert place_gantries(town, registry({"A": (1.5, 0), "B": (30, 30)})).missing == ["B"]
    with pytest.raises(BadInput, match="no gantry lies on these roads"):
        place_gantries(town, registry({"B": (30, 30)}))
