"""What traffic did on each segment in the minutes before a given time. It goes by reads alone, without repair."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from app.network.learn import visits_of
from app.prediction.arrays import Array
from app.prediction.delays import Delays
from app.prediction.history import LEAVE
from app.prediction.queries import Labels
from app.prediction.roads import Roads
from app.ragged import spread
from app.travel.measure import is_timed
from app.trips.trip import SECOND

SHORT, LONG = 5 * 60, 30 * 60  # seconds
USUALLY_MISSED = 0.02
_WINDOWS = np.array([[0], [SHORT], [LONG]])


class Traffic:
    delays: Delays | None = None  # of the jams that are forecast, if there are any

    def __init__(
        self, trips: pl.DataFrame | Iterable[pl.DataFrame], roads: Roads, labels: Labels, by_class: Array
    ) -> None:
        """Trips that come in parts are too many to keep apart, and count from the end of their minute."""
        if isinstance(trips, pl.DataFrame):
            keys, values = _passages(trips, roads, labels, by_class)
        else:
            parts = [_by_minute(*_passages(part, roads, labels, by_class)) for part in trips]
            keys, values = map(np.concatenate, zip(*parts, strict=True))
        order = keys.argsort()
        self._keys, self._sums = keys[order], np.zeros((len(keys) + 1, 4), np.int64)
        values[order].cumsum(axis=0, dtype=np.int64, out=self._sums[1:])

    def before(self, ways: Array, times: Array) -> Array:
        """For each way: its ordinary pace and its delay over both windows, and the share of vehicles that it missed."""
        keys = ways.astype(np.int64) << 32 | times.astype(np.int64)
        order = keys.argsort()  # a search is several times faster in order
        now, short, long = self._sums.take(self._keys.searchsorted(keys[order] - _WINDOWS), axis=0)
        short, long = now - short, now - long
        found = np.empty((len(keys), 5), np.float32)
        missed = (short[:, 3:] + long[:, 3:] / 4 + 5 * USUALLY_MISSED) / (
            short[:, ::3].sum(1) + long[:, ::3].sum(1) / 4 + 5
        )[:, None]
        paces = [window[:, 1:3] / (1e4 * (window[:, :1] + 4)) for window in (short, long)]
        found[order] = np.concatenate([*paces, missed], axis=1)
        return found


def _passages(trips: pl.DataFrame, roads: Roads, labels: Labels, by_class: Array) -> tuple[Array, Array]:
    """Each vehicle is measured against the usual pace of its class, so that a few lorries look like no jam."""
    visits = visits_of(trips, roads.network)
    trip, node, time = (column.to_numpy() for column in visits)
    same = trip[1:] == trip[:-1]
    a, b, arrived, seconds = node[:-1][same], node[1:][same], time[1:][same] // SECOND, np.diff(time)[same] / SECOND
    way = roads.way(a, np.where(roads.is_gantry[b], b, LEAVE))
    direct = (way >= 0) & is_timed(seconds, roads.seconds[way])
    pace = np.log((seconds[direct] + 1) / (roads.seconds[way[direct]] + 1))
    pace -= by_class[labels.number(trips)[0][trip[1:][same][direct]], way[direct]]

    gaps = np.flatnonzero(way < 0)
    maybe, gap = spread(roads.first_way[a[gaps]], roads.degree[a[gaps]])
    skipped = roads.way(roads.target[maybe], b[gaps[gap]]) >= 0

    keys = np.concatenate([way[direct] << 32 | arrived[direct], maybe[skipped] << 32 | arrived[gaps[gap[skipped]]]])
    values = np.zeros((len(keys), 4), np.int32)  # whole numbers, so that a sum does not depend on other reads
    values[: len(pace), :3] = np.array([np.ones_like(pace), 1e4 * pace.clip(-0.15, 0.15), 1e4 * pace.clip(0, 1.0)]).T
    values[len(pace) :, 3] = 1
    return keys, values


def _by_minute(keys: Array, values: Array) -> tuple[Array, Array]:
    minutes = pl.DataFrame(values, orient="row").group_by(key=pl.Series(keys + -(keys & 0xFFFFFFFF) % 60)).sum()
    return minutes["key"].to_numpy(), minutes.drop("key").to_numpy()
