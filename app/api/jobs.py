"""Jobs, for operators."""

from typing import Annotated

from fastapi import Body, Path, Query, Request, Response

from app.api.access import router_for, services
from app.api.errors import documented
from app.service import jobs

router = router_for("operator", "jobs")
JobId = Annotated[int, Path(ge=0, lt=2**63)]
Before = Annotated[int | None, Query(ge=0, lt=2**63, description="The last id of the page before.")]


@router.post("/v1/jobs/rebuild", status_code=202, responses=documented())
def queue_rebuild(
    request: Request,
    response: Response,
    days: Annotated[int | None, Body(embed=True, ge=1, le=3660, examples=[28])] = None,
) -> jobs.Job:
    """Ask a `gantrycast nightly` process to build a model from the last `days` of the data."""
    job = jobs.queue_rebuild(services(request).runtime, days)
    response.headers["Location"] = f"{request.scope['root_path']}/v1/jobs/{job['id']}"
    return job


@router.get("/v1/jobs", responses=documented())
def list_jobs(
    request: Request,
    before: Before = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 30,
) -> list[jobs.Job]:
    """Rebuilds, newest first. `/v1/tracks/jobs` lists the other kinds."""
    return jobs.list_jobs(services(request).runtime, limit, before, ["rebuild"])


@router.get("/v1/jobs/{id}", responses=documented("not_found"))
def get_job(request: Request, id: JobId) -> jobs.Job:
    return jobs.get_job(services(request).runtime, id)


@router.post("/v1/jobs/{id}/cancel", responses=documented("not_found", "too_late"))
def cancel_job(request: Request, id: JobId) -> jobs.Job:
    """Stop a queued or running job. It publishes nothing."""
    return jobs.cancel_job(services(request).runtime, id)
