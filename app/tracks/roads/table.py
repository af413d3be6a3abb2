"""Roads from a table of directed edges."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import polars as pl
import shapely

from app.errors import BadInput
from app.feed.formats import find_columns, fold
from app.feed.mapping import Mapping
from app.feed.rows import Rows, Table, named_row
from app.feed.tables import read_tables
from app.feed.values import BadValue, label, shown
from app.ragged import Array, offsets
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
Origin = Callable[[int], str]


def lack(header: Sequence[str]) -> str:
    """Why a table with these columns holds no roads; empty if it does."""
    found, folded = find_columns(COLUMNS, header), list(map(fold, header))
    if missing := [name for name in (*LABELS, "geometry") if name not in found]:
        return f"has no {' or '.join(missing)} column: roads need edge_id, source, target and geometry"
    twice = [column for column in found.values() if folded.count(fold(column)) > 1]
    return f"has more than one column named {twice[0]!r}: rename or remove the others" if twice else ""


def edge_tables(path: Path, mapping: Mapping) -> Iterable[Table]:
    def find(rows: list[list[str]]) -> tuple[tuple[str, ...], int] | None:
        return next(((names, at) for at, names in enumerate(map(named_row, rows), 1) if not lack(names)), None)

    return read_tables(path, mapping, find, lack, 100_000)


def roads_of_tables(path: Path, tables: Iterable[Table]) -> Roads:
    """One bad row refuses the whole file, since a map with a hole sends vehicles round it."""
    parts: list[tuple[pl.DataFrame, Array, Array]] = []
    for table in tables:
        for rows in table.rows:
            parts.append(_edges(table, rows))
            check_size(path, sum(len(part[0]) for part in parts))
    if not parts:
        raise BadInput(f"{path} holds no roads")
    edges, counts, vertices = zip(*parts, strict=True)
    return make_roads(path, pl.concat(edges), offsets(np.concatenate(counts)), np.concatenate(vertices))


def _edges(table: Table, rows: Rows) -> tuple[pl.DataFrame, Array, Array]:
    def origin(index: int) -> str:
        return f"{table.name} {table.unit} {rows.numbers[index]}"

    if rows.faults:
        raise BadInput(f"{origin(min(rows.faults))}: {rows.faults[min(rows.faults)]}")
    cells = rows.take(
        {name: table.header.index(column) for name, column in find_columns(COLUMNS, table.header).items()}
    )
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
    speed = pl.col("speed_kmh") if "speed_kmh" in cells else pl.lit(None, pl.String)
    speed = speed.str.normalize("NFKC").str.strip_chars().str.replace(",", ".").cast(pl.Float64, strict=False)
    return cells.select(*columns, speed_kmh=speed)


def lines_of(shapes: Array, origin: Origin) -> tuple[Array, Array]:
    """How many vertices each has, and all the vertices."""
    is_line = (shapely.get_dimensions(shapes) == 1) & (shapely.get_num_geometries(shapes) == 1)
    if len(wrong := np.flatnonzero(~is_line | shapely.is_empty(shapes))):
        raise BadInput(f"{origin(wrong[0])}: the geometry is not one line, such as LINESTRING (113.1 23.0, 113.2 23.1)")
    vertices, owner = shapely.get_coordinates(shapes, return_index=True)
    check_degrees(vertices, lambda at: origin(owner[at]))
    return np.bincount(owner, minlength=len(shapes)), vertices
