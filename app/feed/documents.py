"""Finds the records in JSON: one object, an array, an envelope, or any of these on each line."""

import json
from typing import Any

import msgspec

from app.feed.values import SET_ENCODING, tidy

_decode = msgspec.json.Decoder().decode
_decode_array = msgspec.json.Decoder(list[msgspec.Raw]).decode
_decode_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_FAILURES = (msgspec.MsgspecError, ValueError, RecursionError)


class BadJson(ValueError):
    """The message is the reason of a reject."""


def decode(data: bytes) -> Any:
    try:
        return _decode(data)
    except _FAILURES as error:
        return _decode_leniently(data, error)


def _decode_leniently(data: bytes, error: Exception) -> Any:
    """Producers write NaN, raw control characters and half surrogate pairs, none of which strict JSON allows."""
    try:
        value = json.loads(data.decode().rstrip("\0"), strict=False, parse_constant=lambda _: None)
        return _decode(
            json.dumps(value, ensure_ascii=False).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        )
    except UnicodeDecodeError:
        raise BadJson(f"the record is not UTF-8 text; {SET_ENCODING}") from None
    except _FAILURES:
        raise BadJson(
            f"the record is not valid JSON ({tidy(str(error)).removeprefix('JSON is malformed: ')})"
        ) from None


def unpack(data: bytes, envelope: str | None) -> list[bytes] | None:
    """The records of an array or envelope. None for anything else, which is then one record, readable or not."""
    start = data.lstrip()[:1]
    if start != b"[" and not (envelope and start == b"{"):
        return None
    try:
        return _unpack(data, envelope)
    except _FAILURES:
        try:
            return _unpack(msgspec.json.encode(decode(data)), envelope)
        except _FAILURES:
            return None


def _unpack(data: bytes, envelope: str | None) -> list[bytes] | None:
    if data.lstrip()[:1] == b"[":
        items = [bytes(item) for item in _decode_array(data)]
        if not envelope:
            return items
        return [record for item in items for record in (_or_itself(item, envelope) if item[:1] == b"{" else [item])]
    for key in (envelope or "").split("."):
        inner = _decode_object(data).get(key) if data.lstrip()[:1] == b"{" else None
        if inner is None:
            return None
        data = bytes(inner)
        if data[:1] == b'"':  # JSON carried as a string
            data = _decode(data).encode()
    return [bytes(item) for item in _decode_array(data)] if data.lstrip()[:1] == b"[" else [data]


def _or_itself(data: bytes, envelope: str | None) -> list[bytes]:
    records = unpack(data, envelope)
    return [data] if records is None else records


def split(data: bytes, envelope: str | None) -> list[bytes] | None:
    """As `unpack`, for a message or request, which may also be JSON Lines."""
    records = unpack(data, envelope)
    if records is not None or b"\n" not in data.strip() or is_json(data):
        return records
    lines = [line for line in data.splitlines() if line.strip()]
    if not are_json_lines(lines):
        return None
    return [record for line in lines for record in _or_itself(line, envelope)]


def are_json_lines(lines: list[bytes]) -> bool:
    """Whether these first lines each hold a document, some perhaps broken, rather than one document between them."""
    first = lines[0].strip()
    if is_json(first):
        return True
    opens = first.endswith((b"[", b"{")) or (first.startswith(b"[") and first.endswith(b","))
    return not opens and any(line[:1] == b"{" and is_json(line) for line in lines[1:20])


def is_json(data: bytes) -> bool:
    try:
        decode(data.decode(errors="replace").encode())
    except BadJson:
        return False
    return True
