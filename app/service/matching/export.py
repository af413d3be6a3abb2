"""Matches as GeoJSON."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from app.service.matching.views import Match


def features(match: Match) -> Iterator[dict[str, Any]]:
    """The route, which needs `lines` and is without a geometry if it is unmatched, then a point for each gantry."""
    lines = match["lines"]
    shape = {"type": "LineString", "coordinates": lines[0]} if len(lines) == 1 else None
    shape = {"type": "MultiLineString", "coordinates": lines} if len(lines) > 1 else shape
    properties = {name: value for name, value in match.items() if name not in ("lines", "gantries", "charges")}
    yield {"type": "Feature", "geometry": shape, "properties": properties}
    for passage in match.get("gantries", []):
        charged = {"not_charged": passage in match["charges"]["not_charged"]} if "charges" in match else {}
        place = {"type": "Point", "coordinates": [passage["lon"], passage["lat"]]}
        yield {
            "type": "Feature",
            "geometry": place,
            "properties": {"track_id": match["track_id"], **passage, **charged},
        }


def geojson(matches: Iterable[Match]) -> Iterator[bytes]:
    """A feature collection, in pieces."""
    yield b'{"type":"FeatureCollection","features":['
    for number, feature in enumerate(feature for match in matches for feature in features(match)):
        yield (b",\n" if number else b"\n") + msgspec.json.encode(feature)
    yield b"\n]}\n"
