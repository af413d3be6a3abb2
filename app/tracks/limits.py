"""The sizes above which tracks and maps are refused."""

from pathlib import Path

from app.errors import TooLarge

MAX_POINTS = 30_000_000  # in one reading
MAX_TRACK_BYTES = 4 * 1024**3
MAX_GEOJSON_BYTES = 128 * 1024 * 1024  # it is decoded whole
MAX_GEOJSON_VALUES = 20_000_000
MAX_GPX_BYTES = 512 * 1024 * 1024
MAX_GPX_DEPTH = 50
MAX_GPX_TAG_BYTES = 1024 * 1024
MAX_OSM_PBF_BYTES = 512 * 1024 * 1024
MAX_OSM_XML_BYTES = 4 * 1024**3  # unpacked
MAX_LIBRARY_BYTES = 2 * 1024**3  # unpacked


def check_points(path: Path, points: int) -> None:
    if points > MAX_POINTS:
        raise TooLarge(f"{path} holds more than the limit of {MAX_POINTS:,} points; read it in parts")
