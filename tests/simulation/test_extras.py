import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from app.simulation.files import write_folder
from app.simulation.gps import edge_table, sample_gps


@pytest.fixture(scope="module")
def sample(province, week):
    return sample_gps(province, week[0], dense=40, sparse=20)


def test_a_dense_track_is_under_each_gantry_when_that_reads_it(province, week, sample):
    passages = week[0].passages.join(sample.truth, on="trip_id").join(province.gantries, on="point_id")
    misses = []
    for (track,), points in sample.history.group_by("track_id"):
        its = passages.filter(track_id=track)
        at, seconds = its["time"].dt.epoch("s"), points["time"].dt.epoch("s")
        misses += list(np.hypot(*(np.interp(at, seconds, points[axis]) - its[axis] for axis in ("lon", "lat"))))
    assert len(misses) > 100
    assert np.quantile(misses, 0.95) * 111_000 < 60


def test_tracks_carry_the_vehicle_of_their_trip_and_sparse_ones_are_other_trips(week, sample):
    points = pl.concat([sample.history, sample.tracks]).join(sample.truth, on="track_id")
    assert points.join(week[0].trips, on=["trip_id", "vehicle_id", "vehicle_class"], how="anti").is_empty()
    assert (sample.history["track_id"].n_unique(), sample.tracks["track_id"].n_unique()) == (40, 20)
    assert sample.truth["trip_id"].n_unique() == 60


def test_each_edge_passes_through_its_gantry(province):
    edges = edge_table(province)
    for shape, (lon, lat) in zip(
        edges["geometry"], province.gantries["lon", "lat"].head(len(edges)).rows(), strict=True
    ):
        assert f", {lon} {lat}," in shape


def test_the_speeds_count_every_drive_over_a_segment(tmp_path, province, dirty_day):
    write_folder(tmp_path, province, [dirty_day], "parquet", extras=True)
    speeds = pl.read_parquet(tmp_path / "speeds.parquet")
    assert speeds.columns == ["time", "from_id", "to_id", "vehicle_class", "speed_kmh", "volume"]
    assert speeds["volume"].sum() == len(dirty_day.passages) - len(dirty_day.trips)
    assert 70 < speeds["speed_kmh"].median() < 110
    written = {path.name for path in (tmp_path / "gps").iterdir()}
    tables = {"roads.csv", "history.parquet", "tracks.csv", "devices.csv", "pairs.csv"}
    assert written == tables | {"from.geojson", "to.geojson"}


def test_a_true_pair_ends_at_one_place_and_the_second_clock_is_ahead(province, dirty_day):
    sample = sample_gps(province, dirty_day)
    ends = sample.devices.group_by("track_id").last()
    pairs = sample.pairs.join(ends, left_on="a", right_on="track_id").join(ends, left_on="b", right_on="track_id")
    assert len(pairs) == 99
    assert ((pairs["time_right"] - pairs["time"]).dt.total_seconds() == 20).to_list() == pairs["same"].to_list()
    assert pairs.filter("same").select((pl.col("lon") - pl.col("lon_right")).abs().median()).item() < 0.001


def test_the_simulator_needs_no_extra():
    code = "import sys, app.simulation.files; sys.exit(bool({'numba', 'shapely', 'pyproj'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
