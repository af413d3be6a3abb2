"""Reads a road map from a file of any of its forms."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np
import polars as pl
import shapely

from app.errors import BadInput
from app.feed.files import expand, file_form, open_bytes, read_errors
from app.feed.formats import find_columns
from app.feed.json_files import json_form, json_table
from app.feed.mapping import Mapping
from app.feed.text import file_encoding, open_text
from app.feed.values import as_text, shown
from app.ragged import Array, offsets
from app.tracks.datum import Datum, to_wgs84
from app.tracks.geojson import Feature, read_features, shapes_of
from app.tracks.roads.roads import Roads, make_roads
from app.tracks.roads.table import COLUMNS, edge_tables, labelled, lack, lines_of, roads_of_tables
from app.tracks.roads.ways import Way, roads_of_ways, use_of


def read_roads(path: Path, datum: Datum = "wgs84", mapping: Mapping | None = None) -> Roads:
    """By content, since names lie. `mapping` gives the encoding and sheet."""
    if expand([path]) != [path]:
        raise BadInput(f"{path} is a folder; name the file of roads")
    with read_errors(path):
        roads = _read(path, mapping or Mapping())
    lon, lat = to_wgs84(roads.lon, roads.lat, datum)
    return replace(roads, lon=lon, lat=lat)


def _read(path: Path, mapping: Mapping) -> Roads:
    with open_bytes(path) as stream:
        start = stream.read(4096)
        packing = "" if stream.seekable() else ".gz"
    if b"OSMHeader" in start[:32]:
        return roads_of_ways(path, _osm_ways(path, "pbf"))
    if start.startswith(b"BZh") or b"<osm" in start:
        return roads_of_ways(path, _osm_ways(path, "osm.bz2" if start.startswith(b"BZh") else f"osm{packing}"))
    if file_form(path) != "text" or not json_form(path, encoding := file_encoding(path, mapping.encoding)):
        return roads_of_tables(path, edge_tables(path, mapping))
    with open_text(path, encoding) as text:
        opening = text.read(1 << 16)
    if '"coordinates"' in opening or '"features"' in opening:
        return _of_features(path, [one for one in read_features(path, encoding) if one.kind.endswith("LineString")])
    table = json_table(path, encoding, mapping.envelope)
    if lacking := lack(table.header):
        raise BadInput(f"{path} {lacking}")
    return roads_of_tables(path, [table])


def _osm_ways(path: Path, form: str) -> Iterator[Way]:
    """An extract may lack nodes beyond its border: a way is then cut there."""
    import osmium

    file = osmium.io.File(str(path.resolve()), form)
    reader = osmium.FileProcessor(file, osmium.osm.NODE | osmium.osm.WAY).with_locations()
    try:
        for way in reader.with_filter(osmium.filter.KeyFilter("highway")):
            if isinstance(way, osmium.osm.Way) and (use := use_of(way.tags.get)):
                for known, run in groupby(way.nodes, lambda node: node.location.valid()):
                    if known and len(nodes := [(node.ref, node.lon, node.lat) for node in run]) > 1:
                        refs = np.array([node[0] for node in nodes])
                        yield Way(str(way.id), use, refs, np.array(nodes)[:, 1:])
    except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
        raise BadInput(f"{path} is not a readable OpenStreetMap extract: {shown(str(error))}") from None


def _of_features(path: Path, lines: list[Feature]) -> Roads:
    """Lines that name an `edge_id`, or a `source` and `target`, are directed edges. Others are ways."""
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
