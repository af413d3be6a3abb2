import numpy as np
import polars as pl
import pyproj
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.errors import BadInput
from app.tracks.clean import clean_tracks
from app.tracks.coverage import OFF_THE_MAP, SWAPPED, off_map
from app.tracks.plane import Plane

PORTO = Plane(-8.6, 41.15)


def track(seconds, east, north=0.0, name="T"):
    lon, lat = PORTO.degrees(*np.broadcast_arrays(np.array(east, float), np.array(north, float)))
    time = pl.Series((np.array(seconds) + 1_700_000_000) * 1_000_000).cast(pl.Datetime("us", "UTC"))
    return pl.DataFrame({"track_id": name, "time": time, "lon": lon, "lat": lat}).with_row_index("row")


def kept(points):
    return clean_tracks(points).points["row"].to_list()


@pytest.mark.parametrize("every", [1, 15, 60, 240, 480, 960])
def test_a_bus_on_its_loop_loses_no_point_and_makes_one_trip(every):
    seconds = np.arange(5 if every > 60 else 300) * every
    angle, noise = 2 * np.pi * seconds / 960, np.random.default_rng(1).normal(0, 5, (2, len(seconds)))
    cleaned = clean_tracks(track(seconds, 1000 * np.cos(angle) + noise[0], 1000 * np.sin(angle) + noise[1]))
    assert cleaned.points["trip"].to_list() == [0] * len(seconds)


@pytest.mark.parametrize("wrong", [[0], [1], [10], [19], [9, 10, 11]])
@pytest.mark.parametrize("every", [5, 120])
def test_a_jump_is_dropped_wherever_it_is(wrong, every):
    seconds, north = np.arange(20) * every, np.zeros(20)
    north[wrong] = 50_000
    assert kept(track(seconds, 20 * seconds, north)) == [row for row in range(20) if row not in wrong]


def test_a_point_that_sticks_out_at_a_possible_speed_is_drift():
    seconds, north = np.arange(20) * 3, np.zeros(20)
    north[7] = 200
    cleaned = clean_tracks(track(seconds, 10 * seconds, north))
    assert (cleaned.dropped["drift"], 7 in cleaned.points["row"], len(cleaned.points)) == (1, False, 19)


def test_a_clock_that_is_wrong_costs_no_point():
    seconds = np.arange(40) * 15
    assert len(kept(track(seconds, 15 * seconds + 1500 * (seconds > 300)))) == 40
    assert len(kept(track(np.arange(40), 500 * np.arange(40)))) == 40


@pytest.mark.parametrize(("minutes", "trips"), [(5, 1), (30, 2)])
def test_a_halt_shrinks_to_its_ends_and_a_stay_splits_the_log(minutes, trips):
    east = np.concatenate([np.arange(20), np.full(4 * minutes, 20), np.arange(21, 41)]) * 300.0
    noise = np.random.default_rng(1).normal(0, 4, len(east))
    cleaned = clean_tracks(track(np.arange(len(east)) * 15, east + noise))
    assert (len(cleaned.points), cleaned.points["trip"].n_unique()) == (42, trips)


def test_fixes_far_on_after_a_silence_are_no_standstill():
    assert kept(track([0, 60, 120, 4400, 8800], [0, 600, 1200, 9000, 20_000])) == [0, 1, 2, 3, 4]


def test_silence_splits_a_log():
    cleaned = clean_tracks(track([0, 60, 120, 9000, 9060], [0, 900, 1800, 2700, 3600]))
    assert cleaned.points["trip"].to_list() == [0, 0, 0, 1, 1]


@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 9000), st.sampled_from([0, 9, 400, 90_000])), min_size=1)
)
def test_every_point_is_kept_or_counted_and_every_track_survives_in_order(rows):
    names, seconds, east = zip(*rows, strict=True)
    cleaned = clean_tracks(track(seconds, east, name=names))
    points = cleaned.points
    assert len(points) + sum(cleaned.dropped.values()) == len(rows)
    assert points["track_id"].rle().struct["value"].to_list() == list(dict.fromkeys(names))
    assert points.select((pl.col("time").diff() > 0).all().over("track_id")).to_series().all()
    assert points["trip"].unique(maintain_order=True).to_list() == list(range(points["trip"].max() + 1))
    assert points.n_unique(["trip", "track_id"]) == points.n_unique("trip")


def test_tracks_off_the_map_are_told_from_swapped_ones():
    bounds, good = (-8.7, 41.1, -8.5, 41.3), track([0, 60], [0, 900])
    swapped = good.with_columns(track_id=pl.lit("S"), lon="lat", lat="lon")
    far = track([0], [90_000], name="F")
    assert off_map(pl.concat([good, swapped, far]), bounds) == {"S": SWAPPED, "F": OFF_THE_MAP}
    for points, cause in ((swapped, "swapped"), (far, "off the map")):
        with pytest.raises(BadInput, match=cause):
            off_map(points, bounds)


def test_the_plane_keeps_lengths_across_a_province():
    plane, lon, lat = Plane.around((110, 27, 120, 35)), np.array([110.0, 110.1]), np.array([35.0, 34.9])
    x, y = plane.metres(lon, lat)
    assert np.hypot(np.diff(x), np.diff(y))[0] == pytest.approx(pyproj.Geod(ellps="WGS84").line_length(lon, lat), 0.003)
    assert np.allclose(plane.degrees(x, y), (lon, lat))
