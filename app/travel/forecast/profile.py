"""What each series usually does at a time of day, on each day of the week.

Speeds are held as delays: the logarithm of a travel time over the series' own median. So a segment's length, which
may be a guess, has no bearing on anything that is learnt.
"""

from collections.abc import Callable
from datetime import date, timedelta
from typing import Self
from zoneinfo import ZoneInfo

import msgspec
import numpy as np
from scipy.sparse import csr_array

from app.travel.grid import STEP_MINUTES, STEPS_A_DAY, Floats, Grid, Ints, times_of

QUANTITIES = MEDIAN, LOW, HIGH, VOLUME = range(4)  # three quantiles of the delay, and the mean of log(1 + vehicles)
QUANTILES = (0.5, 0.15, 0.85)
SLOT_STEPS = 3
SLOTS = STEPS_A_DAY // SLOT_STEPS
WEDNESDAY, SATURDAY, SUNDAY = 2, 5, 6
SAME_DAY, SAME_KIND, OTHER_KIND = 1.2, 1.0, 0.02  # what another day counts for
HALF_LIFE_DAYS = 12
_SERIES_AT_ONCE = 256
_EPOCH = date(1970, 1, 1)


class Week(msgspec.Struct, frozen=True):
    """The local clock. A holiday passes for a Sunday, and a weekend day that is worked for a Wednesday."""

    timezone: str
    passes_for: dict[int, int]  # by day since 1970

    @classmethod
    def of(cls, zone: ZoneInfo, is_rest_day: Callable[[date], bool], grid: Grid) -> Self:
        """The calendar is noted for the grid's days and the year after them."""
        days = (_EPOCH + timedelta(day) for day in range(grid.first // STEPS_A_DAY - 1, grid.last // STEPS_A_DAY + 367))
        odd = [day for day in days if is_rest_day(day) != (day.weekday() >= SATURDAY)]
        return cls(zone.key, {(day - _EPOCH).days: SUNDAY if is_rest_day(day) else WEDNESDAY for day in odd})

    def local(self, steps: Ints) -> Ints:
        """The steps as the local clock counts them."""
        times = times_of(steps).dt.convert_time_zone(self.timezone).dt.replace_time_zone(None)
        return (times.dt.epoch("s") // (60 * STEP_MINUTES)).to_numpy()

    def weekdays(self, days: Ints) -> Ints:
        return np.array([self.passes_for.get(day, (day + _EPOCH.weekday()) % 7) for day in days.tolist()], np.int64)


class Profile(msgspec.Struct, frozen=True):
    week: Week
    speeds: np.ndarray  # each series' median; NaN if it has none
    peaks: np.ndarray  # each series' vehicles in five minutes at its usual busiest
    table: np.ndarray  # [weekday or day, slot, quantity, series]
    first_day: int | None = None  # of the table, if it has a row for each day and not for each weekday

    def at(self, steps: Ints, quantity: int = MEDIAN) -> Floats:
        """[steps, series], on a straight line between the middles of the slots."""
        slots, part = np.divmod(self.week.local(steps) - SLOT_STEPS // 2, SLOT_STEPS)
        share = (part / SLOT_STEPS).astype(np.float32)[:, None]
        needed, places = np.unique(np.stack([slots, slots + 1]), return_inverse=True)
        days = needed // SLOTS
        rows = self.week.weekdays(days) if self.first_day is None else days - self.first_day
        values = self.table[rows.clip(0, len(self.table) - 1), needed % SLOTS, quantity].astype(np.float32)
        usual: Floats = values[places[0]] * (1 - share) + values[places[1]] * share
        return usual

    def delays(self, speeds: Floats) -> Floats:
        """[steps, series] from [series, steps]."""
        delays: Floats = np.log(self.speeds / np.ascontiguousarray(speeds.T))
        return delays


def counted(speeds: Floats, volumes: Floats) -> Floats:
    """A speed stands for at least one vehicle, and a gap for none unless it says otherwise."""
    return np.fmax(volumes, np.isfinite(speeds))


def profiles(grid: Grid, week: Week) -> tuple[Profile, Profile]:
    """The profile by weekday, and one in which each of the grid's days is described by the others.

    Methods learn from the second: a profile that had seen the day would seem to foretell its accidents.
    """
    slots = week.local(grid.steps) // SLOT_STEPS
    first_day = int(slots.min()) // SLOTS if len(slots) else 0
    slots = slots - first_day * SLOTS
    count = int(slots.max(initial=0)) // SLOTS + 1
    days = np.arange(count)
    weekdays = week.weekdays(first_day + days)
    described = np.concatenate([np.arange(7), weekdays])[:, None]
    weights = np.select(
        [described == weekdays, (described >= SATURDAY) == (weekdays >= SATURDAY)], [SAME_DAY, SAME_KIND], OTHER_KIND
    )
    weights *= 0.5 ** (abs(np.concatenate([np.full(7, count), days])[:, None] - days) / HALF_LIFE_DAYS)
    weights[7 + days, days] = 0

    seen = (row[np.isfinite(row)] for row in grid.speeds)
    speeds = np.array([np.median(row) if len(row) else np.nan for row in seen], np.float32)
    table = np.zeros((len(weights), SLOTS, len(QUANTITIES), len(speeds)), np.float16)
    for start in range(0, len(speeds), _SERIES_AT_ONCE):
        some = slice(start, start + _SERIES_AT_ONCE)
        delays = np.log(speeds[some] / grid.speeds[some].T)
        volumes = counted(grid.speeds[some], grid.volumes[some]).T
        delays, volumes = (_slot_means(values, slots, count) for values in (delays, np.log1p(volumes)))
        table[..., some] = _described(delays, volumes, weights.astype(np.float32))
    peaks = np.expm1(table[:7, :, VOLUME].astype(np.float32).max((0, 1)))
    return Profile(week, speeds, peaks, table[:7].copy()), Profile(week, speeds, peaks, table[7:], first_day)


def _slot_means(values: Floats, slots: Ints, days: int) -> Floats:
    """[day, slot, series] from [steps, series]."""
    adding = csr_array((np.ones(len(slots), np.float32), (slots, np.arange(len(slots)))), (days * SLOTS, len(slots)))
    with np.errstate(invalid="ignore"):
        means: Floats = (adding @ np.nan_to_num(values)) / (adding @ np.isfinite(values).astype(np.float32))
    return means.reshape(days, SLOTS, -1)


def _described(delays: Floats, volumes: Floats, weights: Floats) -> Floats:
    """[row of weights, slot, quantity, series]: weighted quantiles and means over the days."""
    order = np.argsort(delays, 0)
    ranked = np.take_along_axis(delays, order, 0)
    seen, ranked = np.isfinite(ranked), np.nan_to_num(ranked)
    table = np.empty((len(weights), SLOTS, len(QUANTITIES), delays.shape[2]), np.float32)
    sums, counts = (np.tensordot(weights, part, 1) for part in (np.nan_to_num(volumes), np.isfinite(volumes)))
    table[:, :, VOLUME] = sums / (counts + 1e-9)
    for row, of_days in zip(table, weights, strict=True):
        upto = of_days[order] * seen
        for day in range(1, len(upto)):
            upto[day] += upto[day - 1]
        support = np.minimum(upto[-1], 1)
        for quantity, share in enumerate(QUANTILES):
            values = np.take_along_axis(ranked, (upto < share * upto[-1]).sum(0, np.int16)[None], 0)[0]
            row[:, quantity] = _smoothed(values * support) / (_smoothed(support) + 1e-9)
    return table


def _smoothed(values: Floats) -> Floats:
    smoothed: Floats = 0.7 * values + 0.15 * (np.roll(values, 1, 0) + np.roll(values, -1, 0))
    return smoothed
