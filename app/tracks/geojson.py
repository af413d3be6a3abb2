"""The features of a GeoJSON document, for tracks, roads and regions alike."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from app.errors import BadInput, TooLarge
from app.feed.documents import BadJson, decode
from app.feed.files import file_form, read_errors
from app.feed.text import file_encoding, open_text
from app.feed.values import shown
from app.tracks.coverage import check_degrees
from app.tracks.datum import Datum, to_wgs84
from app.tracks.limits import MAX_GEOJSON_BYTES, MAX_GEOJSON_VALUES

_IN_DEGREES = re.compile(r"CRS:?84|4326|4490|4979|WGS.?84|GCJ", re.IGNORECASE)  # 4490, CGCS2000, is within a metre


@dataclass(frozen=True, slots=True)
class Feature:
    origin: str  # the file and the feature's number, for messages
    id: object
    properties: dict[str, Any]
    geometry: dict[str, Any]  # empty if it has none

    @property
    def kind(self) -> str:
        return str(self.geometry.get("type"))


def opening(path: Path, chosen: str | None) -> tuple[str, str | None]:
    """How a file of text begins, and its encoding. A file of any other form has no opening."""
    if file_form(path) != "text":
        return "", chosen
    with open_text(path, encoding := file_encoding(path, chosen)) as stream:
        return stream.read(1 << 16).lstrip(), encoding


def is_geojson(path: Path, start: str) -> bool:
    """From the file's `opening`."""
    if not start.startswith(("{", "[")):
        return False
    return '"coordinates"' in start or '"features"' in start or ".geojson" in map(str.lower, path.suffixes)


def read_features(path: Path, encoding: str | None = None) -> list[Feature]:
    with read_errors(path):
        if file_form(path) != "text":
            raise BadInput(f"{path} is not GeoJSON")
        with open_text(path, file_encoding(path, encoding)) as stream:
            data = stream.read(MAX_GEOJSON_BYTES + 1).encode(errors="replace")
    if len(data) > MAX_GEOJSON_BYTES or sum(map(data.count, b",[{")) > MAX_GEOJSON_VALUES:
        limit = f"{MAX_GEOJSON_BYTES >> 20} MiB or {MAX_GEOJSON_VALUES:,} values"
        raise TooLarge(f"{path} is larger than the limit for GeoJSON of {limit}; split it, or use CSV or Parquet")
    try:
        return features_of(decode(data), str(path))
    except BadJson as error:
        raise BadInput(str(error).replace("the record", str(path), 1)) from None


def features_of(document: object, name: str) -> list[Feature]:
    """Those of a decoded collection, feature or bare geometry, or of a list of features."""
    match document:
        case {"crs": {"properties": {"name": str(system)}}} if not _IN_DEGREES.search(system):
            raise BadInput(f"{name} is in the coordinate system {shown(system)}; export it in WGS-84 (EPSG:4326)")
        case {"features": list(items)} | list(items):
            return [_feature(item, f"{name} feature {number}") for number, item in enumerate(items, 1)]
    return [_feature(document, name)]


def _feature(item: object, origin: str) -> Feature:
    match item:
        case {"geometry": dict() | None as geometry, **rest}:
            properties = rest.get("properties")
            return Feature(origin, rest.get("id"), properties if isinstance(properties, dict) else {}, geometry or {})
        case {"type": str(), "coordinates": _} | {"type": "GeometryCollection"} if isinstance(item, dict):
            return Feature(origin, None, {}, item)
    raise BadInput(f"{origin} is not GeoJSON: it has neither features nor a geometry")


def shapes_of(features: list[Feature], datum: Datum = "wgs84") -> "np.ndarray[Any, np.dtype[np.object_]]":
    """Each feature's shapely geometry, flat and in WGS-84."""
    shapes = shapely.force_2d(np.array([_shape(feature) for feature in features], dtype=object))
    corners, owners = shapely.get_coordinates(shapes, return_index=True)
    check_degrees(corners, lambda at: features[owners[at]].origin)
    return shapely.set_coordinates(shapes, np.column_stack(to_wgs84(corners[:, 0], corners[:, 1], datum)))


def _shape(feature: Feature) -> shapely.Geometry:
    try:
        return shapely.geometry.shape(feature.geometry)
    except Exception as error:  # shapely lets through whatever Python raises on lists of the wrong shape
        raise BadInput(f"{feature.origin} has no valid geometry: {shown(str(error))}") from None
