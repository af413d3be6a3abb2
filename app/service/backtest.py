"""Replays files of speeds through a forecaster, and writes what it would have said. It needs no database."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypedDict

import msgspec
import polars as pl

from app.errors import BadInput, TooLarge
from app.extras import require
from app.feed.mapping import Mapping
from app.prediction.calendar import Calendar
from app.service.rebuild import calendar_of
from app.service.times import iso, to_micros
from app.settings import Settings
from app.travel.forecast.backtest import prepare
from app.travel.forecast.model import Method, fit
from app.travel.grid import SERIES, STEP
from app.travel.speed_files import TAIWAN_GANTRY, read_speeds, time_type
from app.trips.trip import MINUTE
from app.writing import check_outputs, replacing

MOST_FORECASTS = 50_000_000


class Summary(TypedDict):
    file: str
    since: str | None
    until: str | None
    series: int
    forecasts: int


def backtest(
    settings: Settings,
    speeds: Path,
    mapping: Mapping,
    since: str,
    minutes: int,
    method: Method,
    out: Path,
    report: Callable[[str], None] = lambda _: None,
) -> Summary:
    """`out` is replaced whole or not at all. Its times are written as the input's are, so that they join."""
    zone = mapping.timezone or settings.timezone
    start = to_micros(since, zone)
    if method == "arima":
        require("travel")
    if out.suffix.lower() != ".parquet" or out.is_dir():
        raise BadInput(f"--out is a Parquet file: name one that ends in .parquet, not {out}")
    check_outputs([out], [speeds])
    with replacing(out) as draft:
        report("Reading")
        observations = read_speeds([speeds], zone, mapping)
        times = observations["time"].dt.epoch("us").to_numpy()
        if not len(times):
            raise BadInput(f"{speeds} has no rows")
        first, last = int(times.min()), int(times.max())
        if not first + minutes * MINUTE <= start <= last:
            raise BadInput(
                f"--from must be at least {minutes} minutes into the speeds, which run from {iso(first, zone)} "
                f"to {iso(last, zone)}"
            )
        if observations.select(SERIES).n_unique() * ((last - start) // STEP + 1) > MOST_FORECASTS:
            raise TooLarge(
                f"forecasts up to the last row, at {iso(last, zone)}, are over the limit of {MOST_FORECASTS:,}: "
                "take fewer days"
            )
        report("Fitting")
        fitter = partial(fit, zone=zone, method=method, is_rest_day=_calendar(settings, observations).is_rest_day)
        replay = prepare(observations, start, minutes, settings.rebuild_days, fitter)
        del observations
        report("Forecasting")
        forecasts = _restamped(pl.concat(replay.frames()), time_type(speeds, zone, mapping), zone.key)
        forecasts.write_parquet(draft)
    begins, ends = (iso(int(step) * STEP, zone) for step in replay.targets[[0, -1]])
    series = replay.grid.series.height
    return {"file": str(out), "since": begins, "until": ends, "series": series, "forecasts": forecasts.height}


def _calendar(settings: Settings, observations: pl.DataFrame) -> Calendar:
    """Taiwan's files read the same in the default zone, whose holidays are not theirs."""
    earliest = observations["from_id"][observations["time"].arg_min() or 0]
    country = settings.calendar or ("TW" if TAIWAN_GANTRY.fullmatch(earliest) else None)
    return msgspec.structs.replace(calendar_of(settings), country=country)


def _restamped(forecasts: pl.DataFrame, wanted: pl.Datetime, zone: str) -> pl.DataFrame:
    """Clock times cannot tell apart the two hours that share a name when the clocks go back, so the first is kept."""
    local = pl.col("time").dt.convert_time_zone(wanted.time_zone or zone)
    if wanted.time_zone is None:
        local = local.dt.replace_time_zone(None)
        forecasts = forecasts.filter(
            local.dt.replace_time_zone(zone, ambiguous="earliest").dt.convert_time_zone("UTC") == pl.col("time")
        )
    return forecasts.with_columns(local.cast(wanted))
