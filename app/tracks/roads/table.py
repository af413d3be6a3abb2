"""Roads from a table of directed edges."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
import shapely

from app.errors import BadInput
from app.feed.columns import Batch, Wanted, read_columns
from app.feed.mapping import Mapping
from app.feed.values import BadValue, label, shown
from app.ragged import Array, offsets
from app.tracks.cells import decimals
from app.tracks.coverage import check_degrees
from app.tracks.roads.roads import Roads, check_size, make_roads

COLUMNS = {
    "edge_id": ("edge_id", "link_id", "road_id", "路段编号", "id", "fid", "gid"),
    "source": ("source", "from_node", "from_node_id", "from", "u", "起点", "起点编号"),
    "target": ("target", "to_node", "to_node_id", "to", "v", "终点", "终点编号"),
    "geometry": ("geometry", "wkt", "geom", "the_geom"),
    "speed_kmh": ("speed_kmh", "speed_kph", "kmh", "maxspeed", "限速"),
}
LABELS = ("edge_id", "source", "target")
EDGES = Wanted(COLUMNS, (*LABELS, "geometry"), "roads need edge_id, source, target and geometry", check_size)
Origin = Callable[[int], str]


def read_edges(path: Path, mapping: Mapping) -> Roads:
    """One bad row refuses the whole file, since a map with a hole sends vehicles round it."""
    parts: list[tuple[pl.DataFrame, Array, Array]] = []
    rows = 0
    for batch in read_columns(path, mapping, EDGES):
        check_size(path, rows := rows + batch.cells.height)
        parts.append(_edges(batch))
    if not parts:
        raise BadInput(f"{path} holds no roads")
    edges, counts, vertices = zip(*parts, strict=True)
    return make_roads(path, pl.concat(edges), offsets(np.concatenate(counts)), np.concatenate(vertices))


def _edges(batch: Batch) -> tuple[pl.DataFrame, Array, Array]:
    batch.check_whole()
    cells, origin = batch.cells, batch.origin
    text = cells["geometry"].str.strip_chars().str.replace(r"(?i)^SRID=\d+;", "").str.replace_all(r"\s", " ")
    plain = text.str.contains(r"(?i)^(MULTI)?LINESTRING[ ZM]*\(").fill_null(False)  # GEOS raises on curves
    with np.errstate(invalid="ignore"):
        shapes = shapely.from_wkt(text.set(~plain, None).to_numpy(), on_invalid="ignore")
    return labelled(cells, origin), *lines_of(shapes, origin)


def labelled(cells: pl.DataFrame, origin: Origin) -> pl.DataFrame:
    """The edges' ids, nodes and speeds, from text."""
    columns = []
    for name in LABELS:
        odd = (~cells[name].str.contains(r"^-?[0-9]{1,20}$").fill_null(False)).arg_true()
        values = []
        for index, text in zip(odd, cells[name].gather(odd), strict=True):
            try:
                values.append(label(text or ""))
            except BadValue as error:
                raise BadInput(f"{origin(index)}: {name} {shown(text)} {error}") from None
            if values[-1] is None:
                raise BadInput(f"{origin(index)}: {name} is empty")
        columns.append(cells[name].scatter(odd, pl.Series(values, dtype=pl.String)))
    speed = decimals(cells["speed_kmh"]) if "speed_kmh" in cells else pl.lit(None, pl.Float64)
    return cells.select(*columns, speed_kmh=speed)


def lines_of(shapes: Array, origin: Origin) -> tuple[Array, Array]:
    """How many vertices each has, and all the vertices."""
    is_line = (shapely.get_dimensions(shapes) == 1) & (shapely.get_num_geometries(shapes) == 1)
    if len(wrong := np.flatnonzero(~is_line | shapely.is_empty(shapes))):
        raise BadInput(f"{origin(wrong[0])}: the geometry is not one line, such as LINESTRING (113.1 23.0, 113.2 23.1)")
    vertices, owner = shapely.get_coordinates(shapes, return_index=True)
    check_degrees(vertices, lambda at: origin(owner[at]))
    return np.bincount(owner, minlength=len(shapes)), vertices
