"""The default method where there is too little history to learn from."""

import msgspec
import numpy as np

from app.travel.forecast.features import HORIZON, STALE_STEPS, ahead
from app.travel.forecast.profile import Profile
from app.travel.grid import Floats, Grid, Ints

LAG_WEIGHTS = (0.5 ** np.arange(2 * STALE_STEPS)).astype(np.float32)
KEPT = (0.9 ** np.arange(1, HORIZON + 1)).astype(np.float32)


class Fading(msgspec.Struct, frozen=True, tag="fading"):
    """A series' latest departure from its profile dies away."""

    def delays(self, grid: Grid, origins: Ints, profile: Profile) -> Floats:
        usual, at = profile.at(np.arange(grid.first, grid.last + HORIZON + 1)), origins - grid.first
        lags = (profile.delays(grid.speeds) - usual[:-HORIZON])[at - np.arange(len(LAG_WEIGHTS))[:, None]]
        sums, support = (np.tensordot(LAG_WEIGHTS, part, 1) for part in (np.nan_to_num(lags), np.isfinite(lags)))
        excess = sums / (support + np.float32(0.05))
        delays: Floats = ahead(usual, at[:, None], np.arange(len(grid.speeds))) + excess[..., None] * KEPT
        return delays
