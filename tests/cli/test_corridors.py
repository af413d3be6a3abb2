import csv
import json
import subprocess
import sys
from collections import Counter

import polars as pl
import pytest

from app.simulation.planted_routes import Scene, plant_routes
from tests.highway import NOON
from tests.roads import drive, take

PLANTED = plant_routes(Scene(km=40, families=3, runs=30, jumps=0), seed=1)


@pytest.fixture
def arguments(tmp_path):
    PLANTED.points.with_columns(vehicle_id=pl.lit("=1+1")).write_csv(tmp_path / "tracks.csv")
    for name, region in zip("ab", PLANTED.regions, strict=True):
        (tmp_path / f"{name}.geojson").write_text(json.dumps(region))
    return ["corridors", "--tracks", tmp_path / "tracks.csv", *ends(tmp_path)]


def ends(folder):
    return ["--from", folder / "a.geojson", "--to", folder / "b.geojson"]


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_tracks_get_their_corridors_with_no_database(objects, arguments, env):
    env["GANTRYCAST_DATABASE_URL"] = "postgresql://nobody@/nothing?host=/nowhere"
    runs = objects(*arguments)
    assert len(runs) == 30
    assert len({(run["corridor"], PLANTED.families[int(run["track_id"])]) for run in runs}) == 3


def test_families_are_shown_exported_and_saved(run, arguments, tmp_path):
    table, lines, runs, saved = (tmp_path / name for name in ("f.csv", "f.geojson", "runs.csv", "saved.json"))
    for _ in range(2):
        status, out, _ = run(*arguments, "--out", table, "--out", lines, "--out-runs", runs, "--saved", saved)
        assert status == 0 and "minutes by class" in out
        assert sum(int(row["runs"]) for row in rows(table) if row["vehicle_class"] == "all") == 30
    assert sum(float(row["share"]) for row in rows(table)) == pytest.approx(3, abs=1e-3)  # all, cars and lorries
    assert [one["geometry"]["type"] for one in json.loads(lines.read_text())["features"]] == ["LineString"] * 3
    assert {row["vehicle_id"] for row in rows(runs)} == {"'=1+1"}


def test_mistakes_get_one_line(run, arguments, tmp_path):
    for more, cause in (
        (["--vigilance", 2], "vigilance"),
        (["--since", "2024-01-01"], "only for stored trips"),
        (["--out", tmp_path / "tracks.csv"], "among the inputs"),
        (["--saved", tmp_path], "cannot write"),
        (["--to", tmp_path / "a.geojson"], "overlap"),
        (["--to", tmp_path / "c.geojson"], "cannot read"),
    ):
        status, out, err = run(*arguments, *more)
        assert (status != 0, out, cause in err, err.count("\n")) == (True, "", True, 1), err


def test_no_run_is_no_error_but_is_explained(run, arguments, tmp_path):
    status, out, err = run(*arguments, "--from", tmp_path / "b.geojson", "--to", tmp_path / "a.geojson", "--json")
    assert (status, out) == (0, "")
    assert "30 run the other way" in err


@pytest.mark.highway
def test_stored_trips_form_families_between_stations_or_regions(objects, run, runtime, tmp_path):
    long_way, missed = ">S A B P Q R U V E F G H <X", ">S A B D E F G H <X"
    take(runtime, [read for path in [long_way] * 4 + [missed] for read in drive(path, NOON, vehicle_class="16")])
    families = objects("corridors", "--from", "S", "--to", "X", "--families")
    assert ["".join(family["gantries"]) for family in families] == ["ABCDEFGH", "ABPQRUVEFGH"]
    assert families[1]["runs"] == 4
    for only in (["--vehicle-class", "16"], ["--since", NOON.isoformat()]):
        assert Counter(one["corridor"] for one in objects("corridors", "--from", "S", "--to", "X", *only)) == {
            1: 4,
            2: 1,
        }

    for name, west in (("a", 117), ("b", 118)):
        corners = [[west, 31], [west + 0.5, 31], [west + 0.5, 32], [west, 32], [west, 31]]
        (tmp_path / f"{name}.geojson").write_text(json.dumps({"type": "Polygon", "coordinates": [corners]}))
    assert "network import" in run("corridors", *ends(tmp_path))[2]
    (tmp_path / "points.csv").write_text("point_id,lon,lat\nA,117.1,31.5\nB,117.2,31.5\nE,118.1,31.5\n")
    objects("network", "import", tmp_path / "points.csv")
    families = objects("corridors", *ends(tmp_path), "--families")
    assert ["".join(family["gantries"]) for family in families] == ["BCDE", "BPQRUVE"]
    assert families[0]["route"] == [[117.2, 31.5], [118.1, 31.5]]
    assert "no station or gantry has" in run("corridors", "--from", "S", "--to", "nowhere")[2]


def test_families_of_stored_trips_need_no_extra():
    code = "import sys, app.service.corridors.journeys, app.service.corridors.files\n"
    code += "sys.exit(bool({'numba', 'shapely', 'pyproj'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
