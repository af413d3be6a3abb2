"""Stored road maps."""

from typing import Annotated

from fastapi import Path, Query, Request, Response
from pydantic import Field

from app.api.access import router_for, services
from app.api.errors import documented
from app.api.responses import json_response
from app.api.uploads import MAX_UPLOAD_BYTES, ROADS_BODY, TRACKS_BODY, Delivery, answer, outcomes, task_in
from app.service.tracks import catalog
from app.service.tracks.drawing import Drawing, draw_roads
from app.service.tracks.tasks import RoadsTask, RoutesTask, Upload

router = router_for("viewer", "maps")
operator_router = router_for("operator", "maps")
upload_router = router_for("operator", "maps", most_bytes=MAX_UPLOAD_BYTES)
Name = Annotated[catalog.MapName, Path()]


class RoutesQuery(Upload, Delivery):
    pass


class RoadsQuery(Upload, Delivery):
    replace: bool = Field(False, description="Let these roads take the place of other ones, whose routes are lost.")


@router.get("/v1/maps", responses=documented())
def list_maps(request: Request) -> list[catalog.MapView]:
    return catalog.list_maps(services(request).runtime)


@router.get("/v1/maps/{map}/roads", response_model=Drawing, responses=documented("bad_input", "not_found"))
def show_roads(
    request: Request,
    map: Name,
    box: Annotated[str | None, Query(description="`west,south,east,north`; else the whole map.")] = None,
    limit: Annotated[int, Query(ge=2, le=100_000, description="Of vertices.")] = 40_000,
) -> Response:
    """The roads that reach into a box, as one GeoJSON feature, thinned to what a screen shows."""
    return json_response(draw_roads(services(request).runtime, map, box, limit))


@upload_router.put("/v1/maps/{map}", response_model=catalog.MapView, responses=outcomes(), openapi_extra=ROADS_BODY)
async def put_map(request: Request, map: Name, query: Annotated[RoadsQuery, Query()]) -> Response:
    """The body is a table of edges, GeoJSON or an OpenStreetMap extract. Safe to repeat."""
    return await answer(request, task_in(query, RoadsTask, map=map), query)


@upload_router.post(
    "/v1/maps/{map}/routes", response_model=catalog.Learnt, responses=outcomes(), openapi_extra=TRACKS_BODY
)
async def add_routes(request: Request, map: Name, query: Annotated[RoutesQuery, Query()]) -> Response:
    """Add the routes of dense tracks to the map's library, which guides matching. Safe to repeat."""
    return await answer(request, task_in(query, RoutesTask, map=map), query)


@operator_router.delete("/v1/maps/{map}", responses=documented("not_found"))
def delete_map(request: Request, map: Name) -> catalog.MapView:
    """With its library."""
    return catalog.remove_map(services(request).runtime, map)
