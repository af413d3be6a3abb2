"""Stored road maps."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.extras import require
from workers.cli.common import DateOrder, Encoding, Json, Sheet, checked, opened
from workers.cli.output import print_object, print_rows, progress, say
from workers.cli.track_files import Datum, RoadsDatum, Tracks

if TYPE_CHECKING:
    from app.service.tracks.tasks import Upload

maps = typer.Typer(help="Road maps that are stored for the API, each with a library of past routes.")
Name = Annotated[str, typer.Argument(metavar="NAME")]


@maps.command()
def add(
    name: Name,
    roads: Annotated[Path, typer.Argument(metavar="ROADS", help="Edges, GeoJSON or an OpenStreetMap extract.")],
    replace: Annotated[bool, typer.Option("--replace", help="Replace other roads, and lose their routes.")] = False,
    datum: RoadsDatum = "wgs84",
    encoding: Encoding = None,
    sheet: Sheet = None,
    json: Json = False,
) -> None:
    """Store roads under a name."""
    require("gps")
    from app.service.tracks.maps import store_roads
    from app.service.tracks.tasks import RoadsTask

    task = checked(RoadsTask, map=name, replace=replace, datum=datum, encoding=encoding, sheet=sheet)
    _change(store_roads, task, roads, json)


@maps.command()
def learn(
    name: Name,
    tracks: Tracks,
    datum: Datum = "wgs84",
    date_order: DateOrder = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    json: Json = False,
) -> None:
    """Add the routes of dense tracks to a map's library."""
    require("gps")
    from app.service.tracks.maps import add_routes
    from app.service.tracks.tasks import RoutesTask

    task = checked(RoutesTask, map=name, datum=datum, date_order=date_order, encoding=encoding, sheet=sheet)
    _change(add_routes, task, tracks, json)


@maps.command("list")
def list_(json: Json = False) -> None:
    """List the maps."""
    from app.service.tracks.catalog import list_maps

    with opened() as runtime:
        print_rows(list_maps(runtime), json, empty="No maps.")


@maps.command()
def remove(name: Name, json: Json = False) -> None:
    """Remove a map with its library."""
    from app.service.tracks.catalog import remove_map

    with opened() as runtime:
        print_object(remove_map(runtime, name), json)


def _change(change: Callable[..., Any], task: "Upload", path: Path, json: bool) -> None:
    with opened() as runtime, progress("Reading") as show:
        changed = change(runtime, task, path, lambda step, share: show(f"{step.capitalize()} ({share:.0%})"))
    for warning in changed.pop("warnings", ()):
        say(warning)
    print_object(changed, json)
