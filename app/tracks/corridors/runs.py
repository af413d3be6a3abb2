"""Cuts the runs from one region to another out of cleaned tracks."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import shapely

from app.errors import BadInput
from app.ragged import Array, offsets, ranges
from app.tracks.regions import Region

MOST_OVERLAP = 0.01  # of the smaller region: neighbours' outlines seldom agree exactly
_HALVINGS = 8
_STEPS_AT_ONCE = 200_000


@dataclass(frozen=True)
class Runs:
    table: pl.DataFrame  # track_id, vehicle_id, vehicle_class, and `start` and `end` in microseconds
    starts: Array  # run i is places[starts[i] : starts[i + 1]]
    places: Array  # longitude and latitude; each run's first and last are on the outlines, the others were observed


def cut_runs(points: pl.DataFrame, origin: Region, destination: Region) -> Runs:
    """From where a trip last leaves the origin to where it first reaches the destination, between points if need be."""
    if origin.intersection(destination).area > MOST_OVERLAP * min(origin.area, destination.area):
        raise BadInput("the two regions overlap, so a run has no start and end; draw them apart")
    shapely.prepare([origin, destination])
    places, trip = points.select("lon", "lat").to_numpy(order="c"), points["trip"].to_numpy()
    time = points["time"].dt.epoch("us").to_numpy()
    leaving, arriving = (_steps_in(places, trip, region) for region in (origin, destination))
    steps = np.concatenate([leaving, arriving])
    arrives = np.arange(len(steps)) >= len(leaving)
    along, in_both = np.zeros(len(steps)), np.isin(steps, np.intersect1d(leaving, arriving))
    for region, its in ((origin, in_both & ~arrives), (destination, in_both & arrives)):
        along[its] = _first_touch(places[steps[its]], places[steps[its] + 1], region)
    order = np.lexsort((along, steps))
    steps, arrives = steps[order], arrives[order]
    pairs = np.flatnonzero(~arrives[:-1] & arrives[1:] & (trip[steps[:-1]] == trip[steps[1:]]))
    first, last = steps[pairs], steps[pairs + 1]
    left = 1 - _first_touch(places[first + 1], places[first], origin)
    reached = np.maximum(_first_touch(places[last], places[last + 1], destination), left - (last - first))

    starts, cut = offsets(last + 2 - first), places[ranges(first, last + 2 - first)]
    ends = {}
    for name, at, step, share in (
        ("start", starts[:-1], first, left),
        ("end", starts[1:] - 1, last, reached),
    ):
        cut[at] = places[step] + share[:, None] * (places[step + 1] - places[step])
        ends[name] = (time[step] + (share * (time[step + 1] - time[step])).astype(np.int64)) // 10**6 * 10**6
    return Runs(points.select("track_id", "vehicle_id", "vehicle_class")[first].with_columns(**ends), starts, cut)


def _steps_in(places: Array, trip: Array, region: Region) -> Array:
    """The points from which the step to the trip's next point touches the region."""
    west, south, east, north = region.bounds
    lon, lat = places.T
    near = trip[:-1] == trip[1:]
    for beyond in (lon < west, lon > east, lat < south, lat > north):
        near &= ~(beyond[:-1] & beyond[1:])
    steps = np.flatnonzero(near)
    touches = shapely.intersects_xy(region, places[steps]) | shapely.intersects_xy(region, places[steps + 1])
    doubtful = steps[~touches]
    touches[~touches] = _touch(places[doubtful], places[doubtful + 1], region)
    return steps[touches]


def _touch(starts: Array, ends: Array, region: Region) -> Array:
    lines = np.stack([starts, ends], axis=1)
    parts = np.split(lines, range(_STEPS_AT_ONCE, len(lines), _STEPS_AT_ONCE))
    return np.concatenate([shapely.intersects(region, shapely.linestrings(part)) for part in parts])


def _first_touch(starts: Array, ends: Array, region: Region) -> Array:
    """The share of each step before it touches the region. Halving needs only the region's index, not its overlay."""
    clear, ends_inside = np.zeros(len(starts)), shapely.intersects_xy(region, ends)
    for halving in range(1, _HALVINGS + 1):
        middles = starts + (clear + 0.5**halving)[:, None] * (ends - starts)
        touched = shapely.intersects_xy(region, middles)
        touched[~ends_inside] = _touch(starts[~ends_inside], middles[~ends_inside], region)
        clear += ~touched * 0.5**halving
    return clear + 0.5 ** (_HALVINGS + 1)
