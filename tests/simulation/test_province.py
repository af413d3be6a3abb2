import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from app.errors import BadInput
from app.simulation.province import Province, build_province


@pytest.mark.parametrize(("seed", "stations"), [(0, 20), (1, 30), (2, 30), (3, 200), (4, 600)])
def test_a_province_is_connected_has_loops_and_is_the_size_asked_for(seed: int, stations: int) -> None:
    province = build_province(seed, stations)
    graph = province.graph
    assert province.stations["point_id"].n_unique() == province.stations["name"].n_unique() == stations
    assert province.gantries.filter(~pl.col("virtual"))["point_id"].n_unique() == 2 * stations
    assert connected_components(csr_array((graph.km, (graph.tail, graph.head))), connection="strong")[0] == 1
    assert len(graph.km) // 2 >= len(graph.node_xy), "a tree has no competing routes"
    assert province.gantries["border"].sum() >= 4


def test_the_seed_alone_decides_the_province() -> None:
    assert build_province(5, 30).gantries.equals(build_province(5, 30).gantries)
    assert not build_province(5, 30).gantries.equals(build_province(6, 30).gantries)


def test_opposite_gantries_stand_together_and_flipping_the_direction_digit_seldom_finds_them(
    province: Province,
) -> None:
    gantries = province.gantries.filter(~pl.col("virtual"))
    pairs = gantries.join(gantries, left_on="opposite", right_on="point_id")
    assert pairs["point_id"].equals(pairs["opposite_right"])
    assert pairs["opposite_hex"].equals(pairs["hex_right"])
    assert np.abs(pairs["lat"] - pairs["lat_right"]).max() < 0.001
    assert set(gantries["point_id"].str.len_chars()) == {19}
    flipped = [own[:14] + {"1": "2", "2": "1"}[own[14]] + own[15:] for own in gantries["point_id"]]
    assert np.mean(np.array(flipped) == gantries["opposite"].to_numpy()) < 0.1


def test_the_registry_has_virtual_gantries_and_hex_codes_that_repeat_or_look_like_numbers(province: Province) -> None:
    gantries = province.gantries
    assert 0.35 < gantries["virtual"].to_numpy().mean() < 0.5
    assert gantries["point_id"].is_unique().all()
    assert gantries["hex"].str.contains("^[0-9A-F]{6}$").all()
    assert gantries["hex"].is_duplicated().any()
    assert "3E0101" in gantries["hex"]


def test_a_segment_is_never_shorter_than_the_straight_line(province: Province) -> None:
    ends = province.segments.join(province.gantries, left_on="from_id", right_on="point_id").join(
        province.gantries, left_on="to_id", right_on="point_id"
    )
    north = (ends["lat"] - ends["lat_right"]).to_numpy()
    east = (ends["lon"] - ends["lon_right"]).to_numpy() * np.cos(np.radians(ends["lat"].to_numpy()))
    ratio = ends["length_m"].to_numpy() / (111_200 * np.hypot(north, east))
    assert ratio.min() > 0.97
    assert np.median(ratio) < 1.1


@pytest.mark.parametrize(("seed", "stations"), [(1, 3), (1, 100_000), (-1, 30)])
def test_an_impossible_province_is_refused(seed: int, stations: int) -> None:
    with pytest.raises(BadInput):
        build_province(seed, stations)
