import numpy as np
import polars as pl
import pytest

from app.travel.bulletin import PAST_STEPS, bulletin_of, count_jams
from app.travel.forecast.model import fit
from app.travel.grid import SERIES, STEPS_A_DAY, Grid
from app.travel.layout import Layout
from tests.roads import ZONE

NAMES = [(f"G{at}", f"G{at + 1}", name) for at in range(12) for name in (None, "1")]
SHAPE = len(NAMES), 3 * STEPS_A_DAY


def calm():
    speeds = np.random.default_rng(0).normal(100, 8, SHAPE).astype(np.float32)
    return Grid(pl.DataFrame(NAMES, SERIES, orient="row"), 5_600_000, speeds, np.full(SHAPE, 30, np.float32))


@pytest.fixture(scope="module")
def model():
    return fit(calm(), ZONE)


def test_a_standing_jam_is_believed_even_by_a_model_that_never_saw_one(model):
    grid = calm()
    grid.speeds[:2, -4:] = 20
    ahead = bulletin_of(model, Layout([], [], {}), grid, count_jams(model, calm())).speeds[:, PAST_STEPS:]
    assert (ahead[:2, 2] < 45).all() and (ahead[:2, -1] > 60).all() and (ahead[6:] > 80).all()
    assert (count_jams(model, calm()), count_jams(model, grid)) == (0, 3)
