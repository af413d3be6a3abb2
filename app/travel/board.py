"""What each road takes, for any class and time: as measured, then as forecast, and beyond that as usual."""

from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from typing import Literal, NamedTuple, get_args
from weakref import proxy

import numpy as np
import polars as pl

from app.travel.bulletin import PAST_STEPS, Bulletin, Fit
from app.travel.forecast.model import HORIZON
from app.travel.grid import SERIES, Floats, Grid, filled, gather
from app.travel.jams import JAM_RATIO, Jams
from app.travel.places import Places
from app.travel.routing import STEP, Array, Timetable

Basis = Literal["measured", "forecast", "usual", "assumed"]
Level = Literal["free", "busy", "slow", "congested", "jammed"]
BASES: tuple[Basis, ...] = get_args(Basis)
LEVELS: tuple[Level, ...] = get_args(Level)
MEASURED, FORECAST, USUAL, ASSUMED = range(4)

LEVEL_SPEEDS = np.array([0.65, 0.5, 0.35, 0.2])  # of the speed on a clear road, below which the next level begins
TABLE_STEPS = 16 * 12  # a longer journey goes on at the last step's times
HELD_STEPS = 2  # a measurement stands for so many steps without one
JAM_STEPS = PAST_STEPS + 2 * HORIZON


class Table(NamedTuple):
    """By road. `basis` is also by step, from `first`."""

    timetable: Timetable
    first: int
    basis: Array
    free: Array  # seconds on a clear road

    def columns(self, times: Array) -> Array:
        return (times // STEP - self.first).astype(np.int64).clip(0, TABLE_STEPS - 1)


class Board:
    """`history` gives the measured speeds of some series from one step to another, for times before the bulletin's."""

    def __init__(self, fit: Fit, bulletin: Bulletin, history: Callable[[pl.DataFrame, int, int], Grid]) -> None:
        self.fit, self.bulletin, self.layout, self._history = fit, bulletin, bulletin.layout, history
        self.as_of = (bulletin.last + 1) * STEP
        roads, spans = self.layout.roads, fit.spans
        self.metres = np.array([road.metres for road in roads], float)
        self._usual = np.array([road.seconds for road in roads], float)
        self._is_learnt = np.array([road.learnt is not None for road in roads], bool)
        self._spans = self.metres.copy()
        self._rows: dict[str | None, Array] = {None: np.full(len(roads), -1)}
        for row, (a, b, name) in enumerate(bulletin.series):
            if (road := self.layout.segments.get((a, b))) is not None:
                if name not in self._rows:
                    self._rows[name] = np.full(len(roads), -1)
                self._rows[name][road], self._spans[road] = row, spans.get((a, b), roads[road].metres)
        self._tables = lru_cache(maxsize=8)(partial(Board._table, proxy(self)))  # no cycle keeps an old board

    @cached_property
    def places(self) -> Places:
        return Places(self.layout)

    def table(self, vehicle_class: str | None, time: float) -> Table:
        """For journeys that begin at about this time."""
        step, first = int(time // STEP), self.bulletin.last - PAST_STEPS + 1
        return self._tables(vehicle_class, first if first < step < first + JAM_STEPS else (step - 1) // 12 * 12)

    def jams(self) -> Jams:
        timetable = self.table(None, self.as_of).timetable
        seconds = timetable.seconds[:, :JAM_STEPS]
        roads = np.flatnonzero(self._is_learnt & (seconds > JAM_RATIO * self._usual[:, None]).any(axis=1))
        return Jams(self.as_of, timetable.start, [self.layout.pairs[road] for road in roads], seconds[roads])

    def _table(self, vehicle_class: str | None, first: int) -> Table:
        """A class with no recent data of its own on a road is held up as much as all classes together are."""
        steps = np.arange(first, first + TABLE_STEPS)
        (speeds, basis), rows = self._speeds(steps), self._rows[None]
        seconds, free = self._seconds(speeds, rows), self._seconds(self.fit.free[:, None], rows)[:, 0]
        unseen = np.where(self._is_learnt, USUAL, ASSUMED)[:, None]
        bases = np.where(np.isnan(seconds), unseen, np.vstack([basis, 0 * steps])[rows]).astype(np.int8)
        seconds, free = np.where(np.isnan(seconds), self._usual[:, None], seconds), _or(free, self._usual)
        if vehicle_class is not None:
            rows = self._rows.get(vehicle_class, np.full(len(rows), -1))
            its_free = self._seconds(self.fit.free[:, None], rows)[:, 0]
            its_free = _or(its_free, free * self.fit.classes[vehicle_class])
            own = np.where(np.vstack([basis, 0 * steps])[rows] <= bases, self._seconds(speeds, rows), np.nan)
            seconds, free = _or(own, np.maximum(seconds + (its_free - free)[:, None], seconds / 2)), its_free
        timed = self._is_learnt & (self._rows[None] >= 0)
        seconds[timed] = _by_entry(seconds[timed])
        return Table(Timetable((first + 0.5) * STEP, seconds), first, bases, free)

    def _speeds(self, steps: Array) -> tuple[Floats, Array]:
        """By series and step, with the basis of each."""
        bulletin, count = self.bulletin, len(self.bulletin.series)
        columns, past = steps - (bulletin.last - PAST_STEPS + 1), steps <= bulletin.last
        known = gather(bulletin.speeds.T, columns).T
        if columns[0] < 0:
            series = pl.DataFrame(bulletin.series, dict.fromkeys(SERIES, pl.String), orient="row")
            known[:, past] = self._history(series, int(steps[0]), int(steps[past][-1])).speeds
        if past.any():
            known[:, past] = filled(known[:, past], HELD_STEPS)
        is_live = np.isfinite(bulletin.speeds[:, :PAST_STEPS]).any(axis=1)
        basis = np.where(np.isnan(known), USUAL, np.where(past, MEASURED, np.where(is_live[:, None], FORECAST, USUAL)))
        usual = gather(self.fit.model.usual(steps), np.arange(count))
        return _or(_or(known, usual), bulletin.speeds[:, -1:]), basis

    def _seconds(self, speeds: Floats, rows: Array) -> Array:
        seconds: Array = 3.6 * self._spans[:, None] / gather(speeds, rows)
        return seconds


def levels_of(seconds: Array, free: Array) -> Array:
    """Numbers among LEVELS. Each road is compared with itself, so a steep or winding one is not always congested.

    >>> levels_of(np.array([90, 170, 250, 400, 600]), np.array([100])).tolist()
    [0, 1, 2, 3, 4]
    """
    levels: Array = ((free / seconds)[..., None] < LEVEL_SPEEDS).sum(axis=-1)
    return levels


def _by_entry(seconds: Array) -> Array:
    """Reads time those who leave a segment in a step. One who enters it then is among those who leave it later."""
    left = STEP * np.arange(seconds.shape[1])
    entered = np.maximum.accumulate(left - seconds, axis=1)
    apart = 1e7 * np.arange(len(seconds))[:, None]  # so that one call interpolates every row
    asked = np.minimum(left, entered[:, -1:]) + apart
    return np.interp(asked, (entered + apart).ravel(), seconds.ravel()) if len(seconds) else seconds


def _or(values: Array, others: Array) -> Array:
    return np.where(np.isnan(values), others, values)
