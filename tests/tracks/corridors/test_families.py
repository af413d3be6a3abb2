from zoneinfo import ZoneInfo

import msgspec
import polars as pl
import pytest
import shapely
from sklearn.metrics import adjusted_rand_score

from app.errors import BadInput
from app.service.corridors.options import TrackOptions
from app.service.corridors.tracks import families_of_tracks
from app.simulation.planted_routes import Scene, plant_routes
from app.tracks.corridors import families
from app.tracks.corridors.saved import decode_families, encode_families

FORKS = plant_routes(Scene("forks", km=60, families=4, runs=120, seconds=(30, 120), jumps=0), seed=7)


@pytest.fixture
def find(tmp_path):
    def find(planted, points=None, saved=None, progress=lambda *_: None, **options):
        (planted.points if points is None else points).write_parquet(path := tmp_path / "tracks.parquet")
        ends = map(shapely.geometry.shape, planted.regions)
        return families_of_tracks(path, *ends, ZoneInfo("UTC"), TrackOptions(**options), saved, None, progress)

    return find


def agreement(planted, runs):
    return adjusted_rand_score(planted.families[runs["track_id"].cast(int)], runs["corridor"])


def of_runs(planted, chosen):
    return planted.points.filter(chosen[planted.points["track_id"].cast(int)])


@pytest.mark.parametrize(
    "scene",
    [
        Scene("fan", runs=100, noise_m=300),
        Scene("forks", runs=150, seconds=(15, 60, 240), detours=0.2),
        Scene("borders", runs=150, seconds=(120,)),
        Scene("forks", km=15, apart=0.16, families=4, runs=100),
    ],
)
def test_planted_families_are_recovered_with_the_defaults(find, scene):
    planted = plant_routes(scene, seed=7)
    runs = find(planted).runs
    assert len(runs) >= 0.97 * scene.runs
    assert agreement(planted, runs) >= 0.95


def test_the_order_of_the_rows_changes_nothing(find):
    mixed = FORKS.points.sample(fraction=1, shuffle=True, seed=1)
    assert find(FORKS, mixed).runs.sort("track_id").equals(find(FORKS).runs.sort("track_id"))


def test_families_that_the_first_batch_lacks_are_found_later(find, monkeypatch):
    monkeypatch.setattr(families, "BATCH", 4)
    assert agreement(FORKS, find(FORKS).runs) == 1


def test_runs_that_find_no_room_have_corridor_0_and_are_told(find, monkeypatch):
    monkeypatch.setattr(families, "MAX_CATEGORIES", 2)
    found = find(plant_routes(Scene("fan", runs=40), seed=7))
    assert set(found.runs["corridor"]) == {0, 1, 2}
    assert "have corridor 0" in found.warnings[0]


def test_vigilance_sets_how_fine_the_families_are(find):
    assert [len(find(FORKS, vigilance=vigilance).families) for vigilance in (0.3, 0.94)] == [1, 4]


def test_a_family_has_its_share_route_and_times_by_class(find):
    steps = []
    found = find(FORKS, progress=lambda _, share: steps.append(share))
    first = found.families[0]
    assert (first["corridor"], first["runs"]) == (1, max(FORKS.families.tolist().count(at) for at in range(4)))
    assert sum(family["share"] for family in found.families) == pytest.approx(1, abs=1e-3)
    speeds = {its["vehicle_class"]: 60 * first["km"] / its["minutes"] for its in first["classes"]}
    assert speeds == pytest.approx({"1": 100, "16": 75}, rel=0.07)
    assert shapely.geometry.shape(FORKS.regions[1]).distance(shapely.Point(first["route"][-1])) < 1e-3
    assert steps == sorted(steps) and steps[-1] == 1


def test_added_runs_join_the_saved_families_or_begin_new_ones(find):
    early = (FORKS.families != 0) & (pl.int_range(120, eager=True) < 60).to_numpy()
    first = find(FORKS, of_runs(FORKS, early))
    second = find(FORKS, of_runs(FORKS, ~early), decode_families(encode_families(first.saved), "it"))
    assert (len(first.families), len(second.families)) == (3, 4)
    assert second.saved.families[:3] == first.saved.families
    assert agreement(FORKS, pl.concat([first.runs, second.runs])) == 1
    assert find(FORKS, saved=second.saved).families == second.families


def test_the_papers_method_adds_runs_as_if_they_had_come_together(find):
    early = (pl.int_range(120, eager=True) < 60).to_numpy()
    first = find(FORKS, of_runs(FORKS, early), method="paper", vigilance=0.7)
    second = find(FORKS, of_runs(FORKS, ~early), decode_families(encode_families(first.saved), "it"))
    assert pl.concat([first.runs, second.runs]).equals(find(FORKS, method="paper", vigilance=0.7).runs)


def test_a_saved_set_is_refused_for_other_regions_or_options_or_when_damaged(find):
    saved = find(FORKS).saved
    with pytest.raises(BadInput, match="other places"):
        find(plant_routes(Scene(runs=3), seed=1), saved=saved)
    with pytest.raises(BadInput, match=r"have cell 0\.01"):
        find(FORKS, saved=saved, cell=0.02)
    for data in (
        b"{}",
        encode_families(saved)[:-9],
        msgspec.json.encode(msgspec.to_builtins(saved) | {"families": []}),
    ):
        with pytest.raises(BadInput, match="not a saved set"):
            decode_families(data, "it")
