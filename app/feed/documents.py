"""Finds the records in JSON: one object, an array, an envelope, or any of these on each line."""

import io
import json
from collections.abc import Callable, Iterable
from itertools import chain, islice
from typing import Any

import msgspec

from app.errors import TooLarge
from app.feed.limits import COUNT_LIMIT, MAX_JSON_VALUES, MAX_RECORD_BYTES, MAX_REQUEST_RECORDS, RECORD_TOO_LARGE
from app.feed.values import SET_ENCODING, tidy

SET_ENVELOPE = "set `envelope` in the feed's settings"

_decode = msgspec.json.Decoder().decode
_decode_array = msgspec.json.Decoder(list[msgspec.Raw]).decode
_decode_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_FAILURES = (msgspec.MsgspecError, ValueError, RecursionError)
_TELLING_LINES = 20
_TOO_MANY = f"the request holds more than {COUNT_LIMIT}: send it in parts"
_PACKED = (b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\x04\x22\x4d\x18", b"PK\x03\x04")  # gzip, zstd, lz4, zip


class BadJson(ValueError):
    """The message is the reason of a reject."""


def check_values(data: bytes) -> None:
    """Refuse a request that would take too much memory once decoded."""
    if is_crowded(data):
        raise TooLarge(_TOO_MANY)


def is_crowded(data: bytes) -> bool:
    return len(data) > MAX_JSON_VALUES and sum(map(data.count, b",[{")) > MAX_JSON_VALUES


def decode_record(data: bytes) -> dict[Any, Any]:
    if len(data) > MAX_RECORD_BYTES:
        raise BadJson(f"{RECORD_TOO_LARGE}; if it wraps many records, {SET_ENVELOPE}, and keep within {COUNT_LIMIT}")
    if not data:
        raise BadJson("the message is empty")
    try:
        record = _decode(data)
    except _FAILURES as error:
        record = _decode_leniently(data, error)
    if type(record) is not dict:
        raise BadJson("the record is not a JSON object")
    return record


def decode(data: bytes) -> Any:
    try:
        return _decode(data)
    except _FAILURES as error:
        return _decode_leniently(data, error)


def _decode_leniently(data: bytes, error: Exception) -> Any:
    """Producers write NaN, raw control characters and half surrogate pairs, none of which strict JSON allows."""
    if data.startswith(_PACKED):
        raise BadJson("the record is compressed, or is a Kafka batch too large to unpack; send plain JSON")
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
    """The records of an array or envelope. None for anything else, which is then one record, readable or not.

    Raises TooLarge if there are too many.
    """
    start = data.lstrip()[:1]
    if start != b"[" and not (envelope and start == b"{"):
        return None
    check_values(data)
    try:
        return _unpack(data, envelope)
    except _FAILURES:
        try:
            return _unpack(msgspec.json.encode(decode(data)), envelope)
        except _FAILURES:
            return None


def _unpack(data: bytes, envelope: str | None) -> list[bytes] | None:
    if data.lstrip()[:1] == b"[":
        items = _enough(map(bytes, _decode_array(data)))
        if not envelope:
            return items
        return _enough(one for item in items for one in (_or_itself(item, envelope) if item[:1] == b"{" else [item]))
    for key in (envelope or "").split("."):
        inner = _decode_object(data).get(key) if data.lstrip()[:1] == b"{" else None
        if inner is None:
            return None
        data = bytes(inner)
        if data[:1] == b'"':  # JSON carried as a string
            data = _decode(data).encode()
    return _enough(map(bytes, _decode_array(data))) if data.lstrip()[:1] == b"[" else [data]


def _enough(records: Iterable[bytes]) -> list[bytes]:
    found = list(islice(records, MAX_REQUEST_RECORDS + 1))
    if len(found) > MAX_REQUEST_RECORDS:
        raise TooLarge(_TOO_MANY)
    return found


def _or_itself(data: bytes, envelope: str | None) -> list[bytes]:
    records = unpack(data, envelope)
    return [data] if records is None else records


def split(data: bytes, envelope: str | None) -> list[bytes] | None:
    """As `unpack`, for a message or request, which may also be JSON Lines."""
    if (records := unpack(data, envelope)) is not None:
        return records
    check_values(data)
    if b"\n" not in data.strip() or is_json(data):
        return None
    lines = (line.removesuffix(b"\n") for line in io.BytesIO(data.replace(b"\r", b"\n")) if not line.isspace())
    first = list(islice(lines, _TELLING_LINES))
    if not are_json_lines(first):
        return None
    return _enough(record for line in _enough(chain(first, lines)) for record in _or_itself(line, envelope))


def within_limits(
    cut: Callable[[bytes, str | None], list[bytes] | None], data: bytes, envelope: str | None
) -> list[bytes] | None:
    """For sources that cannot be refused: what holds too much stays whole, and becomes one reject."""
    try:
        return cut(data, envelope)
    except TooLarge:
        return None


def are_json_lines(lines: list[bytes]) -> bool:
    """Whether these first lines each hold a document, some perhaps broken, rather than one document between them."""
    first = lines[0].strip()
    if is_json(first):
        return True
    opens = first.endswith((b"[", b"{")) or (first.startswith(b"[") and first.endswith(b","))
    return not opens and any(line[:1] == b"{" and is_json(line) for line in lines[1:_TELLING_LINES])


def is_json(data: bytes) -> bool:
    try:
        decode(data.decode(errors="replace").encode())
    except BadJson:
        return False
    return True
