import polars as pl
import pytest

from app import extras
from tests.tracks.linking.town import fleet, seen

pytest.importorskip("torch")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, today = tmp_path_factory.mktemp("link"), fleet(20, 5)
    fleet(60, 1).write_parquet(folder / "history.parquet")
    gps, cameras = seen(today, "gps-", 1), seen(today.filter(pl.col("track_id") != "v3"), "相机-", 2, 4, late=-20)
    gps.write_parquet(folder / "gps.parquet")
    cameras.write_parquet(folder / "cameras.parquet")
    pl.concat([gps, cameras]).write_csv(folder / "both.csv", datetime_format="%+")
    return folder


@pytest.fixture
def model(folder, objects):
    if not (folder / "model").exists():
        objects("link", "train", folder / "history.parquet", "--out", folder / "model", "--effort", 0.01)
    return "--model", folder / "model"


def test_training_shows_its_stages_and_a_seed_gives_the_same_file(run, folder, model, tmp_path):
    status, _, err = run("link", "train", folder / "history.parquet", "--out", tmp_path / "a" / "b", "--effort", 0.01)
    assert status == 0 and "Pre-training\nTuning" in err
    [file] = (tmp_path / "a" / "b").iterdir()
    assert file.read_bytes() == (folder / "model" / "model.safetensors").read_bytes()


def test_pairs_are_scored_in_their_order_however_the_file_was_saved(objects, folder, model, tmp_path):
    (tmp_path / "clean.csv").write_text("a,b\ngps-v1,相机-v0\ngps-v0,相机-v0\n")
    (tmp_path / "saved.csv").write_text("待核对\r\nnote;B;A\r\nx; 相机-v0;gps-v1\r\n\r\n;相机-v0;gps-v0 \r\n", "utf-16")
    clean, saved = (
        objects("link", "score", folder / "both.csv", tmp_path / f"{x}.csv", *model) for x in ("clean", "saved")
    )
    assert clean == saved
    assert [(one["a"], one["b"], one["probability"] > 0.5) for one in clean] == [
        ("gps-v1", "相机-v0", False),
        ("gps-v0", "相机-v0", True),
    ]


def test_search_gives_each_track_its_own_or_no_match(objects, folder, model):
    expected = {f"gps-v{at}": None if at == 3 else f"相机-v{at}" for at in range(20)}
    among = objects("link", "search", folder / "gps.parquet", "--among", folder / "cameras.parquet", *model)
    assert {one["track_id"]: one["match"] for one in among} == expected
    within = {one["track_id"]: one["match"] for one in objects("link", "search", folder / "both.csv", *model)}
    assert within == expected | {b: a for a, b in expected.items() if b}


def test_a_track_with_no_neighbour_has_no_match(run, folder, model, tmp_path):
    fleet(2, 1).filter(track_id="v0").write_parquet(tmp_path / "one.parquet")
    status, out, _ = run("link", "search", tmp_path / "one.parquet", *model)
    assert status == 0 and "no match" in out


def test_mistakes_are_named(run, folder, model, tmp_path, monkeypatch):
    def error(*arguments):
        status, out, err = run("link", *arguments)
        assert (status, out, err.count("\n")) == (1, "", 1)
        return err

    tracks, pairs = folder / "both.csv", tmp_path / "pairs.csv"
    for text, cause in {
        "a,b\ngps-v0,gps-v1\ngps-v0,nobody\n": "line 3: there is no track 'nobody'",
        "a,b\ngps-v0,\n": "line 2: a or b is empty",
        "gps-v0,gps-v1\n": "needs the columns a and b",
        "a,b\n": "holds no pairs",
    }.items():
        pairs.write_text(text)
        assert cause in error("score", tracks, pairs, *model)
    assert "there is no model at" in error("score", tracks, pairs, "--model", tmp_path)
    assert "either --trips" in error("search", tracks)
    assert "no gantry has a position" in error("search", tracks, "--trips")
    assert "is a file" in error("train", tracks, "--out", pairs)
    fleet(4, 1).write_parquet(few := tmp_path / "few.parquet")
    assert "at least 10 tracks" in error("train", few, "--out", tmp_path / "new")
    fleet(4, 1, (31.8, 60)).write_parquet(few)
    assert "off the map" in error("search", few, "--among", tracks, *model)
    monkeypatch.setitem(extras.MODULES, "link", ("absent",))
    assert "pip install '.[link]'" in error("train", tracks, "--out", tmp_path)
