"""The sizes above which tracks and maps are refused."""

MAX_POINTS = 50_000_000  # in one reading
MAX_GEOJSON_BYTES = 128 * 1024 * 1024  # it is decoded whole
MAX_GEOJSON_VALUES = 20_000_000
MAX_GPX_BYTES = 512 * 1024 * 1024
MAX_GPX_DEPTH = 50
MAX_GPX_TAG_BYTES = 1024 * 1024
