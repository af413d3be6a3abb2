"""Roads from the lines of GeoJSON."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import shapely

from app.feed.formats import find_columns
from app.feed.values import as_text
from app.ragged import Array, offsets
from app.tracks.geojson import Feature, shapes_of
from app.tracks.roads.roads import Roads, make_roads
from app.tracks.roads.table import COLUMNS, labelled, lines_of
from app.tracks.roads.ways import Way, roads_of_ways, use_of


def roads_of_features(path: Path, features: list[Feature]) -> Roads:
    """Lines that name an `edge_id`, or a `source` and `target`, are directed edges. Others are ways."""
    lines = [feature for feature in features if feature.kind.endswith("LineString")]
    shapes = shapes_of(lines)
    names = find_columns(COLUMNS, list({name: None for line in lines for name in line.properties}))
    names.pop("geometry", None)
    has_nodes = {"source", "target"} <= names.keys()
    if not has_nodes and not find_columns({"id": ("edge_id",)}, list(names.values())):
        return roads_of_ways(path, _feature_ways(lines, shapes, names.get("edge_id", "osm_id")))
    counts, vertices = lines_of(shapes, lambda index: lines[index].origin)
    first = offsets(counts)
    cells = {name: [as_text(line.properties.get(key)) for line in lines] for name, key in names.items()}
    cells.setdefault("edge_id", [as_text(at if line.id is None else line.id) for at, line in enumerate(lines)])
    if not has_nodes:
        cells["source"], cells["target"] = (
            _places(vertices[at]).astype(str).tolist() for at in (first[:-1], first[1:] - 1)
        )
    edges = labelled(pl.DataFrame(cells, dict.fromkeys(cells, pl.String)), lambda index: lines[index].origin)
    return make_roads(path, edges, first, vertices)


def _feature_ways(lines: list[Feature], shapes: Array, key: str) -> Iterator[Way]:
    for number, (line, shape) in enumerate(zip(lines, shapes, strict=True)):
        tags = {name.lower(): (as_text(value) or "").lower() or None for name, value in line.properties.items()}
        name = line.properties.get(key, line.id)
        for part in shapely.get_parts(shape):
            if (use := use_of(tags.get)) and len(vertices := shapely.get_coordinates(part)) > 1:
                yield Way(str(number if name is None else name), use, _places(vertices), vertices)


def _places(vertices: Array) -> Array:
    """One number for each place, to a centimetre."""
    whole = (vertices * 1e7).round().astype(np.int64)
    places: Array = whole[:, 0] * 2**31 + whole[:, 1]
    return places
