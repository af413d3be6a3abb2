"""Erasing a vehicle, and the record of who did what."""

from typing import Annotated

from fastapi import Query, Request

from app.api.access import router_for, services
from app.api.errors import documented
from app.service import erasure
from app.service.audit import search
from app.service.fields import Name

router = router_for("operator", "privacy")


@router.get("/v1/audit", responses=documented("bad_input"))
def search_audit(request: Request, query: Annotated[search.AuditQuery, Query()]) -> search.AuditPage:
    """Who looked up which vehicle, and who changed what."""
    services(request).lookups.flush()
    return search.search_audit(services(request).runtime, query)


@router.get("/v1/vehicles/{vehicle_id:path}/erasure", responses=documented("bad_input"))
def preview_erasure(request: Request, vehicle_id: Name) -> erasure.Erasure:
    """What erasing a vehicle would remove. It changes nothing."""
    return erasure.erase_vehicle(services(request).runtime, vehicle_id, dry_run=True)


@router.post("/v1/vehicles/{vehicle_id:path}/erase", responses=documented("bad_input"))
def erase_vehicle(request: Request, vehicle_id: Name) -> erasure.Erasure:
    """Remove a vehicle from Postgres and Redis. It cannot be undone. A plate without its colour is all colours."""
    services(request).lookups.flush()
    return erasure.erase_vehicle(services(request).runtime, vehicle_id, dry_run=False)
