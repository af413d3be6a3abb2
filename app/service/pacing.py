"""Playing recorded traffic back at a chosen speed."""

import time
from collections.abc import Iterator

import polars as pl

TICK_SECONDS = 0.1


class Pace:
    """`speed` times as fast as it happened; with None, at once."""

    def __init__(self, speed: float | None) -> None:
        self._speed = speed
        self._origin: tuple[float, float] | None = None

    def release(self, rows: pl.DataFrame, column: str) -> Iterator[pl.DataFrame]:
        """Yield the rows in their order as their times come. A median keeps a stray time from holding all up."""
        if self._speed is None or rows.is_empty():
            yield rows
            return
        times = (rows[column].dt.epoch("ms") / 1000).rolling_quantile(0.5, "lower", 9, min_samples=1)
        seconds = times.cum_max().to_numpy()
        began, first = self._origin = self._origin or (time.monotonic(), seconds[0])
        sent = 0
        while True:
            due = int(seconds.searchsorted(first + (time.monotonic() - began) * self._speed, "right"))
            if due > sent:
                yield rows[sent:due]
            if (sent := due) == len(seconds):
                return
            time.sleep(TICK_SECONDS)
