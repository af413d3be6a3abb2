"""A map's roads within a box, with no more detail than a screen shows. It needs no extra."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Literal

import numpy as np
from typing_extensions import TypedDict

from app.errors import BadInput
from app.ragged import Array, offsets, owners, ranges
from app.service.runtime import Runtime
from app.service.tracks.catalog import find_map
from app.service.tracks.loaded import Loaded

CELLS = 1500  # along the box's longer side


class Lines(TypedDict):
    type: Literal["MultiLineString"]
    coordinates: list[list[list[float]]]


class Thinning(TypedDict):
    """Unless it is `complete`, the slowest roads were left out to keep to the limit."""

    complete: bool


class Drawing(TypedDict):
    type: Literal["Feature"]
    geometry: Lines
    properties: Thinning


def parse_box(text: str) -> list[float]:
    try:
        west, south, east, north = box = list(map(float, text.split(",")))
        if -360 <= west < east <= 360 and -90 <= south < north <= 90:
            return box
    except ValueError:
        pass
    raise BadInput("a box is west,south,east,north in degrees, such as 117.1,31.7,117.3,31.9")


def draw_roads(runtime: Runtime, name: str, box: str | None, most: int) -> Drawing:
    """At most `most` vertices. Each line keeps one in each cell of a grid, and lines that then coincide are one."""
    corners = np.array(parse_box(box) if box else find_map(runtime, name)["bounds"]).reshape(2, 2)
    first, vertices, low, high, order = _shapes.get(runtime, name)
    edges = order[((high >= corners[0]) & (low <= corners[1])).all(axis=1)[order]]
    counts = np.diff(first)[edges]
    places, line = vertices[ranges(first[edges], counts)], owners(offsets(counts))
    column, row = (places // max(np.ptp(corners, axis=0).max() / CELLS, 1e-6)).astype(np.int64).T
    cell = column * 2**30 + row
    kept = (np.diff(cell, prepend=0) != 0) | (np.diff(line, prepend=-1) != 0)
    places, cell, counts = places[kept], cell[kept], np.bincount(line[kept], minlength=len(edges))
    starts = offsets(counts)[:-1]
    marks = np.add.reduceat(cell**3 + cell, starts)  # whichever way it runs; overflow is meant
    distinct = np.sort(np.unique(marks, return_index=True)[1])
    distinct = distinct[counts[distinct] > 1]
    fitting = distinct[counts[distinct].cumsum() <= most]
    flat, ends = places[ranges(starts[fitting], counts[fitting])].round(6).tolist(), offsets(counts[fitting]).tolist()
    return {
        "type": "Feature",
        "geometry": {"type": "MultiLineString", "coordinates": [flat[a:b] for a, b in pairwise(ends)]},
        "properties": {"complete": len(fitting) == len(distinct)},
    }


def _shape(arrays: Mapping[str, Array], _library: object) -> tuple[Array, ...]:
    """With each edge's own box, and the order of importance: by speed, then by size."""
    first, vertices = arrays["first"], np.column_stack([arrays["lon"], arrays["lat"]])
    low, high = (extreme.reduceat(vertices, first[:-1]) for extreme in (np.minimum, np.maximum))
    return first, vertices, low, high, np.lexsort(((low - high).sum(axis=1), -np.nan_to_num(arrays["speed_kmh"])))


_shapes = Loaded(_shape)
