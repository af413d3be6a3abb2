"""Imports speed files, and gives stored times and speeds as one grid."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from app.errors import BadInput
from app.feed.mapping import Mapping as FeedMapping
from app.service.audit.trail import wall_clock
from app.service.runtime import Runtime
from app.service.times import iso
from app.store.travel import STEPS_AT_ONCE
from app.travel.grid import FASTEST_KMH, SLOWEST_KMH, STEP, Grid, rows_of
from app.travel.layout import Pair
from app.trips.trip import DAY

_MEASURED = pl.col("value").is_between(SLOWEST_KMH, FASTEST_KMH)


def import_speeds(runtime: Runtime, paths: Sequence[Path], mapping: FeedMapping) -> dict[str, int]:
    """All of the files or none. A later value replaces an earlier one of the same five minutes, segment and class."""
    from app.travel.speed_files import read_speeds

    store, rows = runtime.travel_steps, read_speeds(paths, runtime.settings.timezone, mapping)
    step = pl.col("time").dt.epoch("us") // STEP
    volume = pl.when(pl.col("volume").is_finite() & (pl.col("volume") >= 0)).then("volume")
    rows = rows.select("from_id", "to_id", "vehicle_class", step=step, value="speed_kmh", volume=volume)
    if not (speeds := rows.select(_MEASURED.sum()).item()):
        raise BadInput(f"none of the {len(rows):,} rows has a speed from {SLOWEST_KMH} to {FASTEST_KMH} km/h")
    if (latest := STEP * rows.select(pl.max("step")).item()) > wall_clock() + DAY:
        raise BadInput(f"a row is dated {iso(latest, runtime.settings.timezone)}, which is in the future")
    pairs = rows.select("from_id", "to_id").unique()
    store.numbered(pairs.with_columns(vehicle_class=pl.lit(None, pl.String)))
    cells, series = pl.concat(map(store.numbered, rows.iter_slices(1_000_000))), store.series()
    without_a_speed = len(rows) - speeds
    del rows
    together = pl.Series(rows_of(series.with_columns(vehicle_class=pl.lit(None, pl.String)), series), dtype=pl.Int32)

    def parts() -> Iterator[tuple[list[int], pl.DataFrame]]:
        for new in cells.with_columns(part=pl.col("step") // STEPS_AT_ONCE).partition_by("part", include_key=False):
            steps = sorted(new["step"].unique())
            yield steps, _merged(pl.concat(store.cells("travel_speeds", steps)), new, together)

    store.put_speeds(pairs, parts())
    runtime.travel_forecasts.outdate(cells.select(pl.min("step")).item())
    return {"speeds": speeds, "without_a_speed": without_a_speed, "segments": len(pairs)}


def _merged(old: pl.DataFrame, new: pl.DataFrame, together: pl.Series) -> pl.DataFrame:
    """Where the new rows have classes but not all together, that is their mean time, weighted by volume."""
    key, its_all = ("step", "series"), pl.lit(together).gather(pl.col("series"), null_on_oob=True)
    new = new.select(old.columns).unique(key, keep="last")
    cells = pl.concat([old.join(new, key, "anti"), new]).filter(_MEASURED)
    touched = new.select("step", series=its_all).unique().join(new, key, "anti")
    volume = pl.col("volume").fill_nan(None)
    weight = volume.fill_null(1).clip(1)
    derived = (
        cells.filter(pl.col("series") != its_all)
        .group_by("step", series=its_all)
        .agg(
            value=weight.sum() / (weight / pl.col("value")).sum(), volume=pl.when(volume.count() > 0).then(volume.sum())
        )
    )
    return pl.concat([cells.join(touched, key, "anti"), derived.join(touched, key, "semi")], how="vertical_relaxed")


def stored_speeds(runtime: Runtime, metres: Mapping[Pair, float], steps: Sequence[int]) -> Iterator[pl.DataFrame]:
    """`step`, `series`, `speed` and `volume`: imported ones, and then the measured times of segments with a length."""
    store = runtime.travel_steps
    yield from (cells.rename({"value": "speed"}) for cells in store.cells("travel_speeds", steps))
    lengths = pl.Series([metres.get(pair) for pair in store.series()[:, :2].iter_rows()], dtype=pl.Float32)
    speed = 3.6 * pl.lit(lengths).gather(pl.col("series"), null_on_oob=True) / pl.col("value")
    for cells in store.cells("travel_times", steps):
        yield cells.with_columns(value=speed).filter(_MEASURED).rename({"value": "speed"})


def load_grid(runtime: Runtime, metres: Mapping[Pair, float], series: pl.DataFrame, first: int, last: int) -> Grid:
    """Where a cell was both measured and imported, the measured one counts."""
    speeds, volumes = np.full((2, len(series), last - first + 1), np.nan, np.float32)
    rows = np.append(rows_of(runtime.travel_steps.series(), series), -1)
    for cells in stored_speeds(runtime, metres, range(first, last + 1)):
        row = rows.take(cells["series"].to_numpy(), mode="clip")
        cells = cells.filter(row >= 0)
        at = row[row >= 0], cells["step"].to_numpy() - first
        speeds[at], volumes[at] = cells["speed"].to_numpy(), cells["volume"].to_numpy()
    return Grid(series, first, speeds, volumes)
