"""How the series lie on the road: which share a segment, and which segments come before and after."""

from typing import Self

import msgspec
import numpy as np
import polars as pl
from scipy.sparse import csr_array

from app.travel.grid import Floats, Ints

UPSTREAM, DOWNSTREAM = 4, 5  # segments that are looked at each way


class Neighbours(msgspec.Struct, frozen=True):
    segments: np.ndarray  # of each series
    classes: np.ndarray  # of each series
    around: np.ndarray  # [segment, place]: itself, the busiest ways up and down, the second ways; -1 for none

    @classmethod
    def of(cls, series: pl.DataFrame, volumes: Floats) -> Self:
        """`volumes` has each series' usual number of vehicles."""
        numbered = series.with_columns(
            volume=volumes,
            segment=pl.struct("from_id", "to_id").rank("dense").cast(pl.Int64) - 1,
            number=pl.col("vehicle_class").rank("dense").cast(pl.Int64).fill_null(0),
        )
        segments = numbered.group_by("segment", "from_id", "to_id").agg(pl.col("volume").sum())
        pairs = segments.join(segments, left_on="to_id", right_on="from_id", suffix="_after").filter(
            pl.col("from_id") != pl.col("to_id_after")
        )
        around = [np.arange(segments.height)]
        seconds = []
        for own, other, length in (("_after", "", UPSTREAM), ("", "_after", DOWNSTREAM)):
            ranked = pairs.sort(f"volume{other}", f"segment{other}", descending=True)
            busiest, second = (
                _nth(ranked[f"segment{own}"], ranked[f"segment{other}"], n, len(around[0])) for n in (0, 1)
            )
            reached = around[0]
            for _ in range(length):
                around.append(reached := busiest[reached])
            seconds.append(second[:-1])
        return cls(numbered["segment"].to_numpy(), numbered["number"].to_numpy(), np.stack(around + seconds, 1))

    def summed(self, values: Floats) -> Floats:
        """[steps, segment] from [steps, series]."""
        count = len(self.segments)
        adding = csr_array((np.ones(count, np.float32), (self.segments, np.arange(count))), (len(self.around), count))
        return np.ascontiguousarray((adding @ values.T).T)


def _nth(own: pl.Series, other: pl.Series, n: int, count: int) -> Ints:
    """Each segment's nth partner, and at the end a -1 that keeps a chain that has ended at -1."""
    found = pl.DataFrame({"own": own, "other": other}).filter(pl.int_range(pl.len()).over("own") == n)
    partners = np.full(count + 1, -1)
    partners[found["own"].to_numpy()] = found["other"].to_numpy()
    return partners
