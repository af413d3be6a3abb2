"""One schema for every error."""

from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from typing_extensions import TypedDict

from app.api.responses import json_response
from app.errors import GantrycastError
from app.prediction.answer import Problem

STATUSES = {
    "bad_input": 400,
    "not_installed": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "unknown_trip": 404,
    "unknown_vehicle": 404,
    "unknown_point": 404,
    "no_route": 404,
    "ambiguous_vehicle": 409,
    "ambiguous_point": 409,
    "no_earlier_model": 409,
    "no_result": 409,
    "too_late": 409,
    "trip_ended": 410,
    "too_large": 413,
    "invalid_request": 422,
    "unseen_gantry": 422,
    "too_many_jobs": 429,
    "no_model": 503,
    "unavailable": 503,
}
_OF_BODIES = ("bad_input", "too_large")
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "30"}, 503: {"Retry-After": "5"}}


class Error(TypedDict):
    error: Problem


def documented(*codes: str) -> dict[int | str, dict[str, Any]]:
    """The OpenAPI description of a route's errors, besides those that any route with a key can give."""
    by_status: dict[int, list[str]] = {}
    for code in ("unauthorized", "forbidden", "invalid_request", "unavailable", *codes):
        by_status.setdefault(STATUSES[code], []).append(f"`{code}`")
    return {status: {"model": Error, "description": " or ".join(names)} for status, names in sorted(by_status.items())}


def with_body_errors(responses: dict[str, Any]) -> dict[str, Any]:
    """Adds to a route's finished description what any request with a body can give."""
    return {str(STATUSES[code]): responses["401"] | {"description": f"`{code}`"} for code in _OF_BODIES} | responses


def handle_errors(app: FastAPI) -> None:
    for kind in (GantrycastError, RequestValidationError, ValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _respond)


async def _respond(_request: Request, error: Exception) -> Response:
    match error:
        case GantrycastError():
            code, message, status = error.code, str(error), STATUSES.get(error.code, 400)
        case RequestValidationError() | ValidationError():
            causes = [f"{'.'.join(map(str, one['loc'])) or 'body'}: {one['msg']}" for one in error.errors()[:5]]
            code, message, status = "invalid_request", "; ".join(causes), 422
        case HTTPException(status_code=400):  # FastAPI's, for a body that is not text or is nested too deeply
            code, message, status = "bad_input", f"the request is not valid JSON ({error.__cause__})", 400
        case HTTPException():
            code, message, status = error.detail.lower().replace(" ", "_"), error.detail, error.status_code
        case _:
            code, message, status = "internal_error", "the server failed; its log has the cause", 500
    response = json_response({"error": {"code": code, "message": message}}, status)
    response.headers.update(getattr(error, "headers", None) or _HEADERS.get(status, {}))
    return response
