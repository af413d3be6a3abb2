import numpy as np
import pytest
from scipy.signal import lfilter
from statsmodels.tsa.arima.model import ARIMA

from app import extras
from app.travel.forecast.arima import AR, MA
from app.travel.forecast.model import HORIZON, fit
from tests.travel.speeds import ZONE, road


def test_arima_finds_a_series_parameters_and_forecasts_as_statsmodels_does():
    logs = lfilter([1, -0.7], [1, -0.2], np.random.default_rng(0).normal(0, 0.01, 4000)).cumsum()
    model = fit(grid := road([90 * np.exp(-logs)]), ZONE, "arima")
    [parameters] = model.forecaster.parameters
    np.testing.assert_allclose(parameters, [0.2, -0.7], atol=0.06)
    theirs = ARIMA(logs, order=(AR, 1, MA)).filter([*parameters, 1e-4]).forecast(HORIZON)
    np.testing.assert_allclose(model.forecast(grid).speeds[0], 90 * np.exp(-theirs), rtol=1e-4)


def test_series_that_cannot_be_fitted_still_get_a_forecast():
    grid = road([[100] * 300, [90, 110] * 150, [np.nan] * 299 + [80], [70] * 200 + [np.nan] * 100])
    speeds = fit(grid, ZONE, "arima").forecast(grid).speeds
    np.testing.assert_allclose(speeds[:, -1], [100, 100, 80, 70], rtol=0.11)


def test_only_arima_needs_the_extra(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    assert fit(road([[100]]), ZONE).method == "best"
    with pytest.raises(extras.NotInstalled, match="travel extra"):
        fit(road([[100]]), ZONE, "arima")
