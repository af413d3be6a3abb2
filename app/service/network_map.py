"""The network with a position for each point: the roads of the model (or else the registry) and of speed files."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from typing import Any, Literal

import numpy as np
import polars as pl
from typing_extensions import TypedDict

from app.feed.read import GANTRY
from app.feed.registry import Registry
from app.network.learn import physical_segments
from app.network.network import Network
from app.network.schematic import Positions, beside, lay_out
from app.prediction.predictor import Predictor
from app.service.runtime import Runtime
from app.travel.layout import Pair

KM_PER_DEGREE = 111.2
KM_PER_SECOND = 0.025  # for a segment with no declared length
UNKNOWN_KM, RAMP_KM = 10.0, 2.0
STATION_ASIDE = 0.5  # of the median segment

Point = tuple[str, str]  # "gantry" or "station", and its id


class MapPoint(TypedDict):
    """`x` is east and `y` north, in km unless the layout is a schematic. `lat` and `lon` are only ever declared."""

    id: str
    name: str | None
    x: float
    y: float
    lat: float | None
    lon: float | None


class MapGantry(MapPoint):
    """`opposite` is the gantry over the other carriageway, which may have the same position."""

    opposite: str | None


class MapSegment(TypedDict):
    """In the direction of travel. `seconds` is the usual time."""

    from_id: str
    to_id: str
    length_m: float | None
    seconds: float | None


class MapRamp(TypedDict):
    station: str
    gantry: str
    kind: Literal["entry", "exit"]


class NetworkMap(TypedDict):
    """The layout is `mixed` where some gantries have coordinates, and the others are placed by their roads."""

    model_version: int | None
    layout: Literal["geographic", "mixed", "schematic"]
    gantries: list[MapGantry]
    stations: list[MapPoint]
    segments: list[MapSegment]
    ramps: list[MapRamp]


class Atlas:
    """Keeps the latest map until the model, the registry or the segments with imported speeds change."""

    def __init__(self) -> None:
        self._drawing = threading.Lock()
        self._kept: tuple[Predictor | None, Registry, list[Pair], NetworkMap] | None = None

    def current(self, runtime: Runtime, predictor: Predictor | None) -> NetworkMap:
        registry, timed = runtime.registry.load(), sorted(runtime.travel_steps.imported_segments())
        with self._drawing:
            kept = self._kept
            if not (kept and kept[0] is predictor and _same(kept[1], registry) and kept[2] == timed):
                network, version = (predictor.network, predictor.version) if predictor else (Network([], []), None)
                self._kept = kept = predictor, registry, timed, draw_map(network, version, registry, timed)
            return kept[3]


def draw_map(network: Network, version: int | None, registry: Registry, with_speeds: Sequence[Pair] = ()) -> NetworkMap:
    """Virtual gantries are left out, and so are stations with neither coordinates nor traffic."""
    physical = registry.points.filter(pl.col("virtual").ne_missing(True) | pl.col("point_id").is_in(network.codes))
    declared = {(row["kind"], row["point_id"]): row for row in physical.iter_rows(named=True)}
    segments, ramps = _roads(network, registry, with_speeds)
    codes = {end for segment in segments for end in (segment["from_id"], segment["to_id"])} | network.gantries.keys()
    codes |= {code for kind, code in declared if kind == "gantry"}
    facing = {code: row["opposite_id"] for (_, code), row in declared.items() if {code, row["opposite_id"]} <= codes}
    facing |= {other: code for code, other in facing.items()}
    facing |= {network.codes[one]: network.codes[other] for one, other in network.opposites.items()}

    located = _project({point: row for point, row in declared.items() if None not in (row["lat"], row["lon"])})
    first = [segment["from_id"] for segment in segments if segment["from_id"] not in facing]
    first = sorted({*first} - {segment["to_id"] for segment in segments})  # a one-way road runs from left to right
    points = list(dict.fromkeys([*(("gantry", code) for code in (*first, *sorted(codes))), *located]))
    places = _places(points, located, segments, ramps, facing)

    def view(point: Point) -> MapPoint:
        row, place = declared.get(point, {}), complex(places[point])
        x, y = round(place.real, 3), round(place.imag, 3)
        return {"id": point[1], "name": row.get("name"), "x": x, "y": y, "lat": row.get("lat"), "lon": row.get("lon")}

    is_whole = all(("gantry", code) in located for code in codes)
    return {
        "model_version": version,
        "layout": "schematic" if not located else "geographic" if is_whole else "mixed",
        "gantries": [{**view(("gantry", code)), "opposite": facing.get(code)} for code in sorted(codes)],
        "stations": [view(point) for point in sorted(places) if point[0] == "station"],
        "segments": segments,
        "ramps": ramps,
    }


def _same(one: Registry, other: Registry) -> bool:
    return one.points.equals(other.points) and one.segments.equals(other.segments)


def _roads(network: Network, registry: Registry, with_speeds: Sequence[Pair]) -> tuple[list[MapSegment], list[MapRamp]]:
    lengths = dict(physical_segments(registry))
    seconds: dict[tuple[str, str], float | None] = {} if network.codes else dict.fromkeys(lengths)
    seconds |= {(a, b): None for a, b in with_speeds if a != b}
    ramps: list[MapRamp] = []
    for segment in sorted(network.segments, key=lambda segment: -segment.trips):
        source, target = network.codes[segment.source], network.codes[segment.target]
        match network.kinds[segment.source] == GANTRY, network.kinds[segment.target] == GANTRY:
            case True, True:
                seconds[source, target] = round(segment.seconds, 1)
            case True, False:
                ramps.append({"station": target, "gantry": source, "kind": "exit"})
            case False, True:
                ramps.append({"station": source, "gantry": target, "kind": "entry"})
    segments: list[MapSegment] = [
        {"from_id": a, "to_id": b, "length_m": lengths.get((a, b)), "seconds": usual}
        for (a, b), usual in sorted(seconds.items())
    ]
    return segments, ramps


def _project(rows: dict[Point, dict[str, Any]]) -> dict[Point, complex]:
    """Kilometres from the middle, which is true enough across a province."""
    if not rows:
        return {}
    lat, lon = (np.array([row[name] for row in rows.values()]) for name in ("lat", "lon"))
    east, north = (lon - np.median(lon)) * np.cos(np.radians(np.median(lat))), lat - np.median(lat)
    return dict(zip(rows, (KM_PER_DEGREE * (east + 1j * north)).tolist(), strict=True))


def _places(
    points: list[Point],
    located: dict[Point, complex],
    segments: list[MapSegment],
    ramps: list[MapRamp],
    facing: dict[str, str],
) -> dict[Point, complex]:
    """Of these points, and of the other stations: each by a segment that its ramps join, or else by its first ramp."""
    number = {point: at for at, point in enumerate(points)}
    roads = [(number["gantry", one["from_id"]], number["gantry", one["to_id"]], _km(one)) for one in segments]
    hanging: dict[Point, list[int]] = defaultdict(list)
    anchors, joined = [], {(a, b) for a, b, _ in roads}
    for ramp in ramps:
        station, gantry = ("station", ramp["station"]), number["gantry", ramp["gantry"]]
        if station in number:
            anchors.append((number[station], gantry, RAMP_KM))
        else:
            hanging[station].append(gantry)
    known: Positions = np.array([located.get(point, np.nan) for point in points], np.complex128)
    opposites = {number["gantry", one]: number["gantry", other] for one, other in facing.items()}
    places = lay_out(known, roads + anchors, opposites)
    usual = float(np.median([abs(places[a] - places[b]) for a, b, _ in roads] or [1]))
    spans = [next(filter(joined.__contains__, product(its, its)), (its[0], its[0])) for its in hanging.values()]
    stations = beside(places, spans, STATION_ASIDE * (usual or 1))
    return dict(zip([*points, *hanging], [*places.tolist(), *stations.tolist()], strict=True))


def _km(segment: MapSegment) -> float:
    return (segment["length_m"] or 0) / 1000 or (segment["seconds"] or 0) * KM_PER_SECOND or UNKNOWN_KM
