import numpy as np
import polars as pl
import pytest

from app.errors import TooLarge
from app.travel.forecast.neighbours import DOWNSTREAM, UPSTREAM, Neighbours
from app.travel.grid import SERIES, Grid, filled
from tests.travel.speeds import MONDAY, observations, road

NAN = np.nan
same = np.testing.assert_array_equal


def test_a_grid_holds_its_observations_in_any_order_with_impossible_speeds_as_gaps():
    rows = observations(road([[90, 0, 1200], [80, 70, NAN]], classes=(None, "1")))
    grid = Grid.of(rows.reverse())
    assert (grid.first, grid.last) == (MONDAY, MONDAY + 2)
    assert grid.series.rows() == [("G0", "G1", None), ("G0", "G1", "1")]
    same(grid.speeds, [[90, NAN, NAN], [80, 70, NAN]])


def test_steps_and_series_that_a_grid_lacks_are_gaps():
    grid = road([[90, 91], [80, 81]])
    same(grid.between(MONDAY - 1, MONDAY).speeds, [[NAN, 90], [NAN, 80]])
    same(grid.for_series(road([[1]] * 3).series.reverse()).speeds, [[NAN, NAN], [80, 81], [90, 91]])


def test_a_gap_is_filled_from_before_it_and_never_from_after():
    same(filled(np.array([[NAN, 1, NAN, NAN, NAN, 2]]), 2), [[NAN, 1, 1, 1, NAN, 2]])


def test_a_stray_date_is_refused_before_it_takes_the_memory():
    rows = observations(road([[90]] * 100))
    with pytest.raises(TooLarge, match="fewer days"):
        Grid.of(pl.concat([rows, rows.with_columns(pl.col("time").dt.offset_by("70y"))]))


def test_neighbours_follow_the_busiest_way_and_never_turn_back():
    volumes = {("A", "B"): 50, ("B", "A"): 99, ("B", "C"): 10, ("B", "D"): 40, ("D", "E"): 40}
    series = pl.DataFrame([(*pair, "1") for pair in volumes], list(SERIES), orient="row")
    around = Neighbours.of(series, np.array(list(volumes.values()), np.float32)).around
    assert around[0].tolist() == [0, *[-1] * UPSTREAM, 3, 4, *[-1] * (DOWNSTREAM - 2), -1, 2]
    assert around[4, :4].tolist() == [4, 3, 0, -1]
