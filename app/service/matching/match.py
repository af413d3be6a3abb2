"""Matches tracks to roads. A `Matcher` is set up once for a map and a library, and threads may share it."""

from collections.abc import Iterator
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from app.ragged import Array, owners, runs
from app.service.matching.history import Progress, batches, points_of
from app.service.matching.views import Match
from app.service.times import to_datetime
from app.tracks.clean import clean_tracks
from app.tracks.coverage import off_map
from app.tracks.matching.candidates import Points
from app.tracks.matching.gantries import Placed, passed_gantries
from app.tracks.matching.graph import Graph
from app.tracks.matching.matcher import Matcher, Solver
from app.tracks.matching.routes import Routes

SAME_PLACE_M = 1000


def match_tracks(
    matcher: Matcher,
    tracks: pl.DataFrame,
    zone: ZoneInfo,
    *,
    solver: Solver = "dp",
    gantries: Placed | None = None,
    lines: bool = False,
    progress: Progress = lambda _: None,
) -> Iterator[Match]:
    """One answer for each track, in their order. `tracks` needs `track_id`, `time`, `lon` and `lat`."""
    graph = matcher.graph
    frame = clean_tracks(tracks).points
    if "vehicle_id" not in frame:
        frame = frame.with_columns(vehicle_id=pl.lit(None, pl.String))
    numbers, astray = frame["track_id"].rle_id().to_numpy().astype(np.int64), None
    for batch in batches(numbers, progress):
        part, track = frame[batch], numbers[batch] - numbers[batch.start]
        points, starts = _across_stays(points_of(graph, part, part["trip"].to_numpy()), track), runs(track)
        routes, far, stranded = matcher.match(points.take(np.diff(starts)[track] > 1), solver)
        of_trip = track[runs(points.track)[:-1]]
        owner = of_trip[routes.points.track[routes.point_first[:-1]]]
        matches = _matches(graph, part, starts, routes, owner, zone)
        for trips, note in ((far, "far from every road"), (stranded, "on roads that do not join the others'")):
            for at, count in zip(*np.unique(of_trip[trips], return_counts=True), strict=True):
                matches[at]["notes"].append(f"{count} of its points {'is' if count == 1 else 'are'} {note}")
        for match in matches:
            if not match["edges"]:
                astray = off_map(tracks, graph.roads.bounds) if astray is None else astray
                cause = "it has only one usable point" if match["points"] == 1 else "no road is near it"
                match["status"], match["notes"] = "unmatched", [astray.get(match["track_id"], cause)]
            elif match["notes"]:
                match["status"] = "partial"
        if gantries:
            _add_gantries(matches, passed_gantries(routes, gantries.spans), owner, zone)
        if lines:
            _add_lines(matches, graph, routes, owner)
        yield from matches


def _across_stays(points: Points, track: Array) -> Points:
    """Numbers the stretches that are matched as one: a trip goes on from the last if it begins where that ended."""
    moved = np.hypot(np.diff(points.x), np.diff(points.y)) > SAME_PLACE_M
    return points._replace(track=np.append(0, ((np.diff(track) > 0) | (moved & (np.diff(points.track) > 0))).cumsum()))


def _matches(
    graph: Graph, part: pl.DataFrame, starts: Array, routes: Routes, owner: Array, zone: ZoneInfo
) -> list[Match]:
    size, along, seconds = len(starts) - 1, routes.point_along, routes.points.seconds
    steps = np.diff(along, prepend=0)
    steps[routes.point_first[:-1]] = 0
    of_point = owner[owners(routes.point_first)]
    metres = np.bincount(of_point, steps, size)
    later = np.flatnonzero(np.diff(owner, prepend=-1) == 0)  # routes that follow another of their track
    point = routes.point_first[later]
    skipped = np.hypot(*(axis[point] - axis[point - 1] for axis in (routes.points.x, routes.points.y)))
    sure = np.bincount(of_point, steps * routes.sure, size) / (metres + np.bincount(owner[later], skipped, size) + 1e-9)
    named = np.append(np.flatnonzero(part["vehicle_id"].is_not_null().to_numpy()), part.height)
    rows = np.minimum(named[named.searchsorted(starts[:-1])], starts[1:] - 1)  # each track's first with a vehicle
    names = zip(*(part[name].gather(rows).to_list() for name in ("track_id", "vehicle_id")), strict=True)
    ids, first = graph.roads.ids.gather(routes.edge).to_list(), routes.first.tolist()
    counts, lengths, confidences = np.diff(starts).tolist(), metres.tolist(), sure.tolist()
    matches: list[Match] = [
        {
            "track_id": name,
            "vehicle_id": vehicle,
            "status": "matched",
            "edges": [],
            "confidence": round(confidences[at], 3),
            "length_m": round(lengths[at]),
            "points": counts[at],
            "gaps": [],
            "notes": [],
        }
        for at, (name, vehicle) in enumerate(names)
    ]
    for route, at in enumerate(owner.tolist()):
        match, begin = matches[at], first[route]
        if match["edges"]:
            before, after = routes.edge[begin - 1 : begin + 1]
            if before == after:
                begin += 1
            elif graph.roads.target[before] != graph.roads.source[after]:
                ended, began = routes.points.take(routes.point_first[route] + np.array([-1, 0])).track
                since, until = (_stamp(time, zone) for time in seconds[routes.point_first[route] - 1 :][:2])
                match["gaps"].append({"place": len(match["edges"]), "since": since, "until": until})
                cause = "the map has no way that can be driven" if ended == began else "the track is interrupted"
                match["notes"].append(f"{cause} from {since} to {until}")
        match["edges"] += ids[begin : first[route + 1]]
    return matches


def _add_gantries(matches: list[Match], passed: pl.DataFrame, owner: Array, zone: ZoneInfo) -> None:
    for match in matches:
        match["gantries"] = []
    for row in passed.iter_rows(named=True):
        matches[owner[row["route"]]]["gantries"].append(
            {
                "gantry": row["point_id"],
                "name": row["name"],
                "time": _stamp(row["seconds"], zone),
                "lon": row["lon"],
                "lat": row["lat"],
                "confidence": round(row["sure"], 3),
                "direction_known": row["directed"],
                "virtual": bool(row["virtual"]),
                "opposite": row["opposite_id"],
            }
        )


def _add_lines(matches: list[Match], graph: Graph, routes: Routes, owner: Array) -> None:
    for match in matches:
        match["lines"] = []
    for route, (begin, end) in enumerate(routes.ends()):
        line = graph.line(routes.edge[routes.first[route] : routes.first[route + 1]], begin, end)
        matches[owner[route]]["lines"].append(line.round(7).tolist())


def _stamp(seconds: float, zone: ZoneInfo) -> str:
    return to_datetime(round(seconds) * 10**6).astimezone(zone).isoformat()
