from fractions import Fraction

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from app.tracks.corridors import art1 as module
from app.tracks.corridors.art1 import NONE, art1
from app.tracks.corridors.patterns import Patterns

SETS = st.lists(st.sets(st.integers(0, 11), min_size=1), min_size=1, max_size=30)


def patterns(sets):
    return Patterns(np.cumsum([0, *map(len, sets)]), np.array([bit for its in sets for bit in its], np.int64))


def textbook(sets, vigilance):
    """Forward and feedback weights, and a search that resets one winner after another."""
    forward, feedback, labels = [], [], []
    for x in (np.isin(range(12), list(its)).astype(int) for its in sets):
        for winner in sorted(range(len(forward)), key=lambda category: -(forward[category] @ x)):
            if feedback[winner] @ x / x.sum() >= vigilance:
                break
        else:
            winner = len(forward)
            forward.append(None)
            feedback.append(np.ones(12, int))
        feedback[winner] = feedback[winner] * x
        forward[winner] = feedback[winner] * Fraction(2, 1 + 2 * int(feedback[winner].sum()))
        labels.append(winner)
    return labels, [set(np.flatnonzero(template)) for template in feedback]


@given(SETS, st.sampled_from([0.2, 0.5, 0.75, 0.94, 1]))
def test_it_is_the_textbook_network(sets, vigilance):
    labels, templates = art1(patterns(sets), vigilance)
    found = [set(its) for its in np.split(templates.codes, templates.starts[1:-1])]
    assert (labels.tolist(), found) == textbook(sets, vigilance)


@given(SETS, SETS)
def test_adding_patterns_is_the_same_as_learning_them_all(first, second):
    labels, templates = art1(patterns(first), 0.6)
    assert [*labels, *art1(patterns(second), 0.6, templates)[0]] == art1(patterns(first + second), 0.6)[0].tolist()


def test_a_full_network_leaves_new_patterns_out(monkeypatch):
    monkeypatch.setattr(module, "MAX_CATEGORIES", 2)
    assert art1(patterns([{1}, {2}, {3}, {1}]), 0.9)[0].tolist() == [0, 1, NONE, 0]
