"""Map matching and route families, and the jobs that large inputs become."""

from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.responses import StreamingResponse

from app.api.access import holder, router_for, services
from app.api.audited import shows
from app.api.errors import documented
from app.api.jobs import Before, JobId
from app.api.uploads import (
    MAX_UPLOAD_BYTES,
    TRACKS_BODY,
    Delivery,
    answer,
    headers_for,
    other_formats,
    outcomes,
    task_in,
)
from app.errors import BadInput
from app.service.jobs import Job, cancel_job
from app.service.linking.views import Found
from app.service.tracks import queue, tasks
from app.service.tracks.catalog import Learnt, MapView

router = router_for("viewer", "tracks")
upload_router = router_for("viewer", "tracks", most_bytes=MAX_UPLOAD_BYTES)


class MatchQuery(tasks.MatchTask, Delivery):
    format: tasks.MatchFormat = "json"


class CorridorsDelivery(Delivery):
    format: tasks.Format = "json"


class TrackCorridorsQuery(tasks.TrackCorridorsTask, CorridorsDelivery):
    pass


@upload_router.post("/v1/match", response_model=tasks.Matches, responses=outcomes("geojson"), openapi_extra=TRACKS_BODY)
async def match_tracks(request: Request, query: Annotated[MatchQuery, Query()]) -> Response:
    """The roads and gantries that tracks took on a stored map. The body is any file of tracks, or JSON points."""
    if query.vehicle and not query.charges:
        raise BadInput("`vehicle` names whose trips to compare with, so it needs `charges`")
    return await answer(request, task_in(query, tasks.MatchTask), query, query.format)


@upload_router.post(
    "/v1/corridors/tracks",
    response_model=tasks.Families | tasks.Runs,
    responses=outcomes("geojson", "csv"),
    openapi_extra=TRACKS_BODY,
)
async def corridors_of_tracks(request: Request, query: Annotated[TrackCorridorsQuery, Query()]) -> Response:
    """The distinct routes that tracks take from one region to another. The formats `runs…` give each run's family."""
    return await answer(request, task_in(query, tasks.TrackCorridorsTask), query, query.format)


@router.post("/v1/corridors/trips", response_model=tasks.Families | tasks.Runs, responses=outcomes("geojson", "csv"))
async def corridors_of_trips(
    request: Request, task: tasks.TripCorridorsTask, query: Annotated[CorridorsDelivery, Query()]
) -> Response:
    """The same for the stored trips between two stations, gantries or regions."""
    return await answer(request, task, query, query.format)


@router.get("/v1/tracks/jobs", responses=documented())
def list_track_jobs(
    request: Request, before: Before = None, limit: Annotated[int, Query(ge=1, le=1000)] = 30
) -> list[Job]:
    """Those that this key made, or for an operator all. Newest first."""
    return queue.own_jobs(services(request).runtime, holder(request), limit, before)


@router.get("/v1/tracks/jobs/{id}", responses=documented("not_found"))
def get_track_job(request: Request, id: JobId) -> Job:
    return queue.own_job(services(request).runtime, holder(request), id)


@router.get(
    "/v1/tracks/jobs/{id}/result",
    response_model=tasks.Matches | tasks.Families | tasks.Runs | Found | Learnt | MapView,
    responses=other_formats("geojson", "csv") | documented("bad_input", "not_found", "no_result"),
)
def get_track_result(request: Request, id: JobId, format: tasks.Format = "json") -> Response:
    """What the request would have answered at once, in any of its formats."""
    result = queue.result_of(services(request).runtime, get_track_job(request, id), format)
    shows(request, result.subjects)
    response = StreamingResponse(result.parts, **headers_for(format))
    response.headers["Content-Length"] = str(result.size)
    return response


@router.post("/v1/tracks/jobs/{id}/cancel", responses=documented("not_found", "too_late"))
def cancel_track_job(request: Request, id: JobId) -> Job:
    return cancel_job(services(request).runtime, get_track_job(request, id)["id"])


@router.delete("/v1/tracks/jobs/{id}", responses=documented("not_found", "too_late"))
def delete_track_job(request: Request, id: JobId) -> Job:
    """Remove it with its result before it expires. One that has not ended is cancelled."""
    return queue.remove_job(services(request).runtime, get_track_job(request, id))
