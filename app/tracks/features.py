"""The points of tracks in GeoJSON: a Point each, or lines with a list of times."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from typing import Any

import polars as pl

from app.feed.columns import Batch
from app.feed.formats import find_columns
from app.feed.values import as_text
from app.tracks.columns import COLUMNS, LABELS
from app.tracks.geojson import Feature

_WANTED = COLUMNS | {"time": ("coordTimes", "times", "timestamps", "datetimes", *COLUMNS["time"])}
_SCHEMA = dict.fromkeys((*LABELS, "time", "lon", "lat"), pl.String)


def feature_batches(features: list[Feature], stem: str) -> Iterator[Batch]:
    rows: list[tuple[str | None, ...]] = []
    origins: list[str] = []
    faults: dict[int, str] = {}
    for number, feature in enumerate(features, 1):
        nested = feature.properties.get("coordinateProperties")
        properties = feature.properties | (nested if isinstance(nested, dict) else {})
        values = {name: properties[key] for name, key in _keys(tuple(properties)).items()}
        if feature.kind != "Point" and values.get("track_id") is None:
            names = (values.get("id"), feature.id, values.get("vehicle_id"), f"{stem}-{number}")
            values["track_id"] = next(name for name in names if name is not None)
        labels = [as_text(values.get(name)) for name in LABELS]
        if points := _points(feature, values.get("time")):
            rows += [(*labels, *map(as_text, point)) for point in points]
        else:
            faults[len(rows)] = "a track is Points with a time each, or a LineString with as many `times` as positions"
            rows.append((None,) * len(_SCHEMA))
        origins += [feature.origin] * (len(rows) - len(origins))
    cells = pl.DataFrame(rows, _SCHEMA, orient="row")
    unused = [name for name in LABELS if cells[name].is_null().all()]
    yield Batch(cells.drop(unused), origins.__getitem__, faults)


@lru_cache(maxsize=64)
def _keys(names: tuple[str, ...]) -> dict[str, str]:
    return find_columns(_WANTED, names)


def _points(feature: Feature, times: Any) -> list[tuple[object, object, object]]:
    """Time, longitude and latitude; none if the feature is no track. A position's fourth number may be its time."""
    positions: Any = feature.geometry.get("coordinates")
    try:
        if feature.kind == "Point":
            positions, times = [positions], [times]
        elif feature.kind == "MultiLineString":
            positions = list(chain.from_iterable(positions))
            if isinstance(times, list) and isinstance(times[0], list):
                times = list(chain.from_iterable(times))
        elif feature.kind not in ("LineString", "MultiPoint"):
            return []
        if not isinstance(times, list):
            times = [position[3] for position in positions]
        return [(time, position[0], position[1]) for time, position in zip(times, positions, strict=True)]
    except (TypeError, ValueError, LookupError):
        return []
