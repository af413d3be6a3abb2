"""Turns a batch of cells into points, and says why a row is none."""

from collections.abc import Callable
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

from app.feed.columns import Batch
from app.feed.mapping import DateOrder
from app.feed.times import common_times, parse_time
from app.feed.values import BadValue, field_value, shown
from app.tracks.columns import LABELS


def parse_batch(batch: Batch, zone: ZoneInfo) -> pl.DataFrame:
    """The batch's columns, typed, and a `fault` that is null for a good row."""
    cells = batch.cells
    faults = pl.repeat(None, cells.height, dtype=pl.String, eager=True)
    if batch.faults:
        faults = faults.scatter(*zip(*sorted(batch.faults.items()), strict=True))
    columns = cells.to_dict()
    for name in LABELS:
        if name in cells:
            runs = cells[name].rle().struct.unnest()  # the rows of a track mostly follow each other
            values, wrong = _each(runs["value"], partial(field_value, name, codes={}, mainland=False), pl.String())
            run = cells[name].rle_id()
            columns[name] = values.gather(run)
            if wrong.count():
                faults = faults.fill_null((name + " " + wrong).gather(run))
    time, wrong = _times(cells["time"], zone, batch.date_order)
    points = pl.DataFrame(columns | {"time": time, "lon": decimals(cells["lon"]), "lat": decimals(cells["lat"])})
    points = points.with_columns(fault=faults.fill_null("time " + wrong))
    lon, lat = pl.col("lon").abs(), pl.col("lat").abs()
    fault = (
        pl.when(pl.col("time").is_null())
        .then(pl.lit("the time is empty or out of range"))
        .when(~(lon.is_finite() & lat.is_finite()).fill_null(False))
        .then(pl.lit("longitude or latitude is empty or not a number"))
        .when((pl.min_horizontal(lon, lat) > 90) | (pl.max_horizontal(lon, lat) > 180))  # swapped ones are named later
        .then(pl.lit("longitude and latitude are not in degrees"))
        .when((lat == 0) & (lon == 0))
        .then(pl.lit("the position is 0, 0, which a receiver gives when it has none"))
    )
    return points.with_columns(pl.col("time").cast(pl.Datetime("us", "UTC")), pl.col("fault").fill_null(fault))


def decimals(cells: pl.Series) -> pl.Series:
    """Numbers as people write them; null for what is none."""
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.null_count() == cells.null_count():
        return numbers
    text = cells.str.normalize("NFKC").str.strip_chars().str.strip_chars_start("'").str.strip_chars_end("°")
    return text.str.replace_many([",", "−"], [".", "-"]).cast(pl.Float64, strict=False)


def _times(cells: pl.Series, zone: ZoneInfo, order: DateOrder | None) -> tuple[pl.Series, pl.Series]:
    """Microseconds, and why a cell has none. What devices write is read in bulk."""
    time = pl.col("time")
    ways = [common_times(time, cells.dtype, zone)]
    if cells.dtype == pl.String:
        stamped = time.str.replace(" ", "T", literal=True).str.to_datetime(
            "%Y-%m-%dT%H:%M:%S%.f%#z", time_unit="us", strict=False, cache=False
        )
        seconds = time.cast(pl.Float64, strict=False)
        epoch = pl.when(seconds.is_between(1e9, 4e9)).then((seconds * 1e6).round().cast(pl.Int64, strict=False))
        ways = [epoch, *ways, common_times(stamped, pl.Datetime("us", "UTC"), zone)]
    micros = pl.repeat(None, cells.len(), dtype=pl.Int64, eager=True)
    for way in sorted(ways, key=lambda way: cells.head(100).to_frame().select(way).to_series().null_count()):
        if micros.has_nulls():
            micros = micros.fill_null(cells.to_frame().select(way).to_series())
    if not micros.has_nulls():
        return micros, pl.repeat(None, cells.len(), dtype=pl.String, eager=True)
    rest = cells.to_frame().select(pl.when(micros.is_null()).then(time).cast(pl.String)).to_series()
    others, wrong = _each(rest, lambda text: parse_time(text, zone, order), pl.Int64())
    return micros.fill_null(others), wrong


def _each(cells: pl.Series, rule: Callable[[str], Any], dtype: pl.DataType) -> tuple[pl.Series, pl.Series]:
    """Applies the rule once to each distinct text. Gives the values, and the faults."""
    texts = cells.drop_nulls().unique()
    outcomes: list[tuple[Any, str | None]] = []
    for text in texts:
        try:
            outcomes.append((rule(text), None))
        except BadValue as error:
            outcomes.append((None, f"{shown(text)} {error}"))
    known = pl.DataFrame(outcomes, {"value": dtype, "fault": pl.String}, orient="row").with_columns(text=texts)
    found = cells.to_frame("text").join(known, on="text", how="left", maintain_order="left")
    return found["value"], found["fault"]
