import numpy as np
import polars as pl
import pytest

from app.errors import BadInput, TooLarge
from app.service.matching.history import learn_routes
from app.tracks.matching import library_file
from app.tracks.matching.library_file import load_library, save_library
from tests.tracks.matching.town import drive, edges, graph_of, habit, streets

WAY = "00 10 11 12 22 32"


def test_a_saved_library_comes_back_the_same(town, tmp_path):
    library = learn_routes(town, habit(WAY, 3)).library
    save_library(library, town, tmp_path / "routes")
    loaded = load_library(tmp_path / "routes", town)
    assert all(map(np.array_equal, library, loaded))
    assert town.roads.ids.gather(loaded.edge).to_list() == 3 * edges(WAY)
    assert np.diff(loaded.entered[1:5]) == pytest.approx(40, abs=2)


def test_tracks_that_are_added_again_count_once(town):
    library = learn_routes(town, habit(WAY, 3)).library
    learnt = learn_routes(town, pl.concat([habit(WAY, 2, day=5), habit(WAY, 3)]), library)
    assert (learnt.added, learnt.library.routes) == (2, 5)


def test_sparse_tracks_teach_nothing(town):
    assert learn_routes(town, drive("T", WAY, 80)).usable == 0


def test_a_library_of_other_roads_is_refused(town, tmp_path):
    save_library(learn_routes(town, habit(WAY, 1)).library, town, tmp_path / "routes")
    with pytest.raises(BadInput, match="made for other roads"):
        load_library(tmp_path / "routes", graph_of(streets(without=["55-56"])))


@pytest.mark.parametrize(
    "damage",
    [
        lambda library: library._replace(edge=library.edge + 1000),
        lambda library: library._replace(edge=library.edge[::-1]),
        lambda library: library._replace(first=library.first + 1),
        lambda library: library._replace(left=library.left * np.nan),
        lambda library: library._replace(ends=library.ends.ravel()),
        lambda library: library._replace(first=library.first[:0]),
    ],
)
def test_a_library_that_does_not_fit_together_is_refused(town, tmp_path, damage):
    save_library(damage(learn_routes(town, habit(WAY, 2)).library), town, tmp_path / "routes")
    with pytest.raises(BadInput, match="damaged"):
        load_library(tmp_path / "routes", town)


def test_a_library_past_the_limit_is_neither_written_nor_read(town, tmp_path, monkeypatch):
    save_library(library := learn_routes(town, habit(WAY, 1)).library, town, path := tmp_path / "routes")
    before = path.read_bytes()
    monkeypatch.setattr(library_file, "MAX_LIBRARY_BYTES", 100)
    for attempt in (lambda: save_library(library, town, path), lambda: load_library(path, town)):
        with pytest.raises(TooLarge, match="limit for a library"):
            attempt()
    assert path.read_bytes() == before
