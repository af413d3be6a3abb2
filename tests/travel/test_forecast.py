from dataclasses import replace
from datetime import date
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from app.travel.forecast.model import HORIZON, RECENT_STEPS, Model, fit
from app.travel.forecast.perceptron import Examples, Perceptron
from app.travel.forecast.profile import Week, profiles
from app.travel.grid import STEPS_A_DAY as DAY
from tests.travel.speeds import MONDAY, ZONE, queues, road

close = np.testing.assert_allclose
EIGHT = 8 * 12


@pytest.fixture(scope="module")
def model():
    return fit(queues(21), ZONE)


def commuting(days, first=MONDAY):
    """Half speed from 7 to 9 on weekdays."""
    steps = np.arange(days * DAY)
    return road([np.where((abs(steps % DAY - EIGHT) <= 12) & (steps // DAY % 7 < 5), 50, 100)], first)


def test_a_queue_downstream_is_forecast_to_arrive(model):
    speeds = np.full((8, RECENT_STEPS), 100)
    calm = model.forecast(road(speeds, MONDAY + 21 * DAY)).speeds
    speeds[7, -5:], speeds[6, -3:], speeds[5, -1:] = 40, 40, 40
    queued = model.forecast(road(speeds, MONDAY + 21 * DAY)).speeds
    close(calm[:, :6], 100, atol=4)
    assert queued[3, 5] < 60


def test_a_stored_model_forecasts_the_same_from_the_recent_steps_alone(model):
    later = replace(queues(1, seed=1), first=MONDAY + 21 * DAY)
    later.speeds[np.random.default_rng(0).random(later.speeds.shape) < 0.6] = np.nan
    recent = later.between(later.last - RECENT_STEPS + 1, later.last)
    stored = Model.from_bytes(model.to_bytes()).forecast(recent)
    close(stored.speeds, model.replay(later, later.steps[50:], np.arange(HORIZON) + 1)[-1], rtol=1e-4)
    assert stored.first == later.last + 1


def test_a_length_that_is_wrong_scales_the_speeds_and_changes_nothing_else():
    grid, scale = queues(10), np.array([[0.5], *[[1]] * 6, [2]], np.float32)
    scaled = replace(grid, speeds=grid.speeds * scale)
    close(fit(scaled, ZONE).forecast(scaled).speeds, scale * fit(grid, ZONE).forecast(grid).speeds, rtol=1e-4)


def test_a_silent_series_is_as_usual_and_a_new_one_stays_as_it_is(model):
    speeds = np.full((10, 3), np.nan)
    speeds[1:9, 1] = 70
    forecast = model.forecast(recent := road(speeds, MONDAY + 21 * DAY), HORIZON + 6)
    usual = model.usual(forecast.first + np.arange(HORIZON + 6))
    assert forecast.series.equals(recent.series)
    close(forecast.speeds[0], usual[0], rtol=1e-5)
    close(forecast.speeds[:8, HORIZON:], usual[:, HORIZON:], rtol=1e-5)
    close(forecast.speeds[8:], [[70] * (HORIZON + 6), [np.nan] * (HORIZON + 6)])


@pytest.mark.parametrize("method", ["best", "arima"])
@pytest.mark.parametrize("steps", [0, 1, 12, DAY])
def test_any_little_history_gives_a_forecast_that_follows_the_latest_speeds(steps, method):
    model = Model.from_bytes(fit(road(np.full((2, steps), 100)), ZONE, method).to_bytes())
    speeds = model.forecast(road([[100] * 6, [50] * 6], MONDAY + steps)).speeds
    close(speeds[0], 100, rtol=1e-3)
    assert 49 < speeds[1, 0] < 60
    assert model.method == method


def test_usual_speeds_follow_the_kind_of_day_and_the_calendar():
    model = fit(commuting(14), ZONE, is_rest_day=lambda day: day.weekday() >= 5 or day == date(2024, 7, 2))
    monday, holiday, saturday = MONDAY + DAY * np.array([14, 15, 19])
    close(
        model.usual(np.array([monday, monday + EIGHT, holiday + EIGHT, saturday + EIGHT])), [[100, 50, 100, 100]], 1e-2
    )


def test_the_rush_hour_keeps_to_the_local_clock_when_that_changes():
    london, october = ZoneInfo("Europe/London"), MONDAY + 18 * 7 * DAY
    model = fit(commuting(5, october - 12), london)
    close(model.usual(october + 7 * DAY + EIGHT + np.array([-20, 4])), [[100, 50]], rtol=1e-2)


def test_the_profile_that_a_day_is_learnt_with_has_not_seen_that_day():
    grid = road(np.full((1, 2 * DAY), 100))
    grid.speeds[0, EIGHT - 12 : EIGHT + 12] = 50
    _, held_out = profiles(grid, Week(ZONE.key, {}))
    close(held_out.at(MONDAY + EIGHT + np.array([0, DAY])), [[0], [np.log(2)]], atol=1e-3)


def test_the_networks_gradients_are_those_of_the_relative_error():
    random = np.random.default_rng(0)
    inputs, targets, weights = random.normal(size=(20, 5)), random.normal(0, 0.3, (20, 3)), random.random((20, 3))
    examples = Examples(inputs, keys := random.integers(0, 4, (20, 2)), targets, weights)
    network = Perceptron.trained(examples, 4, 3, random)
    parameters = [*network.weights, *network.biases, network.embedding]
    for values, gradient in zip(parameters, network.gradients(examples, np.arange(20)), strict=True):
        place, losses = abs(gradient).argmax(), []
        for change in (1e-4, -2e-4):
            values.ravel()[place] += change
            losses.append((weights * abs(np.expm1(network(inputs, keys) - targets))).sum() / 20)
        assert (losses[0] - losses[1]) / 2e-4 == pytest.approx(gradient.ravel()[place], rel=0.03)
