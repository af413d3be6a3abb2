"""Bodies in and out."""

from typing import Any

import msgspec
from fastapi import Request, Response
from starlette.requests import ClientDisconnect

from app.errors import BadInput, TooLarge
from app.feed.limits import MAX_REQUEST_BYTES, REQUEST_LIMIT

_encode = msgspec.json.Encoder().encode


def json_response(content: object, status: int = 200) -> Response:
    """Skips FastAPI's validation of what we made ourselves."""
    return Response(_encode(content), status, media_type="application/json")


async def limited_body(request: Request) -> bytes:
    """Refuse an oversized body as soon as that is known."""
    body, size = bytearray(), int(request.headers.get("content-length", 0))
    try:
        if size <= MAX_REQUEST_BYTES:
            async for chunk in request.stream():
                body += chunk
                if (size := len(body)) > MAX_REQUEST_BYTES:
                    break
    except ClientDisconnect:
        raise BadInput("the request was cut short") from None
    if size > MAX_REQUEST_BYTES:
        raise TooLarge(f"the request is larger than {REQUEST_LIMIT}: send it in parts")
    return bytes(body)


def json_content(schema: dict[str, Any], example: object) -> dict[str, Any]:
    """For the OpenAPI description of a body."""
    return {"content": {"application/json": {"schema": schema, "example": example}}}
