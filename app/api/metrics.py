"""Metrics for Prometheus, and the timing of requests."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from time import perf_counter

from fastapi import FastAPI, Request, Response
from prometheus_client import (
    PROCESS_COLLECTOR,
    Histogram,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.core import Metric
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.access import router_for, services
from app.api.audited import Handler
from app.api.errors import documented
from app.errors import Unavailable
from app.service.metrics import gauge, gauges, shared_metrics
from app.service.runtime import Runtime

BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
METHODS = frozenset(("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"))
TEXT_FORMAT = "text/plain; version=0.0.4"
PROBE_SECONDS, SCRAPE_SECONDS = 2, 6  # together, less than Prometheus waits

router = router_for("viewer", "health")


def add_metrics(app: FastAPI) -> None:
    """Time the requests."""
    disable_created_metrics()  # type: ignore[no-untyped-call]
    app.state.latency = Histogram(
        "gantrycast_request_seconds",
        "Until the answer begins.",
        ["route", "method", "status"],
        registry=None,
        buckets=BUCKETS,
    )
    app.add_middleware(_timed, app.state.latency)


def _timed(app: ASGIApp, latency: Histogram) -> ASGIApp:
    """The label is the route's template, never the path, which may hold a plate."""
    observers: dict[tuple[str, str, int], Callable[[float], None]] = {}

    def observe(scope: Scope, status: int, began: float) -> None:
        route, method = getattr(scope.get("route"), "path_format", "none"), scope["method"]
        labels = route, method if method in METHODS else "other", status
        if (observer := observers.get(labels)) is None:
            observer = observers[labels] = latency.labels(*labels).observe
        observer(perf_counter() - began)

    async def timed(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await app(scope, receive, send)
        began, answered = perf_counter(), False

        def sending(message: Message) -> Awaitable[None]:
            nonlocal answered
            if not answered:
                answered = True
                observe(scope, message["status"], began)
            return send(message)

        try:
            return await app(scope, receive, sending)
        except Exception:
            if not answered:
                observe(scope, 500, began)
            raise

    return timed


class _AlwaysAnswers(router.route_class):  # type: ignore[name-defined,misc]
    """Without Postgres no key can be checked. The answer is then only what `/readyz` tells everybody."""

    def get_route_handler(self) -> Handler:
        guarded: Handler = super().get_route_handler()

        async def answering(request: Request) -> Response:
            try:
                return await asyncio.wait_for(guarded(request), SCRAPE_SECONDS)
            except (Unavailable, TimeoutError):
                return _exposition(await _servers(services(request).runtime), None)

        return answering


router.route_class = _AlwaysAnswers


@router.get("/metrics", response_class=Response, responses=documented())
async def metrics(request: Request) -> Response:
    """In Prometheus's text format. It also answers while Postgres or Redis is down, and says which."""
    runtime, predictor = services(request).runtime, services(request).transit.follower.predictor
    if not (servers := await _servers(runtime))["postgres"]:
        return _exposition(servers, None)
    shared = await asyncio.to_thread(shared_metrics, runtime, servers["redis"])
    version = gauge("model_version", "The model in use here; 0 for none.", predictor.version if predictor else 0)
    return _exposition(servers, [*shared, version, *request.app.state.latency.collect(), *PROCESS_COLLECTOR.collect()])


async def _servers(runtime: Runtime) -> dict[str, bool]:
    async def answers(probe: Callable[[], object]) -> bool:
        try:
            await asyncio.wait_for(asyncio.to_thread(probe), PROBE_SECONDS)
        except (Unavailable, TimeoutError):
            return False
        return True

    postgres, redis = await asyncio.gather(answers(runtime.models.current), answers(runtime.cache.ping))
    return {"postgres": postgres, "redis": redis}


@dataclass(frozen=True)
class _Collected:
    metrics: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


def _exposition(servers: dict[str, bool], rest: list[Metric] | None) -> Response:
    always = [
        gauges("server_up", "1 if it answers this process.", "server", servers),
        gauge("metrics_complete", "0 if the other metrics could not be had.", rest is not None),
    ]
    return Response(generate_latest(_Collected(always + (rest or []))), media_type=TEXT_FORMAT)
