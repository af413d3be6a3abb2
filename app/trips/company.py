"""Which trips kept company with a vehicle that is known to have passed certain points at certain times.

A trip of the same vehicle has one lag at every point: the difference of two clocks. The lag of any other vehicle
wanders, and it soon turns off. The odds of those two stories are the trip's weight. Times here are in seconds.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from app.ragged import Array, owners, runs
from app.trips.trip import SECOND

PASSAGE_SCHEMA = pl.Schema(
    {"point_id": pl.String(), "station": pl.Boolean(), "seconds": pl.Float64(), "error": pl.Float64()}
)
READ_ERROR, PLAZA_ERROR = 1.5, 10.0
SLACK = 30.0  # beyond the clocks' difference, in which a read still counts as that of a passage
WRONG_TIME = 0.04  # the share of reads whose time is made up
MISSED = 0.1  # what a passage that only one of the two has does to the odds
RIGHT_CLOCK, RIGHT_CLOCK_ERROR = 0.3, 3.0  # the chance that the clocks agree, and how closely
PACE, WANDER = 0.04, 3.0  # another vehicle's lag changes by this share of the time between points, and these seconds
TURNS_OFF = 2400.0  # after this long, on average
SAME_END, SOON = 150.0, 600.0
# The odds for an end of a trip: where the trace ends too, beyond the trace, or where the vehicle soon passes a gantry.
TOGETHER, BEYOND, CUT_SHORT = 2.0, 0.2, 0.03
SECOND_TRIP = 0.002  # the chance that a vehicle makes two trips at once
_CONTENDERS = 300
_FOUND = pl.Schema(
    {
        **dict.fromkeys(("shared", "missed"), pl.Int64()),
        **dict.fromkeys(("offset_s", "begin", "end", "probability"), pl.Float64()),
    }
)


@dataclass(frozen=True)
class Trace:
    passages: pl.DataFrame  # PASSAGE_SCHEMA
    sure: bool  # it was seen at each, and did not just come near
    watched: Array  # its times, where it would have been seen at any point; else none
    blind_after: float = 0.0  # what happens in a longer gap between those is not known

    def windows(self, clock: float) -> pl.DataFrame:
        """Each passage with the `first` and `last` time of a read that may belong to it."""
        reach = clock + SLACK + 2 * pl.col("error")
        return self.passages.with_columns(first=pl.col("seconds") - reach, last=pl.col("seconds") + reach)


def reads_of(trips: pl.DataFrame) -> pl.DataFrame:
    """The row of the `trip`, and PASSAGE_SCHEMA."""
    rows = trips.lazy().with_row_index("trip")
    parts = [
        rows.select("trip", point_id="entry_id", time="entered", station=True),
        rows.select("trip", point_id="gantries", time="times", station=False).explode("point_id", "time"),
        rows.select("trip", point_id="exit_id", time="exited", station=True),
    ]
    error = pl.when("station").then(PLAZA_ERROR).otherwise(READ_ERROR)
    reads = pl.concat(parts).drop_nulls()
    return reads.select("trip", "point_id", "station", seconds=pl.col("time") / SECOND, error=error).collect()


def company(trace: Trace, trips: pl.DataFrame, clock: float, has_trip: bool) -> pl.DataFrame:
    """The likeliest of the trips first, each with its `probability`, its reads that are `shared` or `missed`, its
    `offset_s`, and the `begin` and `end` of the company. `has_trip` says that the trace is a trip itself.
    """
    reads = _beside(trace, reads_of(trips), clock)
    shared = reads.filter("shared")
    if shared.is_empty():
        return trips.clear().hstack(_FOUND.to_frame())
    first = runs(shared["trip"].to_numpy().astype(np.int64))
    rows, seconds = shared["trip"].to_numpy()[first[:-1]], shared["seconds"].to_numpy()
    weight, offset = _steadiness(shared, first, clock)
    missed, ends = _missed(trace, reads, len(trips))[rows], _ends(trace, trips[rows])
    found = trips[rows].with_columns(
        weight=weight + missed * np.log(MISSED) + ends,
        shared=np.diff(first),
        missed=missed,
        offset_s=offset,
        begin=seconds[first[:-1]],
        end=seconds[first[1:] - 1],
    )
    found = found.sort("weight", "trip_id", descending=[True, False]).head(_CONTENDERS)
    return found.with_columns(probability=_chances(found, has_trip)).drop("weight")


def _beside(trace: Trace, reads: pl.DataFrame, clock: float) -> pl.DataFrame:
    """Each read with its `lag` from the nearest passage of its point. A passage is `shared` with one read of a trip."""
    windows = trace.windows(clock).lazy().rename({"seconds": "passed", "error": "its_error"}).sort("passed")
    point = ["point_id", "station"]
    return (
        reads.lazy()
        .sort("seconds")
        .join_asof(windows, left_on="seconds", right_on="passed", by=point, strategy="nearest", check_sortedness=False)
        .with_columns(
            lag=pl.col("seconds") - pl.col("passed"),
            error=(pl.col("error") ** 2 + pl.col("its_error") ** 2).sqrt(),
            shared=pl.col("seconds").is_between("first", "last").fill_null(False),
        )
        .filter(~pl.col("shared") | pl.struct("trip", "point_id", "passed").is_first_distinct())
        .with_columns(flow=pl.col("shared").sum().over(*point, "passed") / (pl.col("last") - pl.col("first")))
        .sort("trip", "seconds", "point_id")
        .collect()
    )


def _steadiness(shared: pl.DataFrame, first: Array, clock: float) -> tuple[Array, Array]:
    """For each trip: the log-odds, summed over the clocks' possible differences, and the likeliest difference."""
    lag, error, flow, seconds = shared.select("lag", "error", "flow", "seconds").to_numpy().T
    since = np.diff(seconds, prepend=0).clip(0)
    stays, scale = 0.95 * np.exp(-since / TURNS_OFF), np.hypot(error, np.roll(error, 1)) + WANDER + PACE * since
    stranger = stays * np.exp(-np.abs(np.diff(lag, prepend=0)) / scale) / (2 * scale) + 1e-4
    stranger[first[:-1]] = flow[first[:-1]]
    offsets, step = np.linspace(-1.2 * clock, 1.2 * clock, 73, retstep=True, dtype=np.float32)
    error = np.hypot(error, step / 2)[:, None].astype(np.float32)
    own = 0.375 / error * (1 + ((lag[:, None].astype(np.float32) - offsets) / error) ** 2 / 4) ** -2.5  # Student's t
    logs = np.add.reduceat(
        np.log(WRONG_TIME + own * ((1 - WRONG_TIME) / stranger)[:, None].astype(np.float32)), first[:-1]
    )
    bells = np.exp(-((offsets / np.array([[RIGHT_CLOCK_ERROR], [clock / 2]])) ** 2) / 2)
    logs = logs + np.log([RIGHT_CLOCK, 1 - RIGHT_CLOCK] @ (bells / bells.sum(axis=1, keepdims=True)))
    top = logs.max(axis=1)
    likeliest = offsets[logs.argmax(axis=1)]
    agreeing = (np.abs(lag - likeliest[trip := owners(first)]) < 3 * error[:, 0]) / error[:, 0] ** 2 + 1e-9
    offset = np.bincount(trip, agreeing * lag) / np.bincount(trip, agreeing)
    return top + np.log(np.exp(logs - top[:, None]).sum(axis=1)), offset


