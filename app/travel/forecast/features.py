"""What the default forecaster knows about a series at a moment, which is called the origin."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from app.travel.forecast.neighbours import Neighbours
from app.travel.forecast.profile import QUANTITIES, Profile, counted
from app.travel.grid import Floats, Grid, Ints, filled

HORIZON = 24  # steps that are forecast; later ones take their usual speed
RECENT_STEPS = 36  # that a forecast looks back
STALE_STEPS = 6  # after which a gap is taken to be as usual
OLDEST = 1 - RECENT_STEPS + STALE_STEPS

Spans = list[tuple[int, int]]  # steps from the origin, both ends included
LAGS: Spans = [(0, 0), (-1, -1), (-2, -2), (-3, -3), (-5, -4), (-8, -6), (-12, -9)]
BLOCKS: Spans = [(0, 0), (-2, -1), (-5, -3), (-11, -6), (-23, -12), (OLDEST, -24)]
AHEAD: Spans = [(-3, -3), (0, 0), (3, 3), (6, 6), (9, 9), (12, 12), (18, 18), (24, 24)]


class Features:
    """Worked out once for every series and segment at some origins; `rows` then picks among them."""

    COUNT = 208

    def __init__(self, grid: Grid, origins: Ints, profile: Profile, neighbours: Neighbours) -> None:
        grid = grid.between(int(origins.min()) - RECENT_STEPS + 1, int(origins.max()))
        self._neighbours, self._at = neighbours, origins - grid.first
        past, steps = len(grid.steps), np.arange(grid.first, grid.last + HORIZON + 1)
        usual, low, high, usual_volumes = (profile.at(steps, quantity) for quantity in QUANTITIES)
        self._usual = usual
        excess = profile.delays(grid.speeds) - usual[:past]
        seen = np.isfinite(excess)
        volumes = np.ascontiguousarray(counted(grid.speeds, grid.volumes).T)
        self._series = self._of_series(excess, volumes, usual, [high - usual, usual - low], usual_volumes)

        weights = np.where(seen, volumes, 0)
        usual_counts = np.expm1(usual_volumes) + np.float32(0.01)
        totals = neighbours.summed(usual_counts)
        with np.errstate(invalid="ignore"):
            excess = neighbours.summed(np.nan_to_num(excess) * weights) / neighbours.summed(weights)
        usual, high = (neighbours.summed(values * usual_counts) / totals for values in (usual, high))
        peaks = np.log1p(neighbours.summed(profile.peaks[None]))
        volumes, usual_volumes = np.log1p(neighbours.summed(volumes)) - peaks, np.log1p(totals) - peaks
        self._segments, self._own = self._of_segments(excess, volumes, usual, high, usual_volumes)

    def rows(self, origins: Ints, series: Ints) -> Floats:
        """`origins` are places in the list of origins."""
        segments = self._neighbours.segments[series]
        around = self._segments[origins[:, None], self._neighbours.around[segments]]
        parts = self._series[origins, series], self._own[origins, segments]
        return np.concatenate([*parts, around.reshape(len(around), around.shape[1] * around.shape[2])], 1)

    def usual(self, origins: Ints, series: Ints) -> Floats:
        """The usual delays at the steps that are forecast."""
        return ahead(self._usual, self._at[origins], series)

    def _of_series(
        self, excess: Floats, volumes: Floats, usual: Floats, spreads: list[Floats], usual_volumes: Floats
    ) -> Floats:
        past, known = len(excess), _without_gaps(excess)
        logs = np.log1p(volumes)
        return _stacked(
            *map(_squashed, self._means(known, LAGS + BLOCKS[3:])),
            *self._means(2 * (known + usual[:past]), LAGS[:4]),
            *map(_squashed, self._means(np.clip(known, -0.1, 0.1), [(-5, 0), (-17, -6), (OLDEST, -18)])),
            *self._means(np.isnan(excess).astype(np.float32), BLOCKS[:3]),
            *self._means(logs / 2 - 1, BLOCKS[:2]),
            *self._means(2 * (logs - usual_volumes[:past]), BLOCKS[:5]),
            *map(_squashed, self._means(usual, AHEAD)),
            *(_squashed(column) for spread in spreads for column in self._means(spread, AHEAD[1:])),
            *self._means(usual_volumes / 2 - 1, AHEAD[1::2]),
        )

    def _of_segments(
        self, excess: Floats, volumes: Floats, usual: Floats, high: Floats, usual_volumes: Floats
    ) -> tuple[Floats, Floats]:
        """What a segment shows its neighbours, with a last one of zeros for none, and what more it shows its series."""
        past, known = len(excess), _without_gaps(excess)
        delays, surplus, load = known + usual[:past], 3 * (volumes - usual_volumes[:past]), 2 * np.exp(volumes)
        shown = _stacked(
            *map(_squashed, self._means(delays, [(0, 0), (-1, -1), (-3, -2)])),
            *self._means(2 * delays, LAGS[:1]),
            *map(_squashed, self._means(known, [(0, 0), (-11, -1)])),
            *self._means(surplus, [(0, 0), (-3, -1)]),
            *self._means(load, [(-1, 0)]),
            *map(_squashed, self._means(usual, [(4, 8)]) + self._means(high, [(4, 12)])),
        )
        own = _stacked(
            *map(_squashed, self._means(known, LAGS[1:] + BLOCKS[4:])),
            *self._means(load, LAGS[:5]),
            *self._means(surplus, BLOCKS[3:]),
            *self._means(2 * np.exp(usual_volumes), AHEAD[1:]),
        )
        return np.pad(shown, ((0, 0), (0, 1), (0, 0))), own

    def _means(self, values: Floats, spans: Spans) -> list[Floats]:
        return [
            sum((values[self._at + step] for step in range(start, end)), values[self._at + end]) / (end - start + 1)
            for start, end in spans
        ]


def ahead(values: Floats, origins: Ints, series: Ints) -> Floats:
    """From [steps, series], the HORIZON steps after each origin."""
    return sliding_window_view(values, HORIZON, 0)[origins + 1, series]


def _without_gaps(excess: Floats) -> Floats:
    return np.nan_to_num(np.ascontiguousarray(filled(excess.T, STALE_STEPS).T))


def _squashed(delays: Floats) -> Floats:
    """Free flow varies by hundredths and jams by whole units, and both must show."""
    return np.arcsinh(15 * delays) * np.float32(0.6)


def _stacked(*columns: Floats) -> Floats:
    """Clipped, so that traffic unlike any in the fit cannot throw the network far off."""
    stacked = np.ascontiguousarray(np.moveaxis(np.array(columns, np.float32), 0, -1))
    return stacked.clip(-8, 8, out=stacked)
