"""Records that could not be read, for operators."""

from typing import Annotated

from fastapi import Body, Query, Request

from app.api.access import router_for, services
from app.api.errors import documented
from app.service import rejects
from app.service.ingest import Counts

router = router_for("operator", "rejects")


@router.get("/v1/rejects", responses=documented())
def list_rejects(
    request: Request,
    after: Annotated[int, Query(ge=0, lt=2**63, description="The last id of the page before.")] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> list[rejects.RejectView]:
    """Records that could not be read, oldest first."""
    return rejects.list_rejects(services(request).runtime, after, limit)


@router.post("/v1/rejects/retry", responses=documented())
def retry_rejects(request: Request, ids: Annotated[list[int] | None, Body(embed=True)] = None) -> Counts:
    """Read these rejects, or all, again under the settings that this process started with."""
    return rejects.retry_rejects(services(request).runtime, ids)
