"""Small made-up roads with five-minute speeds."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from app.travel.grid import OBSERVATION_SCHEMA, SERIES, STEP, STEPS_A_DAY, Grid, times_of

ZONE = ZoneInfo("UTC")
MONDAY = int(datetime(2024, 6, 17, tzinfo=UTC).timestamp()) * 10**6 // STEP


def road(speeds, first=MONDAY, classes=("1",)):
    """Segments in a row, G0 to G1 and so on, each with every class. `speeds` is by series and step."""
    speeds = np.array(speeds, np.float32)
    names = [(f"G{at}", f"G{at + 1}", name) for at in range(len(speeds) // len(classes)) for name in classes]
    series = pl.DataFrame(names, dict.fromkeys(SERIES, pl.String), orient="row")
    return Grid(series, first, speeds, np.where(np.isnan(speeds), 0, 30).astype(np.float32))


def queues(days, segments=8, seed=0):
    """Queues begin at random on the last segment, last an hour, and reach each one before it ten minutes later."""
    random, steps = np.random.default_rng(seed), days * STEPS_A_DAY
    speeds = random.normal(100, 1.5, (segments, steps))
    for start in np.flatnonzero(random.random(steps) < 0.015):
        for back in range(segments):
            speeds[-1 - back, start + 2 * back : start + 2 * back + 12] = 40
    return road(speeds)


def observations(grid):
    rows = grid.series.join(times_of(grid.steps).to_frame(), how="cross", maintain_order="left_right")
    rows = rows.with_columns(speed_kmh=np.nan_to_num(grid.speeds.ravel()), volume=grid.volumes.ravel())
    return rows.select(OBSERVATION_SCHEMA.names())
