"""When a GPS or camera track passed gantries and stations."""

import numpy as np
import polars as pl
from scipy.spatial import cKDTree

from app.ragged import Array
from app.tracks.datum import METRES_A_DEGREE
from app.tracks.linking.bundle import Bundle
from app.trips.company import PASSAGE_SCHEMA, Trace

REACH_M = 350.0  # for bias and noise, and for a position in the registry that is only near the road
STATION_REACH_M = 1000.0  # a plaza lies off the road
BEND = 0.2  # how far the road may lie from the line between two points, as a share of the way to the nearer one
PACE = 0.03  # how far a time between two points may be off, as a share of the time to the nearer one
NOISE_M, SLOWEST = 50.0, 2.0  # m/s
RAMP_SECONDS = 40.0
VAGUE_SECONDS = 120.0  # a passage whose time is less certain says nothing
BLIND_SECONDS, LONGEST_GAP_SECONDS = 300.0, 3600.0  # in a gap this long a passage may be missed; none is guessed
_METRES = np.degrees(METRES_A_DEGREE)  # the Earth's radius


class Checkpoints:
    def __init__(self, points: pl.DataFrame) -> None:
        """`point_id`, `lon`, `lat`, and whether it is a `station`."""
        self._points, self._station = points.select("point_id", "station"), points["station"].to_numpy()
        self._places = _in_space(points["lon"].to_numpy(), points["lat"].to_numpy())
        self._tree = cKDTree(self._places)

    def trace_of(self, track: Bundle) -> Trace:
        """For one track: its nearest approach to a point, each time that it comes by."""
        places, seconds = _in_space(track.lon, track.lat), track.seconds
        onward, lasts = np.diff(places, axis=0, append=places[-1:]), np.diff(seconds, append=seconds[-1])
        silent = lasts > LONGEST_GAP_SECONDS
        onward[silent], lasts[silent] = 0, 0
        lengths = np.linalg.norm(onward, axis=1)
        near = self._tree.query_ball_point(places + onward / 2, lengths * (1 + BEND) / 2 + STATION_REACH_M)
        step, point = np.arange(len(near)).repeat(list(map(len, near))), np.concatenate(near).astype(np.int64)
        away, length, station = self._places[point] - places[step], lengths[step], self._station[point]
        share = ((away * onward[step]).sum(axis=1) / np.maximum(length, 1) ** 2).clip(0, 1)
        miss, between = np.linalg.norm(away - share[:, None] * onward[step], axis=1), share * (1 - share) * 2
        speed = np.maximum(lengths / np.maximum(lasts, 1e-3), SLOWEST)
        speed[-1] = speed[-2:][0]
        error = np.hypot((NOISE_M + miss / 2) / speed[step], 1 + PACE * between * lasts[step])
        found = self._points[point].with_columns(
            seconds=seconds[step] + share * lasts[step],
            error=error + RAMP_SECONDS * station,
            miss=miss,
            step=step,
            point=point,
        )
        found = found.filter(
            (miss <= np.where(station, STATION_REACH_M, REACH_M) + BEND * between * length) & (error < VAGUE_SECONDS)
        )
        visit = ((pl.col("step").diff() > 2) | (pl.col("point").diff() != 0)).fill_null(True)
        found = found.sort("point", "step").with_columns(visit=visit.cum_sum()).sort("miss", "step")
        return Trace(found.unique("visit", keep="first").select(*PASSAGE_SCHEMA), False, seconds, BLIND_SECONDS)


def _in_space(lon: Array, lat: Array) -> Array:
    lon, lat = np.radians(lon), np.radians(lat)
    places: Array = _METRES * np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
    return places
