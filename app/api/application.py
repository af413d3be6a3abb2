"""The FastAPI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp, Receive, Scope, Send

from app.api import (
    alerts,
    health,
    jobs,
    links,
    maps,
    models,
    network,
    orders,
    outlook,
    predictions,
    privacy,
    reads,
    rejects,
    tracks,
    travel,
    trips,
)
from app.api.access import SECURITY_SCHEMES, Services
from app.api.errors import handle_errors, with_body_errors
from app.api.metrics import add_metrics
from app.api.pages import add_dashboard
from app.service.alerts.stream import open_stream
from app.service.alerts.watch import watching
from app.service.audit.trail import recording
from app.service.keys import Roles
from app.service.runtime import Runtime
from app.service.tracks.answerer import Answerer
from app.service.transit import open_transit

DESCRIPTION = """Where a vehicle in transit goes next, where it leaves and when.

Send a key as `Authorization: Bearer KEY`. A viewer reads, a feeder posts reads, and an operator may do everything.
Times without an offset are in the service's time zone."""


def create_app(runtime: Runtime) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[dict[str, object]]:
        async with open_transit(runtime) as transit, open_stream(runtime) as stream:
            with watching(runtime) as watch, recording(runtime) as lookups, closing(Answerer(runtime)) as answerer:
                yield {
                    "services": Services(runtime, transit, Roles(runtime), watch, stream, lookups),
                    "answerer": answerer,
                }

    settings = runtime.settings
    app = FastAPIOffline(
        title="Gantrycast",
        version=version("gantrycast"),
        description=DESCRIPTION,
        redoc_url=None,
        lifespan=lifespan,
        swagger_ui_parameters={"validatorUrl": None},
        telemetry={"tracing": False, "metrics": False, "logs": False},  # paths hold plates
    )
    own = list(app.router.routes)
    routers = (
        predictions.router,
        reads.router,
        links.router,
        links.upload_router,
        trips.router,
        outlook.router,
        network.router,
        travel.router,
        tracks.router,
        tracks.upload_router,
        maps.router,
        maps.upload_router,
        maps.operator_router,
        alerts.stream_router,
        alerts.router,
        alerts.operator_router,
        orders.router,
        orders.operator_router,
        models.router,
        models.operator_router,
        jobs.router,
        rejects.router,
        privacy.router,
        health.router,
        health.open_router,
    )
    app.router.routes[:] = [route for router in routers for route in router.routes] + own  # the hot path first
    add_dashboard(app)
    add_metrics(app)
    handle_errors(app)
    if settings.path_prefix:
        app.add_middleware(_under_prefix, settings.path_prefix)
    if settings.allowed_origins:
        app.add_middleware(
            CORSMiddleware, allow_origins=settings.allowed_origins, allow_methods=["*"], allow_headers=["*"]
        )

    describe = app.openapi

    def completed() -> dict[str, Any]:
        description = describe()
        description["components"]["securitySchemes"] = SECURITY_SCHEMES
        for path in description["paths"].values():
            for method, operation in path.items():
                operation["security"] = [{"key": []}] if "401" in operation["responses"] else []
                if operation["security"] and method != "get":
                    operation["responses"] = with_body_errors(operation["responses"])
        return description

    app.openapi = completed  # type: ignore[method-assign]
    return app


def _under_prefix(app: ASGIApp, prefix: str) -> ASGIApp:
    """Routes answer with or without the prefix, so it does not matter whether a proxy strips it."""

    async def prefixed(scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "")
        scope.update(root_path=prefix, path=path if f"{path}/".startswith(f"{prefix}/") else prefix + path)
        await app(scope, receive, send)

    return prefixed
