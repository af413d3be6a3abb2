import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("numba")

from app.ragged import offsets
from app.tracks.linking import tokens
from app.tracks.linking.assignment import assign
from app.tracks.linking.bundle import Bundle, bundle_of
from app.tracks.linking.index import Index
from app.tracks.linking.pairs import make_pairs, stretches_of
from tests.tracks.linking.town import fleet, seen


def line(seconds, lon, lat):
    return Bundle(offsets(np.array([len(seconds)])), *(np.array(axis, float) for axis in (seconds, lon, lat)))


def test_the_mean_filter_averages_dense_points_and_leaves_sparse_ones():
    track = line([0, 5, 10, 500], [1, 2, 6, 9], [0] * 4)
    assert tokens.mean_filtered(track).lon.tolist() == [1, 1.5, 3, 9]


def test_compression_keeps_a_change_of_pace_on_a_straight_road():
    track = line([0, 10, 20, 120, 220], [0, 0.01, 0.02, 0.03, 0.04], [0] * 5)
    assert tokens.compressed(track, 50).seconds.tolist() == [0, 20, 220]


def test_a_gap_is_filled_with_every_cell_on_the_way_and_none_twice():
    width, _ = tokens.cell_degrees(6)
    lon = (np.arange(10) + 0.5) * width
    _, cells = tokens.cells_of(line([0, 600], lon[[0, -1]], [30.001] * 2), 6)
    assert cells.tolist() == tokens.geohashes(lon, np.full(10, 30.001), 6).tolist()


def test_precision_follows_the_length_of_the_tracks():
    assert [tokens.precision_for(line([0, 1], [0, degrees], [0, 0])) for degrees in (0.03, 0.2, 1)] == [6, 5, 4]


def test_made_pairs_are_half_true_and_neither_start_nor_duration_tells_which():
    tracks, a, b, same = make_pairs(stretches_of(bundle_of(fleet(40, 1))[1]), 2000, 60, np.random.default_rng(0))
    assert same.mean() == 0.5
    for apart in (np.abs(ends[a] - ends[b]) for ends in (tracks.begins, tracks.ends)):
        assert np.median(apart[same]) == pytest.approx(np.median(apart[~same]), rel=0.2)


@pytest.mark.parametrize("centre", [(117.2, 31.8), (-0.001, -0.001), (-87.6, 61.0)])
def test_the_index_shortlists_a_tracks_other_sighting_and_nothing_from_another_hour(centre):
    ids, tracks = bundle_of(fleet(120, 2, centre))
    index, asked = Index(tracks, 60), bundle_of(seen(fleet(120, 2, centre), "", 1, every=12, late=50))[1]
    for own in range(len(ids)):
        near = index.near(asked.take(np.array([own])), 5)
        assert own in near
        assert np.abs(tracks.begins[near] - tracks.begins[own]).max() < 1800


LINKS = st.tuples(st.integers(0, 2), st.integers(3, 5), st.floats(0.3, 0.999), st.integers(0, 5), st.integers(0, 3))


@given(st.lists(LINKS, min_size=1, max_size=6))
def test_the_assignment_is_the_best_in_which_nothing_has_two_partners_at_one_time(links):
    a, b, chance, begin, lasts = map(np.array, zip(*links, strict=True))
    end, odds = begin + lasts, np.log(chance / (1 - chance))

    def worth(chosen):
        for i, j in itertools.combinations(np.flatnonzero(chosen), 2):
            if (a[i] == a[j] or b[i] == b[j]) and begin[i] <= end[j] and begin[j] <= end[i]:
                return -np.inf
        return odds[np.array(chosen)].sum()

    best = max(map(worth, itertools.product([False, True], repeat=len(links))))
    assert worth(assign(a, b, chance, begin, end)) == pytest.approx(best, abs=1e-3)