def _missed(trace: Trace, reads: pl.DataFrame, count: int) -> Array:
    """For each trip: its reads that the vehicle would have shared, or the vehicle's passages that it would have."""
    trip, seconds, shared = (reads[name].to_numpy() for name in ("trip", "seconds", "shared"))
    gaps = np.diff(trace.watched, prepend=-np.inf, append=np.inf)
    missed = np.bincount(
        trip[~shared & (gaps[trace.watched.searchsorted(seconds)] <= trace.blind_after)], minlength=count
    )
    if trace.sure:
        passed, first = np.sort(trace.passages["seconds"].to_numpy()), runs(trip.astype(np.int64))
        when = np.where(shared, reads["passed"].to_numpy(), seconds)
        during = passed.searchsorted(when[first[1:] - 1], "right") - passed.searchsorted(when[first[:-1]])
        rows = trip[first[:-1]]
        missed[rows] = np.maximum(missed[rows], during - np.bincount(trip[shared], minlength=count)[rows])
    return missed


def _ends(trace: Trace, trips: pl.DataFrame) -> Array:
    if not len(trace.watched):
        return np.zeros(len(trips))
    ends = trips.select("started", "last_seen").to_numpy() / SECOND
    beyond = (ends - trace.watched[[0, -1]]) * [-1, 1]
    passed = np.sort(trace.passages.filter(~pl.col("station"))["seconds"].to_numpy())
    nearer, further = (passed.searchsorted(ends + np.array([-seconds, seconds])) for seconds in (SAME_END, SOON))
    odds = np.select([beyond > SAME_END, beyond >= -SAME_END, nearer != further], [BEYOND, TOGETHER, CUT_SHORT], 1)
    logs: Array = np.log(odds).sum(axis=1)
    return logs


def _chances(found: pl.DataFrame, has_trip: bool) -> Array:
    """A trip has to beat those at the same time, or be the vehicle's second one."""
    weight, begin, end = found.select("weight", "begin", "end").to_numpy().T
    odds = np.exp(weight.clip(max=200))
    rivals = (
        (begin[:, None] <= end + SAME_END) & (begin <= end[:, None] + SAME_END) & ~np.eye(len(odds), dtype=bool)
    ) @ odds
    odds *= SECOND_TRIP if has_trip else (1 + SECOND_TRIP * rivals) / (1 + rivals)
    chances: Array = odds / (1 + odds)
    return chances
