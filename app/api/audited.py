"""Puts every route that takes a key on the audit record, with no help from the route.

A route that only operators may call, by any method but GET, is a change. Any other is a look-up of the vehicles and
trips that its parameters and its answer name. Feeding reads is neither.
"""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from typing import Any

import msgspec
from fastapi import Request, Response

from app.service.audit.subjects import NOBODY, Subject, asked_for
from app.service.audit.trail import Actor, Change, Lookups
from app.service.runtime import Runtime
from app.store.keys import Holder

Handler = Callable[[Request], Coroutine[Any, Any, Response]]

IN_BULK = ("GET /v1/rejects", "GET /v1/audit")  # they show many plates, and are recorded without them
CHOICES = ("action", "name")  # path parameters that say what is done, and not to what


async def look_up(request: Request, handler: Handler, lookups: Lookups, held: Holder, action: str) -> Response:
    """One that is refused or finds nothing is recorded too."""
    scope, answer = request.scope, b""
    scope["action"] = action
    try:
        response = await handler(request)
        if "shown" not in scope and action not in IN_BULK:
            answer = _naming(response)
        return response
    finally:
        named = scope.get("shown") or asked_for(_parameters(request)) or ([NOBODY] if action in IN_BULK else [])
        if named or answer:
            lookups.note(held.name, held.id, action, named, answer)


def shows(request: Request, subjects: Sequence[Subject]) -> None:
    """Spares a busy route the search of its answer."""
    request.scope["shown"] = subjects


async def change(request: Request, handler: Handler, runtime: Runtime, held: Holder, action: str) -> Response:
    parameters = _parameters(request)
    for name in request.path_params.keys() & CHOICES:
        if parameters[name].isascii() and parameters[name].isalpha():
            action = action.replace(f"{{{name}}}", parameters.pop(name)[:40])
    record = await asyncio.to_thread(Change, runtime, Actor(held.name, held.id), action, parameters)
    try:
        response = await handler(request)
    except Exception:
        await asyncio.to_thread(record.end, "failed")
        raise
    record.learn(_json(getattr(response, "body", b"")))
    given = None if "upload" in request.scope else _json(await request.body())  # tracks stay out of the record
    await asyncio.to_thread(record.end, "done", given if isinstance(given, dict) else None)
    return response


def _parameters(request: Request) -> dict[str, Any]:
    """Those of the path come first, and no others can push them out of the record."""
    path = request.path_params
    return path | {name: value for name, value in request.query_params.items() if name not in path}


def _naming(response: Response) -> bytes:
    """Its body, if that is JSON which names a vehicle or a trip."""
    body = bytes(getattr(response, "body", b"")) if response.media_type == "application/json" else b""
    return body if b'"vehicle_id"' in body or b'"trip_id"' in body else b""


def _json(body: bytes) -> object:
    try:
        return msgspec.json.decode(body)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
