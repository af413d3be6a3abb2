"""Tells tracks that are off the map, and why."""

import math
from collections.abc import Callable

import numpy as np
import polars as pl

from app.errors import BadInput
from app.ragged import Array
from app.tracks.datum import METRES_A_DEGREE
from app.tracks.plane import Bounds

SWAPPED = "latitude and longitude seem to be swapped"
OFF_THE_MAP = "it is off the map"


def off_map(points: pl.DataFrame, bounds: Bounds, what: str = "the map", margin_m: float = 1000) -> dict[str, str]:
    """By `track_id`, why a track has no point within the bounds. If that is so of every track, it is an error."""
    west, south, east, north = bounds
    tall = margin_m / METRES_A_DEGREE
    wide = tall / max(math.cos(math.radians(max(abs(south), abs(north)))), 0.01)

    def within(x: str, y: str) -> pl.Expr:
        return pl.col(x).is_between(west - wide, east + wide) & pl.col(y).is_between(south - tall, north + tall)

    if points.select(within("lon", "lat").all()).item():
        return {}
    tracks = points.group_by("track_id", maintain_order=True).agg(
        on=within("lon", "lat").any(), swapped=within("lat", "lon").any()
    )
    if tracks.height and not tracks["on"].any():
        lon, lat = points.select(pl.col("lon", "lat").median()).row(0)
        where = (
            f"the tracks lie around longitude {lon:.3f}, latitude {lat:.3f}, "
            f"and {what} around longitude {(west + east) / 2:.3f}, latitude {(south + north) / 2:.3f}"
        )
        raise BadInput(f"{SWAPPED if tracks['swapped'].any() else 'the tracks are off the map'}: {where}")
    return {track: SWAPPED if swapped else OFF_THE_MAP for track, _, swapped in tracks.filter(~pl.col("on")).rows()}


def check_degrees(places: Array, origin: Callable[[int], str]) -> None:
    """Takes rows of longitude and latitude."""
    if len(beyond := np.flatnonzero(~(np.abs(places) <= (180, 90)).all(axis=1))):
        lon, lat = places[beyond[0]]
        cause = SWAPPED if abs(lon) <= 90 and abs(lat) <= 180 else "coordinates must be degrees of longitude, latitude"
        raise BadInput(f"{origin(int(beyond[0]))} has the position ({lon:g}, {lat:g}): {cause}")
