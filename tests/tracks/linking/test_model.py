import numpy as np
import polars as pl
import pytest

pytest.importorskip("torch")

import torch

from app.errors import BadInput
from app.tracks.linking import training
from app.tracks.linking.bundle import bundle_of
from app.tracks.linking.model import FILE, Model, load_model, save_model
from app.tracks.linking.network import FIRST_KNOWN, MASK
from app.tracks.linking.pairs import make_pairs
from tests.tracks.linking.town import fleet, seen

COUNT = 60
OWN = np.arange(COUNT)


@pytest.fixture(scope="module")
def trained():
    return training.train(bundle_of(fleet(100, 1))[1], 60, seed=0, effort=0.05)


def sightings(centre=(117.2, 31.8)):
    """Track i and COUNT + i are one vehicle; i and COUNT + (i ^ 1) two on one route."""
    points = fleet(COUNT, 7, centre)
    return bundle_of(pl.concat([seen(points, "a", 1), seen(points, "b", 2, every=5, late=25)]))[1]


def test_a_tiny_model_learns_at_every_stage(trained):
    # Tuning gains least: the network starts as a comparison of cells, and here each route has two vehicles.
    for stage, share in {"pretraining": 0.85, "tuning": 1, "weighing": 0.5}.items():
        first, last = trained.losses[stage]
        assert last < share * first
    pairs = make_pairs(bundle_of(fleet(100, 2))[1], 600, 60, np.random.default_rng(0))
    torch.manual_seed(0)
    before, after = (
        np.mean((its.score(pairs.tracks, pairs.a, pairs.b, "evidence").probability - pairs.same) ** 2)
        for its in (Model(trained.model.about), trained.model)
    )
    assert after < 0.3 * before
    assert trained.accuracy["best"] > 0.9


def test_the_papers_network_tells_routes_apart_but_not_two_vehicles_on_one(trained):
    own, beside, elsewhere = (
        trained.model.score(sightings(), OWN, COUNT + other, "paper").probability
        for other in (OWN, OWN ^ 1, (OWN + 2) % COUNT)
    )
    assert (own > elsewhere).mean() > 0.85
    assert (own > beside).mean() < 0.8


@pytest.mark.parametrize("centre", [(117.2, 31.8), (-8.6, 41.1)], ids=["known", "unseen"])
def test_the_default_tells_two_vehicles_on_one_route_apart_and_finds_the_clocks_offset(trained, centre):
    own, beside = (trained.model.score(sightings(centre), OWN, COUNT + other) for other in (OWN, OWN ^ 1))
    assert (own.probability > 0.5).mean() > 0.9
    assert (beside.probability < 0.5).mean() > 0.85
    assert np.median(own.offset_s) == pytest.approx(25, abs=3)


def test_a_score_depends_neither_on_the_order_in_a_pair_nor_on_the_other_pairs(trained):
    tracks = sightings()
    forth, back = (trained.model.score(tracks, *pair) for pair in ((OWN, COUNT + OWN), (COUNT + OWN[:3], OWN[:3])))
    assert back.probability == pytest.approx(forth.probability[:3], abs=1e-5)
    assert back.offset_s == pytest.approx(-forth.offset_s[:3])


def test_tracks_that_share_no_time_are_not_linked_nor_is_a_lone_point_far_away(trained):
    points = fleet(2, 3).filter(track_id="v0")
    later = points.with_columns(pl.col("time") + pl.duration(hours=1), track_id=pl.lit("later"))
    lone, far = (points[20:21].with_columns(pl.col("lon") + by, track_id=pl.lit(str(by))) for by in (0, 1))
    tracks = bundle_of(pl.concat([points, later, lone, far]))[1]
    scores = trained.model.score(tracks, np.array([0, 0, 0, 2]), np.array([1, 2, 3, 2]))
    assert scores.probability[0] == 0 and np.isnan(scores.offset_s[0])
    assert scores.probability[2] < 0.1 < scores.probability[1]
    assert np.isfinite(scores.probability).all()


def test_masking_picks_15_per_cent_and_hides_80_of_those_and_replaces_10():
    torch.manual_seed(0)
    tokens = torch.full((2000, 40), FIRST_KNOWN + 5)
    tokens[:, 30:] = 0
    shown, chosen = training.masked(tokens, 1000)
    assert shown[~chosen].equal(tokens[~chosen]) and not chosen[:, 30:].any()
    shares = chosen[:, :30], shown[chosen] == MASK, shown[chosen] == FIRST_KNOWN + 5
    assert [float(its.float().mean()) for its in shares] == pytest.approx([0.15, 0.8, 0.1], abs=0.01)


def test_a_saved_model_scores_the_same_and_a_damaged_one_is_named(trained, tmp_path):
    save_model(trained.model, tmp_path / FILE)
    before, after = (its.score(sightings(), OWN, COUNT + OWN) for its in (trained.model, load_model(tmp_path)))
    assert np.array_equal(before.probability, after.probability)
    whole = (tmp_path / FILE).read_bytes()
    for damaged in (b"", whole[:-9], whole.replace(b"link", b"lank"), whole.replace(b"blend", b"blunt")):
        (tmp_path / FILE).write_bytes(damaged)
        with pytest.raises(BadInput, match="is damaged"):
            load_model(tmp_path)
