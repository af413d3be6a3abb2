"""What the routes on tracks and maps share: a file as the body, and an answer at once or as a job."""

from typing import Any, TypeVar

from fastapi import Request, Response
from pydantic import BaseModel, Field

from app.api.access import holder
from app.api.audited import shows
from app.api.errors import documented
from app.api.responses import json_response
from app.service.jobs import Job
from app.service.tracks.answerer import Answerer
from app.service.tracks.tasks import Task

MAX_UPLOAD_BYTES = 64 * 1024 * 1024
MEDIA = {"geojson": "application/geo+json", "csv": "text/csv", "runs-csv": "text/csv"}
_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
_POINT = {"track_id": "T1", "vehicle_id": "皖A12345_0", "time": "2022-02-26T08:31:02", "lon": 117.21, "lat": 31.82}
_POINTS = {"schema": {"type": ["array", "object"]}, "example": {"tracks": [_POINT]}}
ROADS_BODY = {"requestBody": {"required": True, "content": _FILE}}
TRACKS_BODY = {"requestBody": {"required": True, "content": {"application/json": _POINTS, **_FILE}}}
T = TypeVar("T", bound=BaseModel)


class Delivery(BaseModel):
    job: bool = Field(False, description="Queue it, however small it is.")


def other_formats(*formats: str) -> dict[int | str, dict[str, Any]]:
    return {200: {"content": {MEDIA[format]: {} for format in formats}}}


def outcomes(*formats: str) -> dict[int | str, dict[str, Any]]:
    queued = {"model": Job, "description": "It was queued. `Location` has the job's address."}
    errors = documented("bad_input", "not_installed", "not_found", "too_many_jobs")
    return {**other_formats(*formats), 202: queued, **errors}


def task_in(query: BaseModel, kind: type[T], **more: object) -> T:
    return kind(**query.model_dump(include={*kind.model_fields}, exclude_unset=True), **more)


async def answer(request: Request, task: Task, delivery: Delivery, format: str = "json") -> Response:
    answerer: Answerer = request.scope["state"]["answerer"]
    request.scope["upload"] = True
    outcome = await answerer.answer(task, await request.body(), format, holder(request).id, delivery.job)
    if isinstance(outcome, tuple):
        shows(request, outcome[1])
        return Response(outcome[0], **headers_for(format))
    response = json_response(outcome, 202)
    response.headers["Location"] = f"{request.scope['root_path']}/v1/tracks/jobs/{outcome['id']}"
    return response


def headers_for(format: str) -> dict[str, Any]:
    name = "runs" if format == "runs-csv" else "corridors"
    saved = {"Content-Disposition": f'attachment; filename="{name}.csv"'} if format.endswith("csv") else {}
    return {"media_type": MEDIA.get(format, "application/json"), "headers": saved}
