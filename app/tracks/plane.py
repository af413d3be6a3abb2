"""Degrees to metres and back."""

from dataclasses import dataclass
from functools import cached_property

import pyproj

from app.tracks.datum import Floats

Bounds = tuple[float, float, float, float]  # west, south, east, north


@dataclass(frozen=True)
class Plane:
    """Metres east and north of a centre. It is stereographic: lengths 700 km out are 0.3% too long, and angles true."""

    lon: float
    lat: float

    @classmethod
    def around(cls, bounds: Bounds) -> "Plane":
        west, south, east, north = bounds
        return cls(float(west + east) / 2, float(south + north) / 2)

    @cached_property
    def _projection(self) -> pyproj.Proj:
        return pyproj.Proj(proj="sterea", lon_0=self.lon, lat_0=self.lat, ellps="WGS84")

    def metres(self, lon: Floats, lat: Floats) -> tuple[Floats, Floats]:
        return self._projection(lon, lat)

    def degrees(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        return self._projection(x, y, inverse=True)
