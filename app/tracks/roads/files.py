"""Reads a road map from a file of any of its forms."""

from dataclasses import replace
from pathlib import Path

from app.errors import BadInput
from app.feed.files import expand, read_errors
from app.feed.mapping import Mapping
from app.tracks.datum import Datum, to_wgs84
from app.tracks.geojson import is_geojson, opening, read_features
from app.tracks.roads.lines import roads_of_features
from app.tracks.roads.osm import osm_form, read_osm
from app.tracks.roads.roads import Roads
from app.tracks.roads.table import read_edges


def read_roads(path: Path, datum: Datum = "wgs84", mapping: Mapping | None = None) -> Roads:
    """By content, since names lie. `mapping` gives the encoding and sheet."""
    if path.is_dir() or expand([path]) != [path]:  # which also refuses what is no file
        raise BadInput(f"{path} is a folder; name the file of roads")
    with read_errors(path):
        roads = _read(path, mapping or Mapping())
    lon, lat = to_wgs84(roads.lon, roads.lat, datum)
    return replace(roads, lon=lon, lat=lat)


def _read(path: Path, mapping: Mapping) -> Roads:
    if form := osm_form(path):
        return read_osm(path, form)
    start, encoding = opening(path, mapping.encoding)
    if is_geojson(path, start):
        return roads_of_features(path, read_features(path, encoding))
    return read_edges(path, mapping.model_copy(update={"encoding": encoding}))
