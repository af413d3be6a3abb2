import json
from datetime import timedelta

import polars as pl
import pytest

from tests.roads import write_reads
from tests.tracks.matching.town import NOON, drive, edges, habit, place, streets, write_roads

ROUND = "00 10 11 12 22 32 42 41 40 50"


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_roads(tmp_path / "roads.csv", streets())
    habit(ROUND, 6).write_parquet("history.parquet")
    tracks = [drive("T1", ROUND, 1000), drive("T2", ROUND, 1000).head(1)]
    pl.concat(tracks).with_columns(vehicle_id=pl.lit("粤A12345")).write_csv("tracks.csv")
    return "tracks.csv", "--roads", "roads.csv"


def test_match_needs_no_database_and_writes_geojson(files, objects, run, env, tmp_path):
    env["GANTRYCAST_DATABASE_URL"] = f"postgresql:///none?host={tmp_path}"
    found = objects("match", *files, "--history", "history.parquet", "--out", "routes.geojson")
    assert [(one["track_id"], one["edges"]) for one in found] == [("T1", edges(ROUND)), ("T2", [])]
    route, nothing = json.loads((tmp_path / "routes.geojson").read_text())["features"]
    assert (route["geometry"]["type"], route["properties"], nothing["geometry"]) == ("LineString", found[0], None)
    assert "only one usable point" in run("match", *files)[1]


def test_a_library_is_kept_added_to_and_used(files, objects):
    learn = "--roads", "roads.csv", "--library", "routes.npz"
    assert objects("match-library", "history.parquet", *learn) == [{"added": 6, "routes": 6}]
    habit(ROUND, 2, day=9).write_csv("more.csv")
    assert objects("match-library", "more.csv", *learn) == [{"added": 2, "routes": 8}]
    assert objects("match", "tracks.csv", *learn)[0]["edges"] == edges(ROUND)


def test_a_stored_map_is_used_with_its_routes(files, objects):
    objects("maps", "add", "town", "roads.csv")
    assert objects("match", "tracks.csv", "--map", "town")[0]["edges"] != edges(ROUND)
    objects("maps", "learn", "town", "history.parquet")
    assert objects("match", "tracks.csv", "--map", "town")[0]["edges"] == edges(ROUND)


def test_gantries_passed_but_not_charged_are_listed_and_the_look_is_recorded(files, objects, tmp_path):
    places = {"A": (1, 0.5), "B": (1.5, 2), "b": (1.5, 2), "C": (2.5, 2), "V": (3.5, 2), "D": (4, 1.5), "E": (4, 0.5)}
    rows = [(name, *place(*at), name == "V", "B" if name == "b" else None) for name, at in places.items()]
    pl.DataFrame(rows, ["point_id", "lon", "lat", "virtual", "opposite_id"], orient="row").write_csv("gantries.csv")
    (tmp_path / "segments.csv").write_text("from_id,to_id\nA,B\nB,C\nC,V\nV,D\nD,E\n")
    objects("network", "import", "gantries.csv", "segments.csv")
    reads = [("T", "A", 40), ("T", "b", 120), ("T", "E", 280), ("yesterday", "C", -86_400)]
    reads = [
        {"trip_id": trip, "vehicle_id": "粤A12345_1", "point_id": at, "time": str(NOON + timedelta(seconds=seconds))}
        for trip, at, seconds in reads
    ]
    objects("import", write_reads(tmp_path / "reads.jsonl", reads))

    found, _ = objects("match", *files, "--history", "history.parquet", "--charges")
    assert [one["gantry"] for one in found["gantries"]] == list("ABCVDE")
    assert [one["gantry"] for one in found["charges"]["not_charged"]] == ["C", "D"]
    assert [trip["trip_id"] for trip in found["charges"]["trips"]] == ["T"]
    assert "match" in [one["action"] for one in objects("audit", "--vehicle", "粤A12345")]
    from_files = objects(
        "match", *files, "--history", "history.parquet", "--gantries", "gantries.csv", "--gantries", "segments.csv"
    )
    assert from_files[0]["gantries"] == found["gantries"]


def test_mistakes_get_one_line_and_harm_no_file(files, run, tmp_path):
    before = (tmp_path / "roads.csv").read_bytes()
    for arguments, cause in [
        (("match", *files, "--library", "roads.csv"), "is not a library"),
        (("match", *files, "--library", "none.npz"), "cannot read"),
        (("match", *files, "--out", "roads.csv"), "among the inputs"),
        (("match", *files, "--registry"), "no gantry lies on these roads"),
        (("match", "tracks.csv", "--roads", "tracks.csv"), "roads need edge_id"),
        (("match", "tracks.csv"), "--roads FILE, or --map NAME"),
        (("match", "tracks.csv", "--map", "nowhere"), "there is no map 'nowhere'"),
        (("match-library", *files, "--library", "roads.csv"), "among the inputs"),
        (("match-library", *files, "--library", "history.parquet"), "is not a library"),
    ]:
        status, out, err = run(*arguments)
        assert (status, out, err.count("\n")) == (1, "", 1) and cause in err
    assert (tmp_path / "roads.csv").read_bytes() == before
