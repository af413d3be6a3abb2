"""How long a segment is: as declared, or else by its gantries' kilometre posts or coordinates."""

import re
from math import cos, hypot, radians
from typing import Literal

from app.feed.registry import Registry
from app.network.learn import physical_segments

LengthBasis = Literal["declared", "estimated", "assumed"]

USUAL_SPEEDS = 40, 140  # km/h; a length that gives another for the usual time is wrong
WINDING = 1.15  # a road's length over the straight line
METRES_PER_DEGREE = 111_200
LEAST_METRES = 100
_POST = re.compile(r"(\d\d[A-Z])(\d{4})([NSEW])")  # Taiwan's ids: the road, hundreds of metres along it, the direction


class Lengths:
    def __init__(self, registry: Registry) -> None:
        self._declared = {(a, b): metres for a, b, metres in registry.segments.iter_rows()}
        self._declared |= physical_segments(registry)
        located = registry.points.select("point_id", "lat", "lon").drop_nulls()
        self._places = {code: (lat, lon) for code, lat, lon in located.iter_rows()}

    def of(self, a: str, b: str) -> tuple[float, LengthBasis] | None:
        if metres := self._declared.get((a, b)):
            return metres, "declared"
        one, other = _POST.fullmatch(a), _POST.fullmatch(b)
        if one and other and one.group(1, 3) == other.group(1, 3):
            return 100.0 * abs(int(one[2]) - int(other[2])), "estimated"
        if a in self._places and b in self._places:
            (lat, lon), (to_lat, to_lon) = self._places[a], self._places[b]
            straight = METRES_PER_DEGREE * hypot(to_lat - lat, (to_lon - lon) * cos(radians(lat)))
            return max(WINDING * straight, LEAST_METRES), "estimated"
        return None


def is_believable(metres: float, usual_seconds: float) -> bool:
    return USUAL_SPEEDS[0] <= 3.6 * metres / max(usual_seconds, 1) <= USUAL_SPEEDS[1]
