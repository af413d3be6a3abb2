import numpy as np
import polars as pl
import pytest
import shapely

from app.errors import BadInput, TooLarge
from app.tracks.corridors.grid import Grid
from app.tracks.corridors.journeys import cut_journeys
from app.tracks.corridors.runs import cut_runs

A, B = shapely.box(1, 0, 2, 1), shapely.box(5, 0, 6, 1)


def trips(*lons):
    """A point every 1,000 seconds."""
    rows = [(str(trip), trip, at * 10**9, float(lon)) for trip, its in enumerate(lons) for at, lon in enumerate(its)]
    return pl.DataFrame(rows, ["track_id", "trip", "time", "lon"], orient="row").with_columns(
        pl.col("time").cast(pl.Datetime("us", "UTC")), lat=0.505, vehicle_id=None, vehicle_class=None
    )


@pytest.mark.parametrize(
    ("lons", "seconds"),
    [
        ([[1.5, 2.5, 4.5, 5.5]], [(500, 2500)]),
        ([[0, 4, 8]], [(500, 1250)]),  # no point in either region
        ([[0, 10]], [(200, 500)]),  # one step through both
        ([[10, 0], [5.5, 3, 1.5]], []),  # the other way
        ([[1.5, 3], [4, 5.5]], []),  # two trips
        ([[1.5, 2.5, 1.5, 2.5, 4.5, 5.5, 4.5, 5.5]], [(2500, 4500)]),  # from the last leaving to the first arrival
        ([[1.5, 5.5, 1.5, 5.5]], [(125, 875), (2125, 2875)]),
    ],
)
def test_a_run_lasts_from_one_outline_to_the_other(lons, seconds):
    runs = cut_runs(trips(*lons), A, B)
    assert runs.table["start", "end"].to_numpy() / 1e6 == pytest.approx(np.reshape(seconds, (-1, 2)), abs=3)
    assert runs.places[runs.starts[:-1], 0] == pytest.approx([2] * len(seconds), abs=0.03)


def test_regions_may_touch_but_not_overlap():
    runs = cut_runs(trips([1.5, 2.6]), A, shapely.box(2, 0, 3, 1)).table
    assert len(runs.filter(pl.col("end") >= pl.col("start"))) == 1
    with pytest.raises(BadInput, match="overlap"):
        cut_runs(trips([1.5, 2.5]), A, shapely.box(1.5, 0, 3, 1))


def test_the_grid_joins_sparse_points_and_refuses_too_many_cells():
    runs = cut_runs(trips([1.5, 3.3, 5.5]), A, B)
    assert Grid(runs, 0.01).lines(np.array([0])).sizes[0] == pytest.approx(300, abs=2)
    with pytest.raises(TooLarge, match="larger cells"):
        Grid(runs, 0.0001)


def test_a_stored_trip_is_cut_at_its_stations_or_gantries():
    trip = {"trip_id": "T", "vehicle_id": "V", "vehicle_class": "1", "entry_id": "S", "entered": 0, "exit_id": "X"}
    stored = pl.DataFrame([trip | {"exited": 9, "gantries": list("ABBCD"), "times": [1, 2, 3, 4, 5]}])

    def runs(origin, destination):
        return cut_journeys(stored, list(origin), list(destination))["start", "end", "gantries"].rows()

    assert runs("S", "X") == [(0, 9, list("ABCD"))]
    assert runs("SA", "CDX") == [(1, 4, list("ABC"))]
    assert runs("D", "A") == []
