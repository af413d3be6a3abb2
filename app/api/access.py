"""Who may call what, and what a route is given."""

from dataclasses import dataclass
from typing import TypeVar

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute

from app.api import audited
from app.api.responses import SMALL_BODY_BYTES, with_body
from app.errors import GantrycastError
from app.service.alerts.stream import Stream
from app.service.alerts.watch import Watch
from app.service.audit.subjects import distinct, shown_in
from app.service.audit.trail import Lookups
from app.service.keys import Role, Roles
from app.service.runtime import Runtime
from app.service.transit import Transit
from app.store.keys import Holder

T = TypeVar("T")
SECURITY_SCHEMES = {"key": {"type": "http", "scheme": "bearer", "description": "From `gantrycast keys create`."}}


class Unauthorized(GantrycastError):
    code = "unauthorized"


class Forbidden(GantrycastError):
    code = "forbidden"


@dataclass(frozen=True)
class Services:
    runtime: Runtime
    transit: Transit
    roles: Roles
    watch: Watch
    stream: Stream
    lookups: Lookups


def services(request: Request) -> Services:
    found: Services = request.scope["state"]["services"]
    return found


def holder(request: Request) -> Holder:
    found: Holder = request.scope["holder"]
    return found


def streamed(request: Request, part: T) -> T:
    """Put a part of a streamed answer on the audit record, which sees only whole answers by itself."""
    held = holder(request)
    services(request).lookups.note(held.name, held.id, request.scope["action"], list(distinct(shown_in(part))))
    return part


def router_for(role: Role, tag: str, takes_token: bool = False, most_bytes: int = SMALL_BODY_BYTES) -> APIRouter:
    """Its routes need a key of this role, or an operator's. The key is checked before the body is read."""

    class GuardedRoute(APIRoute):
        def get_route_handler(self) -> audited.Handler:
            handler = super().get_route_handler()
            method = min(self.methods or ["GET"])
            action, is_change = f"{method} {self.path_format}", role == "operator" and method != "GET"

            async def guarded(request: Request) -> Response:
                scheme, _, key = request.headers.get("authorization", "").partition(" ")
                if scheme.lower() == "bearer" and key:
                    if not (held := await services(request).roles.of(key.strip())):
                        raise Unauthorized("the key is unknown or revoked")
                elif takes_token and (token := request.query_params.get("token")):
                    if not (held := await services(request).roles.of_token(token)):
                        raise Unauthorized("the token is wrong or has expired; `POST /v1/alerts/token` gives one")
                else:
                    raise Unauthorized("send a key as `Authorization: Bearer KEY`; `gantrycast keys create` makes one")
                if held.role != role and held.role != "operator":
                    raise Forbidden(f"this needs a key with the role {role}, not {held.role}")
                request.scope["holder"] = held
                if method != "GET":
                    request = await with_body(request, most_bytes)
                if is_change:
                    return await audited.change(request, handler, services(request).runtime, held, action)
                return await audited.look_up(request, handler, services(request).lookups, held, action)

            return guarded

    return APIRouter(route_class=GuardedRoute, tags=[tag])
