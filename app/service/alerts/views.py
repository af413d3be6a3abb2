"""Alerts as users get them."""

from typing import Any, cast
from zoneinfo import ZoneInfo

from msgspec.structs import asdict
from typing_extensions import TypedDict

from app.alerts.alert import Alert, Change, Handling, Source, State, Subject
from app.alerts.tuning import SEVERITIES, Kind, Severity
from app.prediction.answer import Exit
from app.service.times import iso
from app.store.alerts.alerts import Event


class Note(TypedDict):
    """`key` is the API key that was used, and null for the command line."""

    handling: Handling
    note: str | None
    by: str
    key: int | None
    time: str


class AlertView(TypedDict):
    """`time` is that of the deciding read, and `score` is 1 at the rule's threshold.

    `meet` has the likely exits of a vehicle that was on the road when it was last judged.
    """

    id: str
    subject: Subject
    kind: Kind
    severity: Severity
    time: str
    trip_id: str | None
    vehicle_id: str | None
    point_id: str | None
    score: float
    reason: str
    state: State
    stale: bool
    source: Source
    since: str
    ended: str | None
    uncharged_km: float
    meet: list[Exit]
    evidence: dict[str, Any]
    handling: Handling | None
    notes: list[Note]


class EventView(AlertView):
    """The whole alert, as it was just after a change."""

    event_id: int
    change: Change


def alert_view(alert: Alert, zone: ZoneInfo) -> AlertView:
    fields = asdict(alert) | {name: iso(getattr(alert, name), zone) for name in ("time", "since", "ended")}
    fields |= {"severity": SEVERITIES[alert.severity], "uncharged_km": round(alert.uncharged_m / 1000, 1)}
    return cast(AlertView, {name: fields[name] for name in AlertView.__annotations__})


def event_view(event: Event, zone: ZoneInfo) -> EventView:
    return {"event_id": event.id, "change": event.change, **alert_view(event.alert, zone)}
