"""Keeps the five-minute travel times equal to what the trips say. Only steps whose reads have changed are measured."""

import numpy as np
import polars as pl

from app.network.network import Network
from app.service.runtime import Runtime
from app.travel.grid import STEP, STEPS_A_DAY
from app.travel.measure import LONGEST, LONGEST_TRIP, five_minute_times, passages_of

REACH = LONGEST // STEP  # a read bears on the passages that end in its step and in so many after it
READS_A_PART = 300_000
EXACT_STEPS = 6  # the latest are measured again for any late read
LATE_SHARE = 0.02  # of its own reads: an earlier step that has gained fewer waits for the next fit
MORE_SEGMENTS = 1.05  # a network that has grown so much times more of the old trips too


def stale_steps(runtime: Runtime, network: Network, first: int, last: int, exact_from: int) -> dict[int, int]:
    """Each with the number of reads that bear on it."""
    counts = runtime.travel_steps.reads(first - REACH, last)
    own, bearing = counts[REACH:], np.convolve(counts, np.ones(REACH + 1, np.int64), "valid")
    stale = own > 0
    for row in runtime.travel_steps.measured_from(first, last):
        at = row["step"] - first
        leeway = LATE_SHARE * own[at] * (row["step"] < exact_from)
        stale[at] = abs(bearing[at] - row["reads"]) > leeway or len(network.segments) > MORE_SEGMENTS * row["segments"]
    return {first + at: int(bearing[at]) for at in np.flatnonzero(stale).tolist()} if network.segments else {}


def measure(runtime: Runtime, network: Network, stale: dict[int, int]) -> None:
    """The reads were counted before they are settled here, so one that comes in between leaves its step stale."""
    if not stale:
        return
    runtime.settler.settle()
    steps = np.array(sorted(stale))
    for run in np.split(steps, np.flatnonzero((np.diff(steps) > REACH) | (np.diff(steps // STEPS_A_DAY) > 0)) + 1):
        _measure_run(runtime, network, {step: stale[step] for step in run.tolist()})


def _measure_run(runtime: Runtime, network: Network, stale: dict[int, int]) -> None:
    """Trips are taken from the latest back, so that each is loaded once and few passages wait for their step."""
    store, first, last = runtime.travel_steps, min(stale), max(stale)
    part = store.reads(first, last)[::-1].cumsum() // READS_A_PART
    bounds = [last + 1, *(last - np.flatnonzero(np.diff(part))).tolist(), first]
    parts = store.trips_backwards([step * STEP for step in bounds], first * STEP - LONGEST_TRIP)
    waiting: list[pl.DataFrame] = []
    for trips, end, start in zip(parts, bounds[:-1], bounds[1:], strict=True):
        passages = pl.concat([*waiting, passages_of(trips, network).filter(pl.col("step").is_in(list(stale)))])
        waiting = [passages.filter(pl.col("step") < start)]
        cells = store.numbered(five_minute_times(passages.filter(pl.col("step") >= start), network))
        store.put_times(cells, {step: stale[step] for step in stale if start <= step < end}, len(network.segments))
