"""Event time. "Now" is the latest time that a substantial share of traffic has reached."""

import numpy as np
from numpy.typing import NDArray

WINDOW_MINUTES = 15
SHARE_OF_READS = 0.05  # of a usual window; strays dated next week stay below it
SHARE_IN_A_LULL = 0.02  # of a usual window, where traffic has gone on without a break
SHARE_OF_POINTS = 0.25  # of a usual window; one gantry whose clock is wrong stays below it


def event_now(
    minutes: NDArray[np.int64], reads: NDArray[np.int64], points: NDArray[np.int64], latest: NDArray[np.int64]
) -> int | None:
    """Take traffic by ascending minute: its number of reads, a bit for each point (modulo 64) and its latest time.

    Now is in the last minute from which a substantial number of reads and of points follow within the window. From
    there it follows thinner traffic, as in a quiet night, for as long as that is unbroken and widely spread.
    """
    if not len(minutes):
        return None
    ends = np.searchsorted(minutes, minutes + WINDOW_MINUTES)
    starts = np.arange(len(minutes))
    total = np.concatenate([[0], reads.cumsum()])
    volume = total[ends] - total[starts]
    seen = np.bitwise_or.reduceat(np.append(points, 0), np.column_stack([starts, ends]).ravel())[::2]
    spread = np.bitwise_count(seen.view(np.uint64))

    usual_volume, usual_spread = (np.quantile(x, 0.6, weights=reads, method="inverted_cdf") for x in (volume, spread))
    wide = spread >= max(SHARE_OF_POINTS * usual_spread, 1 + (usual_spread > 4))
    substantial = np.flatnonzero(wide & (volume >= max(SHARE_OF_READS * usual_volume, min(usual_volume, 3))))
    at = int(substantial[-1]) if len(substantial) else int(volume.argmax())
    while at + 1 < ends[at] and wide[at + 1] and volume[at + 1] >= SHARE_IN_A_LULL * usual_volume:
        at += 1
    return int(latest[at])
