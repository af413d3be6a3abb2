"""From the outlook's arrays to what users get, but for its age."""

from typing import Any

import numpy as np
from msgspec.json import encode

from app.alerts.alert import Alert
from app.feed.registry import Registry
from app.network.learn import physical_segments
from app.prediction.outlook import flows
from app.prediction.outlook.totals import hot_spots
from app.prediction.outlook.usual import HORIZONS, mean_rate
from app.prediction.predictor import Predictor
from app.service.outlook.lookout import Sight
from app.service.outlook.views import GantryTraffic, HotSpot, SegmentTraffic
from app.service.runtime import Runtime
from app.store.outlook import Part
from app.travel.lengths import is_believable
from app.trips.trip import FOREVER, SECOND


def parts_of(runtime: Runtime, sight: Sight, predictor: Predictor) -> dict[Part, bytes]:
    traffic = _traffic(sight, predictor, runtime.registry.load(), runtime.alerts.lasting("gantry", FOREVER))
    return {
        "outlook": encode(_outlook(sight, predictor)),
        "traffic": encode(traffic),
        "seconds": encode([predictor.version, sight.flows.seconds.tolist()]),
    }


def _outlook(sight: Sight, predictor: Predictor) -> dict[str, Any]:
    roads, codes, names = predictor.roads, predictor.network.codes, predictor.network.names
    places: dict[int, dict[str, Any]] = {
        node: {"gantry": code, "name": names.get(code)} for code, node in predictor.network.gantries.items()
    }
    for number, node in enumerate(roads.exits.tolist()):
        if roads.is_gantry[node]:
            station = codes[roads.chart.stations[node]] if node in roads.chart.stations else None
            name = names.get(station or codes[node])
            places[roads.size + number] = {"last_gantry": codes[node], "station": station, "name": name}
    tables = {name: table.round(1).tolist() for name, table in sight.totals._asdict().items()}
    rows = {at: place | {name: table[at] for name, table in tables.items()} for at, place in places.items()}

    def spot(point: int, horizon: int) -> HotSpot:
        row = rows[point]
        expected, usual = row["expected"][horizon], row["usual"][horizon]
        return {
            "kind": "gantry" if point < roads.size else "exit",
            "gantry": row.get("gantry") or row["last_gantry"],
            "station": row.get("station"),
            "name": row["name"],
            "minutes": int(HORIZONS[horizon]),
            "expected": expected,
            "usual": usual,
            "ratio": round(expected / max(usual, 0.1), 2),
        }

    return _heading(sight, predictor) | {
        "minutes": HORIZONS.tolist(),
        "hot_spots": [spot(point, horizon) for point, horizon in hot_spots(sight.totals) if point in rows],
        "gantries": [row for point, row in rows.items() if point < roads.size],
        "exits": [row for point, row in rows.items() if point >= roads.size],
    }


def _traffic(sight: Sight, predictor: Predictor, registry: Registry, alerts: list[Alert]) -> dict[str, Any]:
    roads, codes, now, hourly = predictor.roads, predictor.network.codes, sight.flows, 60 / flows.MINUTES
    usual = 60 * mean_rate(predictor.model.usual.arriving, roads.chart.calendar, sight.now, -flows.MINUTES)
    faults, lengths = {alert.point_id: alert for alert in alerts}, dict(physical_segments(registry))

    def gantry(code: str, node: int) -> GantryTraffic:
        alert = faults.get(code)
        return {
            "gantry": code,
            "flow": float(hourly * now.reads[node]),
            "usual_flow": round(float(usual[node]), 1),
            "alert": alert.id if alert else None,
            "fault": alert.kind if alert else None,
        }

    def segment(way: int) -> SegmentTraffic:
        ends, usually = (codes[roads.source[way]], codes[roads.target[way]]), float(roads.seconds[way])
        usual_speed = 3.6 * (lengths.get(ends) or 0) / max(usually, 1)
        pace = max(float(now.seconds[way]), 1) / max(usually, 1) if now.timed[way] else None
        has_length = is_believable(lengths.get(ends) or 0, usually)
        return {
            "from_id": ends[0],
            "to_id": ends[1],
            "flow": float(hourly * now.vehicles[way]),
            "pace": pace and round(pace, 2),
            "speed_kmh": round(usual_speed / pace) if pace and has_length else None,
        }

    between_gantries = np.flatnonzero(roads.is_gantry[roads.source] & roads.is_gantry[roads.target])
    return _heading(sight, predictor) | {
        "gantries": [gantry(code, node) for code, node in predictor.network.gantries.items()],
        "segments": list(map(segment, between_gantries.tolist())),
    }


def _heading(sight: Sight, predictor: Predictor) -> dict[str, Any]:
    as_of = predictor.stamp(sight.now // SECOND) if sight.now else None
    return {"as_of": as_of, "model_version": predictor.version, "in_transit": sight.in_transit}
