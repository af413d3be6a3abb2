"""Fits the forecasts: after each rebuild, on request, and in a hurry for whoever asks before there are any."""

from collections.abc import Callable

import polars as pl

from app.errors import GantrycastError
from app.extras import NotInstalled, require
from app.network.network import Network
from app.service.runtime import Runtime
from app.service.travel.measuring import measure, stale_steps
from app.service.travel.refreshing import METHODS, last_step, layout_of, publish
from app.service.travel.speeds import load_grid, stored_speeds
from app.store.database import Lock
from app.travel.bulletin import Fit, choose_series, count_jams, free_speeds
from app.travel.forecast.model import RECENT_STEPS, Method, fit
from app.travel.grid import SERIES, STEPS_A_DAY

MOST_CELLS = 30_000_000  # series times steps; a large network is fitted on fewer days, but not on under:
LEAST_DAYS = 8
SAMPLED_STEPS = 200
OLD_STEPS = 30 * 12  # of data that it has not seen, after which a fit is replaced without a rebuild

Report = Callable[[str], None]


class NoTravelTimes(GantrycastError):
    code = "no_model"

    def __init__(self) -> None:
        super().__init__(
            "there are no travel times yet: import some history and run `gantrycast rebuild`, "
            "or load speed files with `gantrycast travel import`"
        )


def due_fits(runtime: Runtime) -> list[Method]:
    """The default method, and the paper's once it has been fitted, if the model or much of the data is new to them."""
    version, fits = runtime.models.current(), runtime.travel_forecasts.describe()
    if not (window := _window(runtime, version, None)):
        return []

    def is_due(summary: dict[str, int]) -> bool:
        first, last = summary["since"], summary["last"]
        unseen = abs(window[1] - last) + max(first - window[0], 0)
        return "outdated" in summary or summary["model"] != version or unseen >= min(OLD_STEPS, last - first + 1)

    return [one for one in METHODS if (is_due(fits[one]["summary"]) if one in fits and _can(one) else one == "best")]


def fit_due(runtime: Runtime, report: Report = lambda _: None) -> None:
    with runtime.database.holding(Lock.TRAVEL_FIT):
        for method in due_fits(runtime):
            _fit(runtime, method, None, report)


def fit_now(runtime: Runtime, method: Method, days: int | None, report: Report = lambda _: None) -> None:
    """The paper's method is kept beside the default, which is fitted first if it is due."""
    if method == "arima":
        require("travel")
    with runtime.database.holding(Lock.TRAVEL_FIT):
        if method != "best" and "best" in due_fits(runtime):
            _fit(runtime, "best", None, report)
        _fit(runtime, method, days, report)


def fit_in_a_hurry(runtime: Runtime) -> None:
    """On the last hours alone, which leaves a proper fit due. It replaces none that was stored in the meantime."""
    _fit(runtime, "best", None, lambda _: None, hurried=True)


def _fit(runtime: Runtime, method: Method, days: int | None, report: Report, hurried: bool = False) -> None:
    from app.prediction.model import Model
    from app.service.rebuild import calendar_of

    version, settings = runtime.models.current(), runtime.settings
    if not (window := _window(runtime, version, days)):
        raise NoTravelTimes
    since, last = max(window[0], window[1] - RECENT_STEPS + 1) if hurried else window[0], window[1]
    report("Measuring travel times")
    network = Model.from_bytes(runtime.models.data(version)).chart.network if version else Network([], [])
    measure(runtime, network, stale_steps(runtime, network, since, last, since))

    report("Fitting travel times")
    layout, together = layout_of(runtime, network)
    sampled = range(last, since - 1, -(1 + (last - since) // SAMPLED_STEPS | 1))
    sample = pl.concat(stored_speeds(runtime, layout.metres, sampled)).unique(["step", "series"], keep="last")
    names = runtime.travel_steps.series().with_row_index("series").cast({"series": pl.Int32})
    own, classes = choose_series(sample.join(names, "series"))
    series = pl.concat([together, own]).sort(SERIES)
    first = max(since, last + 1 - max(MOST_CELLS // max(len(series), 1), LEAST_DAYS * STEPS_A_DAY))
    grid = load_grid(runtime, layout.metres, series, first, last)
    model = fit(grid, settings.timezone, method, calendar_of(settings).is_rest_day)
    timed = [(*pair, road.metres) for pair, at in layout.segments.items() if (road := layout.roads[at]).learnt]
    fitted = Fit(model, network, timed, classes, free_speeds(model, last), count_jams(model, grid))

    since = min(since, runtime.travel_steps.first_with_data(_oldest(runtime, last, None)) or since) if days else since
    summary = {"model": version, "since": since, "first": first, "last": last, "series": len(series)}
    with runtime.database.transaction(Lock.TRAVEL_BULLETIN) as connection:
        if not (hurried and runtime.travel_forecasts.describe()):
            runtime.travel_forecasts.put_fit(connection, method, fitted.to_bytes(), summary)
            publish(runtime, connection, method, fitted, last)


def _window(runtime: Runtime, version: int | None, days: int | None) -> tuple[int, int] | None:
    """The first and last step to fit on. Reads cannot be timed before a model has learnt their network."""
    if (version is None and runtime.travel_steps.last_imported() is None) or (last := last_step(runtime)) is None:
        return None
    return min(runtime.travel_steps.first_with_data(_oldest(runtime, last, days)) or last, last), last


def _oldest(runtime: Runtime, last: int, days: int | None) -> int:
    return max(last + 1 - (days or runtime.settings.rebuild_days) * STEPS_A_DAY, 0)


def _can(method: Method) -> bool:
    try:
        if method == "arima":
            require("travel")
    except NotInstalled:
        return False
    return True
