"""GCJ-02, the shifted coordinates of maps and devices in mainland China."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

Datum = Literal["wgs84", "gcj02"]
Floats = NDArray[np.float64]

METRES_A_DEGREE = 111_195.0  # of latitude, on a sphere
_AXIS_M, _ECCENTRICITY_SQUARED = 6_378_245.0, 0.006693421622965943  # Krasovsky's ellipsoid
_ROUNDS = 3  # each leaves less than a hundredth of the error


def to_wgs84(lon: Floats, lat: Floats, datum: Datum) -> tuple[Floats, Floats]:
    """The shift has no inverse in closed form, but changes so slowly that guessing again finds it."""
    true_lon, true_lat = lon, lat
    if datum == "gcj02":
        in_china = (lon > 72.004) & (lon < 137.8347) & (lat > 0.8293) & (lat < 55.8271)
        for _ in range(_ROUNDS):
            east, north = gcj02_shift(true_lon, true_lat)
            true_lon, true_lat = np.where(in_china, lon - east, lon), np.where(in_china, lat - north, lat)
    return true_lon, true_lat


def gcj02_shift(lon: Floats, lat: Floats) -> tuple[Floats, Floats]:
    """The degrees that GCJ-02 adds to a place in China."""
    x, y = lon - 105, lat - 35

    def waves(along: Floats, *sizes_and_lengths: tuple[float, float]) -> Floats:
        return np.asarray(sum(2 / 3 * size * np.sin(np.pi * along / length) for size, length in sizes_and_lengths))

    ripple, root = waves(x, (20, 1 / 6), (20, 1 / 2)), np.sqrt(np.abs(x))
    east_m = 300 + x + 2 * y + 0.1 * (x * x + x * y + root) + ripple + waves(x, (20, 1), (40, 3), (150, 12), (300, 30))
    north_m = -100 + 2 * x + 3 * y + 0.2 * (y * y + root) + 0.1 * x * y + ripple
    north_m += waves(y, (20, 1), (40, 3), (160, 12), (320, 30))
    flattened = 1 - _ECCENTRICITY_SQUARED * np.sin(np.radians(lat)) ** 2
    parallel_m = _AXIS_M / np.sqrt(flattened) * np.cos(np.radians(lat))
    meridian_m = _AXIS_M * (1 - _ECCENTRICITY_SQUARED) / flattened**1.5
    return np.degrees(east_m / parallel_m), np.degrees(north_m / meridian_m)
