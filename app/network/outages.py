"""When gantries were down: silent while their usual traffic went on, and was seen to pass them by."""

import numpy as np
import polars as pl

from app.feed.read import GANTRY
from app.network.network import Network

SLOT = 15 * 60_000_000
SLOTS_A_DAY = 96
MIN_MISSED = 20  # reads expected in a silence; fewer can be chance
MIN_PASSED_BY = 0.3  # of the reads expected; fewer is a closed or unused road

Silences = dict[int, list[tuple[int, int, float]]]  # by gantry: start, end and the reads that were expected


def find_silences(visits: pl.DataFrame, kinds: list[int]) -> Silences:
    """Compare each gantry with its own share of all traffic at that time of day."""
    from scipy.ndimage import find_objects, label  # slow to import, and only a rebuild needs it

    node = visits["node"].to_numpy()
    slot = visits["time"].to_numpy() // SLOT
    slots, column = _ranks(slot)
    counts = np.bincount(node * len(slots) + column, minlength=len(kinds) * len(slots)).reshape(len(kinds), -1)
    total, time_of_day = counts.sum(axis=0), slots % SLOTS_A_DAY
    daily_total = np.bincount(time_of_day, total, SLOTS_A_DAY)
    silences: Silences = {}
    for gantry in np.flatnonzero((np.array(kinds) == GANTRY) & (counts.sum(axis=1) >= MIN_MISSED)).tolist():
        daily = np.bincount(time_of_day, counts[gantry], SLOTS_A_DAY)
        expected = daily[time_of_day] / daily_total[time_of_day] * total
        runs, _ = label(counts[gantry] <= 0.02 * expected)
        missed = np.bincount(runs, expected)[1:]
        if len(missed) and missed.max() >= MIN_MISSED:
            silences[gantry] = [
                (int(slots[run.start] - 1) * SLOT, int(slots[run.stop - 1] + 2) * SLOT, float(lost))
                for (run,), lost in zip(find_objects(runs), missed, strict=True)
                if lost >= MIN_MISSED
            ]
    return silences


def confirm_outages(silences: Silences, steps: pl.DataFrame, network: Network) -> dict[int, list[tuple[int, int]]]:
    """Keep the silences in which trips skipped the gantry, vanished before it or appeared after it unusually often."""
    known = pl.DataFrame([(s.source, s.target) for s in network.segments], steps.select("a", "b").schema, orient="row")
    odd = steps.join(known, on=["a", "b"], how="anti")
    times = steps["time"].sort()
    outages: dict[int, list[tuple[int, int]]] = {}
    for gantry, periods in silences.items():
        before = [segment.source for segment in network.segments if segment.target == gantry]
        near = odd.filter(pl.col("a").is_in(before) | pl.col("b").is_in(list(network.onward[gantry])))["time"]
        inside = [int(near.is_between(start, end).sum()) for start, end, _ in periods]
        traffic = [times.search_sorted(end) - times.search_sorted(start) for start, end, _ in periods]
        usual_rate = max(len(near) - sum(inside), 0) / max(len(times) - sum(traffic), 1)
        for (start, end, missed), seen, volume in zip(periods, inside, traffic, strict=True):
            if seen - usual_rate * volume >= MIN_PASSED_BY * missed:
                outages.setdefault(gantry, []).append((start, end))
    return outages


def _ranks(slot: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slots that have any traffic, and each read's index among them, without sorting the reads."""
    first = slot.min()
    used = np.bincount(slot - first) > 0
    return np.flatnonzero(used) + first, (used.cumsum() - 1)[slot - first]
