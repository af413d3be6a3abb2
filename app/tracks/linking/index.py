"""Finds the tracks that were near a track at the same times, without trying all pairs."""

import numpy as np

from app.ragged import Array, owners, ranges, spread
from app.tracks.datum import METRES_A_DEGREE
from app.tracks.linking.bundle import Bundle

CELL_DEGREES = 0.02
SILENCE_SECONDS = 1800  # where a vehicle was during a longer gap is not guessed
_POINTS_AT_ONCE = 200_000
_AROUND = np.array(np.meshgrid(*[(0, 1)] * 3)).reshape(3, -1).T


class Index:
    """Each track is filed under the boxes of space and time that it passes through."""

    def __init__(self, tracks: Bundle, clock_s: float) -> None:
        self._tracks, self._slot = tracks, max(2 * clock_s, 120.0)
        parts = np.array_split(np.arange(len(tracks)), min(len(tracks), 1 + len(tracks.seconds) // _POINTS_AT_ONCE))
        keys, owners = map(np.concatenate, zip(*map(self._filed, parts), strict=True))
        order = np.argsort(keys, kind="stable")
        self._keys, self._owners = keys[order], owners[order]

    def near(self, track: Bundle, most: int) -> Array:
        """For one track: up to `most` others, those that were nearest first."""
        places = self._places(track)[1]
        keys = np.unique(_keys((((places - 0.5) // 1)[:, None] + _AROUND).reshape(-1, 3)))
        low, high = self._keys.searchsorted(keys), self._keys.searchsorted(keys, "right")
        found, boxes = np.unique(self._owners[ranges(low, high - low)], return_counts=True)
        found = found[np.argsort(-boxes, kind="stable")[: 20 * most]]
        return found[np.argsort(-self._closeness(track, found), kind="stable")[:most]]

    def _filed(self, which: Array) -> tuple[Array, Array]:
        track, places = self._places(self._tracks.take(which))
        keys = _keys(places // 1)
        new = (np.diff(keys, prepend=-1) != 0) | (np.diff(track, prepend=-1) != 0)
        return keys[new], which[track[new]]

    def _closeness(self, track: Bundle, found: Array) -> Array:
        """How near they come to the track at equal times, at the clock offset that suits each best."""
        if not len(found):
            return np.empty(0)
        others = self._tracks.take(found)
        owner, closeness = owners(others.first), np.zeros(len(found))
        during = np.flatnonzero(
            (others.seconds > track.begins - self._slot) & (others.seconds < track.ends + self._slot)
        )
        during = during[:: 1 + len(during) // (40 * len(found))]
        points, scale = np.bincount(owner[during], minlength=len(found)), np.cos(np.radians(track.lat[0]))
        for offset in np.linspace(-0.5, 0.5, 9) * self._slot:
            east = (np.interp(others.seconds[during] + offset, track.seconds, track.lon) - others.lon[during]) * scale
            north = np.interp(others.seconds[during] + offset, track.seconds, track.lat) - others.lat[during]
            near = 1 / (1 + (east**2 + north**2) * (METRES_A_DEGREE / 300) ** 2)
            closeness = np.maximum(closeness, np.bincount(owner[during], near, len(found)) / (points + 2))
        return closeness

    def _places(self, tracks: Bundle) -> tuple[Array, Array]:
        """Time, longitude and latitude in boxes, with the gaps between points filled."""
        places = np.column_stack([tracks.seconds / self._slot, tracks.lon / CELL_DEGREES, tracks.lat / CELL_DEGREES])
        onward = np.diff(places, axis=0, append=places[-1:])
        onward[tracks.first[1:] - 1] = 0
        onward[onward[:, 0] * self._slot > SILENCE_SECONDS] = 0
        parts = np.ceil(np.abs(onward).max(axis=1)).clip(1, 64).astype(np.int64)
        part, point = spread(np.zeros_like(parts), parts)
        return owners(tracks.first)[point], places[point] + onward[point] * (part / parts[point])[:, None]


def _keys(boxes: Array) -> Array:
    keys: Array = boxes.astype(np.int64) @ [2**30, 2**15, 1]
    return keys
