"""Map matching."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from app.errors import BadInput
from app.extras import require
from app.writing import check_outputs, replacing
from workers.cli.audited import each_shown
from workers.cli.common import DateOrder, Encoding, Json, Sheet, adjusted, get_settings, opened
from workers.cli.output import print_json, print_object, print_rows, progress, say
from workers.cli.track_files import Datum, RoadsDatum, System, Tracks, read_points

if TYPE_CHECKING:
    from app.feed.mapping import Mapping
    from app.feed.registry import Registry
    from app.service.matching.history import Learnt
    from app.service.matching.views import Match
    from app.tracks.matching.gantries import Placed
    from app.tracks.matching.graph import Graph
    from app.tracks.matching.library import Library

commands = typer.Typer()
_ROADS = "A table of edges, GeoJSON or an OpenStreetMap extract."


@commands.command()
def match(
    tracks: Tracks,
    roads: Annotated[Path | None, typer.Option(help=_ROADS)] = None,
    stored: Annotated[str | None, typer.Option("--map", help="Or a map from `maps add`, with its routes.")] = None,
    history: Annotated[Path | None, typer.Option(help="Dense tracks on the same roads, to learn from.")] = None,
    library: Annotated[Path | None, typer.Option(help="Routes that match-library has learnt.")] = None,
    gantries: Annotated[
        list[Path] | None, typer.Option(help="List the gantries passed, from this file of gantries or segments.")
    ] = None,
    registry: Annotated[bool, typer.Option("--registry", help="List those of the stored registry.")] = False,
    charges: Annotated[bool, typer.Option("--charges", help="List those passed that the stored trips lack.")] = False,
    vehicle: Annotated[str | None, typer.Option(help="Whose trips; else the track's vehicle_id, else its id.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write the routes and gantries to this GeoJSON file.")] = None,
    reward: Annotated[Literal["best", "paper"], typer.Option(help="What a good path is.")] = "best",
    solver: Annotated[Literal["dp", "q-learning"], typer.Option(help="Both find the best; dp is faster.")] = "dp",
    datum: Datum = "wgs84",
    roads_datum: RoadsDatum = "wgs84",
    date_order: DateOrder = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    json: Json = False,
) -> None:
    """Find the roads that GPS tracks took, and the gantries that they passed."""
    require("gps")
    if bool(roads) == bool(stored):
        raise BadInput("say which roads: --roads FILE, or --map NAME for a stored map")
    if vehicle and not charges:
        raise BadInput("--vehicle names whose trips to compare with, so it needs --charges")
    check_outputs([out], [tracks, roads, history, library, *(gantries or ())])
    from app.feed.mapping import Mapping
    from app.service.matching.match import match_tracks
    from app.tracks.matching.library import Library, merge
    from app.tracks.matching.library_file import load_library
    from app.tracks.matching.matcher import Matcher

    points = read_points(tracks, datum, adjusted(Mapping(), date_order=date_order, encoding=encoding, sheet=sheet))
    with ExitStack() as stack:
        database = cache(lambda: stack.enter_context(opened()))
        if roads:
            graph, routes = _graph(roads, roads_datum), Library.empty()
        else:
            from app.service.tracks.maps import load_map

            graph, routes = load_map(database(), str(stored))
        if library:
            routes = merge([routes, load_library(library, graph)])
        if history:
            routes = _learn(history, graph, routes, datum, adjusted(Mapping(), date_order=date_order)).library
        declared = _declared(gantries) if gantries else None
        if charges or (registry and not gantries):
            from app.service.matching.charges import stored_registry, with_charges

            declared = declared or stored_registry(database())
        placed = _placed(graph, declared) if declared else None
        tell = stack.enter_context(progress("Matching")) if not json else lambda _: None
        matches = match_tracks(
            Matcher(graph, routes, reward),
            points,
            get_settings().timezone,
            solver=solver,
            gantries=placed,
            lines=out is not None,
            progress=lambda share: tell(f"Matching: {share:.0%}"),
        )
        if charges:
            matches = each_shown(with_charges(database(), matches, vehicle))
        if out:
            matches = _written(list(matches), out)
        if json:
            print_json(matches)
            return
        rows = list(map(_row, matches))
    print_rows(rows, False)


@commands.command("match-library")
def match_library(
    tracks: Tracks,
    roads: Annotated[Path, typer.Option(help=_ROADS)],
    library: Annotated[Path, typer.Option(help="The file to add the routes to. It is made if it is missing.")],
    datum: Datum = "wgs84",
    roads_datum: RoadsDatum = "wgs84",
    date_order: DateOrder = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    json: Json = False,
) -> None:
    """Learn the routes of dense tracks, and keep them for match --library."""
    require("gps")
    from app.feed.mapping import Mapping
    from app.tracks.matching.library_file import load_library, save_library

    check_outputs([library], [tracks, roads])
    mapping = adjusted(Mapping(), date_order=date_order, encoding=encoding, sheet=sheet)
    graph = _graph(roads, roads_datum)
    learnt = _learn(tracks, graph, load_library(library, graph) if library.exists() else None, datum, mapping)
    save_library(learnt.library, graph, library)
    print_object({"added": learnt.added, "routes": learnt.library.routes}, json)


def _graph(path: Path, datum: System) -> "Graph":
    from app.tracks.matching.graph import Graph
    from app.tracks.roads.files import read_roads

    return Graph(read_roads(path, datum))


def _learn(path: Path, graph: "Graph", library: "Library | None", datum: System, mapping: "Mapping") -> "Learnt":
    from app.service.matching.history import learn_routes

    points = read_points(path, datum, mapping)
    try:
        with progress("Learning routes") as tell:
            learnt = learn_routes(graph, points, library, lambda share: tell(f"Learning routes: {share:.0%}"))
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    if not learnt.usable:
        say(f"{path} has no route to learn from: that takes points on the roads, at most a minute apart.")
    return learnt


def _declared(paths: list[Path]) -> "Registry":
    import polars as pl

    from app.feed.files import expand
    from app.feed.mapping import Mapping
    from app.feed.registry import Registry, read_registry

    parts = [read_registry(path, Mapping()) for path in expand(paths)]
    return Registry(pl.concat(part.points for part in parts), pl.concat(part.segments for part in parts))


def _placed(graph: "Graph", registry: "Registry") -> "Placed":
    from app.tracks.matching.gantries import place_gantries

    placed = place_gantries(graph, registry)
    if placed.missing:
        names = ", ".join(placed.missing[:5])
        say(f"Gantries with no position or no road near them are left out: {len(placed.missing):,}, such as {names}.")
    return placed


def _written(matches: Iterable["Match"], path: Path) -> Iterator["Match"]:
    from app.service.matching.export import geojson

    with replacing(path) as draft, draft.open("wb") as stream:
        stream.writelines(geojson(matches))
    for found in matches:
        del found["lines"]
    return iter(matches)


def _row(found: "Match") -> dict[str, Any]:
    row: dict[str, Any] = {"track_id": found["track_id"], "status": found["status"], "confidence": found["confidence"]}
    row |= {"edges": len(found["edges"]), "length_m": found["length_m"]}
    if "gantries" in found:
        row["gantries"] = "\n".join(f"{one['time']} {one['name'] or one['gantry']}" for one in found["gantries"])
    if "charges" in found:
        row["stored_trips"] = [trip["trip_id"] for trip in found["charges"]["trips"]] or "none"
        row["not_charged"] = [one["gantry"] for one in found["charges"]["not_charged"]]
    return row | {"notes": "\n".join(found["notes"])}
