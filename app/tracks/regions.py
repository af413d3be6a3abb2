"""Regions: the polygons of a GeoJSON document, as one area."""

from pathlib import Path

import shapely

from app.errors import BadInput
from app.tracks.datum import Datum
from app.tracks.geojson import Feature, read_features, shapes_of

Region = shapely.Polygon | shapely.MultiPolygon


def read_region(path: Path, datum: Datum = "wgs84") -> Region:
    return region_of(read_features(path), str(path), datum)


def region_of(features: list[Feature], name: str, datum: Datum = "wgs84") -> Region:
    """Outlines that cross themselves, as drawn ones do, are mended. Points and lines are passed over."""
    parts = shapely.get_parts(shapes_of([feature for feature in features if feature.geometry], datum))
    areas = shapely.make_valid(parts[shapely.get_dimensions(parts) == 2], method="structure", keep_collapsed=False)
    region = shapely.union_all(areas)
    if not isinstance(region, Region) or region.is_empty:
        raise BadInput(f"{name} holds no polygon, which a region needs")
    return region


def outline(region: Region) -> str:
    """The same text for the same area, however its file orders the corners."""
    return str(shapely.to_wkt(region.normalize(), rounding_precision=5))
