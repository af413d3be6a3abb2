"""Model versions and their live accuracy."""

from typing import Annotated

from fastapi import Path, Query, Request

from app.api.access import router_for, services
from app.api.errors import documented
from app.service import models

router = router_for("viewer", "models")
operator_router = router_for("operator", "models")
Limit = Annotated[int, Query(ge=1, le=1000)]
Version = Annotated[int, Path(ge=0, lt=2**31)]


@router.get("/v1/models", responses=documented())
def list_models(request: Request, limit: Limit = 30) -> list[models.ModelView]:
    """Newest first."""
    return models.list_models(services(request).runtime, limit)


@router.get("/v1/models/accuracy", responses=documented())
def live_accuracy(request: Request, limit: Limit = 30) -> list[models.Accuracy]:
    """How sampled live predictions turned out, by day and version."""
    return models.live_accuracy(services(request).runtime, limit)


@router.get("/v1/models/{version}", responses=documented("not_found"))
def show_model(request: Request, version: Version) -> models.ModelView:
    """With its classes and bands in words."""
    return models.show_model(services(request).runtime, version)


@operator_router.post("/v1/models/{version}/promote", responses=documented("not_found"))
def promote_model(request: Request, version: Version) -> models.ModelView:
    """Make a version current, even one that was held back."""
    promoted = models.promote_model(services(request).runtime, version)
    services(request).transit.follower.follow()
    return promoted


@operator_router.post("/v1/models/rollback", responses=documented("no_earlier_model"))
def roll_back_model(request: Request) -> models.ModelView:
    """Go back to the version that was current before this one."""
    restored = models.roll_back_model(services(request).runtime)
    services(request).transit.follower.follow()
    return restored
