import json
from datetime import datetime, timedelta
from functools import partial

import numpy as np
import polars as pl
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from app.errors import BadInput
from app.travel.forecast.backtest import prepare
from app.travel.forecast.fading import Fading
from app.travel.forecast.model import fit
from app.travel.grid import SERIES, STEP, STEPS_A_DAY
from tests.travel.speeds import MONDAY, ZONE, observations, queues, road
from workers.cli.backtest import commands

KEYS = ["time", *SERIES]
HISTORY = observations(queues(4, segments=25).between(MONDAY, MONDAY + 1000))
SINCE = (MONDAY + 3 * STEPS_A_DAY) * STEP


def forecasts(rows, minutes, method):
    replay = prepare(rows, SINCE, minutes, 28, partial(fit, zone=ZONE, method=method))
    assert not isinstance(replay.model.forecaster, Fading)
    return pl.concat(replay.frames())


@pytest.mark.parametrize("method", ["best", "arima"])
@settings(max_examples=3, deadline=None, derandomize=True, phases=[Phase.explicit, Phase.generate])
@given(minutes=st.integers(1, 120), steps=st.integers(0, 100), late_by=st.integers(0, 299))
@example(minutes=7, steps=0, late_by=60)
def test_later_data_cannot_change_a_forecast(method, minutes, steps, late_by):
    rows = HISTORY.with_columns(pl.col("time") + timedelta(seconds=late_by))
    stamp, target = pl.col("time").dt.epoch("us"), SINCE + steps * STEP
    is_later = stamp > target - minutes * 60 * 10**6
    later = rows.filter(is_later).with_columns(pl.col("speed_kmh") / 3, pl.col("volume") * 9)
    new_road = later.with_columns(from_id=pl.lit("A"), vehicle_class=pl.lit("0"))
    changed = pl.concat([rows.filter(~is_later), later.sample(fraction=0.8, seed=0), new_road])

    both = forecasts(rows, minutes, method).join(forecasts(changed, minutes, method), KEYS)
    earlier, rest = both.filter(stamp <= target), both.filter(stamp > target)
    assert earlier.height == 25 * (steps + 1)
    np.testing.assert_allclose(earlier["speed_kmh"], earlier["speed_kmh_right"], rtol=1e-5)
    assert not np.allclose(rest["speed_kmh"], rest["speed_kmh_right"], rtol=1e-2)


@pytest.fixture
def backtest(tmp_path, monkeypatch):
    monkeypatch.setenv("GANTRYCAST_HOME", str(tmp_path / "home"))

    def backtest(rows, since="2024-06-18", minutes=15, out="out.parquet", form="parquet", options=()):
        getattr(rows, f"write_{form}")(path := tmp_path / f"speeds.{form}")
        arguments = [path, "--from", since, "--minutes", minutes, "--out", tmp_path / out, "--json", *options]
        printed = CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False).stdout
        found = pl.read_parquet(tmp_path / out)
        assert json.loads(printed)["forecasts"] == found.height
        assert not (tmp_path / "home").exists()
        return found

    return backtest


def clock_times(grid):
    return observations(grid).with_columns(pl.col("time").dt.replace_time_zone(None))


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_every_series_gets_a_row_for_each_five_minutes_that_joins_to_the_input(backtest, form):
    rows = clock_times(road(np.repeat([[90], [np.nan], [np.nan], [np.nan]], 2 * STEPS_A_DAY, 1), classes=("1", "2")))
    found = backtest(rows, form=form)
    assert found.select(KEYS).equals(rows.filter(pl.col("time") >= datetime(2024, 6, 18)).select(KEYS).sort(KEYS))
    assert found["basis"][:4].to_list() == ["own", "borrowed", "assumed", "assumed"]
    np.testing.assert_allclose(found["speed_kmh"], 90, rtol=1e-5)


def test_times_with_a_zone_keep_it_and_the_date_is_local(backtest):
    found = backtest(rows := observations(road(np.full((1, STEPS_A_DAY), 90))))
    assert found["time"].equals(rows["time"][16 * 12 :])


def test_an_hour_that_the_clocks_repeat_is_written_once(backtest, monkeypatch):
    monkeypatch.setenv("GANTRYCAST_TIMEZONE", "Europe/London")
    rows = clock_times(road(np.full((1, 2 * STEPS_A_DAY), 90), MONDAY + 131 * STEPS_A_DAY))
    assert backtest(rows, "2024-10-27")["time"].equals(rows["time"][STEPS_A_DAY:])


@pytest.mark.parametrize(("minutes", "steps"), [(1, 1), (15, 3), (16, 4), (90, 18)])
def test_the_latest_row_that_is_old_enough_is_used(backtest, minutes, steps):
    rows = clock_times(road([[100] * (STEPS_A_DAY + 10) + [50] * 30]))
    found = backtest(rows, minutes=minutes, options=["--method", "paper"])
    assert (found["speed_kmh"] < 99).arg_max() == 10 + steps


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"since": "2024-06-17"}, "at least 15 minutes into the speeds, which run from 2024-06-17T00:00"),
        ({"since": "2025-01-01"}, "which run from"),
        ({"since": "May"}, "is not a time"),
        ({"out": "speeds.parquet"}, "among the inputs"),
        ({"out": "out.csv"}, "ends in .parquet"),
        ({"out": "nowhere/out.parquet"}, "cannot write"),
    ],
)
def test_a_mistake_is_named(backtest, options, cause):
    with pytest.raises(BadInput, match=cause):
        backtest(clock_times(road(np.full((1, 2 * STEPS_A_DAY), 90))), **options)
