"""Five-minute speeds, as a frame of observations and as dense arrays."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from app.errors import TooLarge

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.int64]

STEP_MINUTES = 5
STEP = STEP_MINUTES * 60_000_000  # in microseconds. Steps are numbered from 1970: a time's step is `time // STEP`
STEPS_A_DAY = 24 * 60 // STEP_MINUTES
SLOWEST_KMH, FASTEST_KMH = 1, 250  # any other speed is no measurement
MAX_CELLS = 400_000_000

SERIES = ("from_id", "to_id", "vehicle_class")
OBSERVATION_SCHEMA = pl.Schema(
    {
        "time": pl.Datetime("us", "UTC"),  # the start of the five minutes
        "from_id": pl.String(),
        "to_id": pl.String(),
        "vehicle_class": pl.String(),  # null for all classes together
        "speed_kmh": pl.Float32(),
        "volume": pl.Float32(),  # vehicles; null if they were not counted
    }
)


@dataclass(frozen=True)
class Grid:
    """A row for each series, which is a class on a segment, and a column for each step. Gaps are NaN."""

    series: pl.DataFrame  # the columns of SERIES
    first: int  # the step of the first column
    speeds: Floats
    volumes: Floats

    @classmethod
    def of(cls, observations: pl.DataFrame, first: int | None = None, last: int | None = None) -> Self:
        """The steps from `first` to `last`, both included; by default those that the observations span.

        A series without a row in those steps is left out. Of rows that share a cell, the last counts.
        """
        step = pl.col("time").dt.epoch("us") // STEP
        earliest, latest = observations.select(step.min().alias("earliest"), step.max()).row(0)
        first = (earliest or 0) if first is None else first
        last = (first - 1 if latest is None else latest) if last is None else last
        rows = observations.lazy().filter(step.is_between(first, last))
        series = rows.select(SERIES).unique().sort(SERIES).collect()
        shape = series.height, max(0, last - first + 1)
        if shape[0] * shape[1] > MAX_CELLS:
            raise TooLarge(
                f"{shape[0]:,} segments and classes over {shape[1] // STEPS_A_DAY:,} days are more than the limit of "
                f"{MAX_CELLS:,} five-minute values; take fewer days"
            )
        speed, volume = pl.col("speed_kmh"), pl.col("volume")
        cells = (
            rows.join(series.lazy().with_row_index("row"), SERIES, nulls_equal=True, maintain_order="left")
            .select(
                cell=pl.col("row").cast(pl.Int64) * shape[1] + step - first,
                speed=pl.when(speed.is_between(SLOWEST_KMH, FASTEST_KMH)).then(speed),
                volume=pl.when(volume.is_finite() & (volume >= 0)).then(volume),
            )
            .collect()
        )
        speeds, volumes = np.full(shape, np.nan, np.float32), np.full(shape, np.nan, np.float32)
        speeds.ravel()[cells["cell"].to_numpy()] = cells["speed"].to_numpy()
        volumes.ravel()[cells["cell"].to_numpy()] = cells["volume"].to_numpy()
        return cls(series, first, speeds, volumes)

    @property
    def last(self) -> int:
        return self.first + int(self.speeds.shape[1]) - 1

    @property
    def steps(self) -> Ints:
        return np.arange(self.first, self.last + 1)

    def between(self, first: int, last: int) -> Self:
        """Exactly these steps, with gaps where the grid has none of them."""
        start, stop = first - self.first, last - self.first + 1
        if 0 <= start <= stop <= self.speeds.shape[1]:
            return replace(self, first=first, speeds=self.speeds[:, start:stop], volumes=self.volumes[:, start:stop])
        columns = np.arange(start, stop)
        speeds, volumes = (gather(values.T, columns).T for values in (self.speeds, self.volumes))
        return replace(self, first=first, speeds=speeds, volumes=volumes)

    def for_series(self, series: pl.DataFrame) -> Self:
        """Exactly these series, with gaps for those that the grid lacks."""
        rows = rows_of(series, self.series)
        return replace(self, series=series, speeds=gather(self.speeds, rows), volumes=gather(self.volumes, rows))


def rows_of(wanted: pl.DataFrame, among: pl.DataFrame) -> Ints:
    """The row in `among` of each wanted series, or -1."""
    numbered = among.select(SERIES).with_row_index("row")
    found = wanted.select(SERIES).join(numbered, SERIES, "left", nulls_equal=True, maintain_order="left")
    return found["row"].cast(pl.Int64).fill_null(-1).to_numpy()


def gather(values: Floats, rows: Ints) -> Floats:
    """These rows of `values`, and NaN for those that it lacks."""
    found = np.full((*rows.shape, *values.shape[1:]), np.nan, np.float32)
    known = (rows >= 0) & (rows < len(values))
    found[known] = values[rows[known]]
    return found


def filled(values: Floats, longest: int) -> Floats:
    """Each gap takes the latest earlier value of its row, if that is at most `longest` steps old.

    >>> filled(np.array([[np.nan, 1, np.nan, np.nan, 2]]), 1).tolist()
    [[nan, 1.0, 1.0, nan, 2.0]]
    """
    columns = np.arange(values.shape[-1], dtype=np.int32)
    latest = np.maximum.accumulate(np.where(np.isnan(values), 0, columns), axis=-1)
    return np.where(columns - latest <= longest, np.take_along_axis(values, latest, -1), np.float32(np.nan))


def times_of(steps: Ints) -> pl.Series:
    return pl.Series("time", steps * STEP).cast(OBSERVATION_SCHEMA["time"])
