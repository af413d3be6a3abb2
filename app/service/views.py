"""Reads and trips as users get them."""

from typing import Any, NotRequired, cast
from zoneinfo import ZoneInfo

import msgspec
from typing_extensions import TypedDict

from app.feed.read import KINDS
from app.service.times import iso


class ReadView(TypedDict):
    trip_id: str | None
    vehicle_id: str | None
    vehicle_class: str | None
    kind: str
    point_id: str | None
    time: str | None
    medium: str | None
    lane: str | None
    record_id: str | None
    tag_id: str | None
    extra: Any


class Passage(TypedDict):
    """An inferred gantry was not read: its time is an estimate."""

    gantry: str
    name: str | None
    time: str | None
    inferred: bool


class TripView(TypedDict):
    """`gantries` are as read, in time order. `path` is the repaired sequence; it is null until there is a model."""

    trip_id: str
    vehicle_id: str | None
    vehicle_class: str | None
    medium: str | None
    tag_id: str | None
    entry: str | None
    exit: str | None
    started: str | None
    last_seen: str | None
    exited: str | None
    in_transit: bool
    gantries: list[str]
    path: NotRequired[list[Passage] | None]
    reads: NotRequired[list[ReadView]]


def read_view(row: dict[str, Any], zone: ZoneInfo) -> ReadView:
    """Takes a row of a frame of reads whose time is in microseconds."""
    view = {name: row[name] for name in ReadView.__annotations__}
    view.update(kind=KINDS[row["kind"]], time=iso(row["time"], zone), extra=msgspec.json.decode(row["extra"] or "null"))
    return cast(ReadView, view)


def trip_view(row: dict[str, Any], zone: ZoneInfo) -> TripView:
    return {
        "trip_id": row["trip_id"],
        "vehicle_id": row["vehicle_id"],
        "vehicle_class": row["vehicle_class"],
        "medium": row["medium"],
        "tag_id": row["tag_id"],
        "entry": row["entry_id"],
        "exit": row["exit_id"],
        "started": iso(row["started"], zone),
        "last_seen": iso(row["last_seen"], zone),
        "exited": iso(row["exited"], zone),
        "in_transit": row["in_transit"],
        "gantries": row["gantries"],
    }
