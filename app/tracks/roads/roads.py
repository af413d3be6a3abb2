"""A road map as arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
import xxhash

from app.errors import BadInput, TooLarge
from app.ragged import Array
from app.tracks.plane import Bounds

MAX_EDGES = 5_000_000
MAX_SPAN_DEGREES = 60  # distances are measured on one plane
MAX_LENGTH_DEGREES = 20_000
_SAME_PLACE_DEGREES = 2e-4  # some 20 m


@dataclass(frozen=True)
class Roads:
    ids: pl.Series  # whole numbers if all are, else text
    source: Array  # nodes, numbered from 0
    target: Array
    speed_kmh: Array  # NaN where the map gives none
    first: Array  # by edge, its first vertex
    lon: Array
    lat: Array

    @cached_property
    def bounds(self) -> Bounds:
        return self.lon.min(), self.lat.min(), self.lon.max(), self.lat.max()

    @cached_property
    def fingerprint(self) -> str:
        """Equal for the same edges in the same order, whatever file they came from."""
        digest = xxhash.xxh3_128("\n".join(self.ids.cast(pl.String)).encode())
        for numbers in (self.source, self.target, self.first, (self.lon * 1e7).round(), (self.lat * 1e7).round()):
            digest.update(numbers.astype("<i8").tobytes())
        return digest.hexdigest()


def check_size(name: object, edges: int) -> None:
    if edges > MAX_EDGES:
        raise TooLarge(f"{name} holds more than the limit of {MAX_EDGES:,} edges; cut out the region of the tracks")


def make_roads(name: object, edges: pl.DataFrame, first: Array, vertices: Array) -> Roads:
    """`edges` has `edge_id` as text, `source`, `target` and `speed_kmh`; `vertices` are longitudes and latitudes."""
    check_size(name, edges.height)
    if edges.is_empty() or not (steps := np.delete(np.diff(vertices, axis=0), first[1:-1] - 1, axis=0)).any():
        raise BadInput(f"{name} holds no road that a vehicle can drive")
    if np.ptp(vertices, axis=0).max() > MAX_SPAN_DEGREES:
        raise BadInput(f"{name} spans more than the limit of {MAX_SPAN_DEGREES} degrees; is a vertex at 0, 0?")
    if np.hypot(*steps.T).sum() > MAX_LENGTH_DEGREES:
        raise TooLarge(f"{name} is over the limit of about 2 million km of road; cut out the region of the tracks")
    ids = edges["edge_id"]
    if (twice := ids.filter(ids.is_duplicated())).len():
        raise BadInput(f"{name} has more than one edge {twice[0]!r}: each direction of a road needs its own edge_id")
    numbers = ids.cast(pl.Int64, strict=False)
    names = pl.concat([edges["source"], edges["target"]]).to_frame("name").with_row_index()
    nodes = names.select(pl.col("index").min().over("name")).to_series().to_numpy().astype(np.int64)
    ends = vertices[np.append(first[:-1], first[1:] - 1)]
    astray = np.flatnonzero(np.abs(ends - ends[nodes]).max(axis=1) > _SAME_PLACE_DEGREES)
    if len(astray) > len(nodes) / 10:
        a, b, node = ids[int(nodes[astray[0]]) % len(ids)], ids[int(astray[0]) % len(ids)], names[int(astray[0]), 1]
        raise BadInput(
            f"{name}: edges {a!r} and {b!r} put node {node!r} in different places, as do many others; "
            "an edge's line must run from its source to its target"
        )
    source, target = np.unique(nodes, return_inverse=True)[1].reshape(2, -1)
    speed = edges["speed_kmh"].cast(pl.Float64).to_numpy()
    return Roads(
        numbers if numbers.cast(pl.String).equals(ids) else ids,
        source,
        target,
        np.where((speed >= 1) & (speed <= 300), speed, np.nan),
        first,
        *vertices.T.copy(),
    )
