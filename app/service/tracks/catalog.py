"""Listing and removing the stored road maps, which needs no extra."""

from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from app.errors import NotFound
from app.feed.values import shown
from app.service.runtime import Runtime
from app.service.times import iso
from app.store.database import Lock
from app.store.road_maps import RoadMaps, Row

MapName = Annotated[str, Field(pattern=r"^\w[\w.-]*$", max_length=64, description="The map's name.", examples=["demo"])]


class MapView(TypedDict):
    """`routes` are those in its library. `bounds` are west, south, east and north."""

    name: str
    edges: int
    routes: int
    bounds: list[float]
    updated: str | None


class Learnt(MapView):
    """A route that the library has already is not `added`."""

    added: int
    warnings: list[str]


def list_maps(runtime: Runtime) -> list[MapView]:
    return [_view(runtime, row) for row in RoadMaps(runtime.database).describe()]


def describe_map(runtime: Runtime, name: str) -> MapView:
    return _view(runtime, find_map(runtime, name))


def remove_map(runtime: Runtime, name: str) -> MapView:
    with runtime.database.holding(Lock.MAPS):
        removed = describe_map(runtime, name)
        RoadMaps(runtime.database).remove(name)
    return removed


def find_map(runtime: Runtime, name: str) -> Row:
    return the_map(RoadMaps(runtime.database).describe(name), name)


def the_map(rows: list[Row], name: str) -> Row:
    if not rows:
        raise NotFound(f"there is no map {shown(name)}; `gantrycast maps add` stores one")
    return rows[0]


def _view(runtime: Runtime, row: Row) -> MapView:
    updated = iso(row["updated"], runtime.settings.timezone)
    return MapView(name=row["name"], edges=row["edges"], routes=row["routes"], bounds=row["bounds"], updated=updated)
