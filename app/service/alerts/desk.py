"""Finding alerts and handling them."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field
from typing_extensions import TypedDict

from app.alerts.alert import Handling, Source, State, Subject
from app.alerts.tuning import SEVERITIES, Kind, Severity
from app.errors import NotFound
from app.service.alerts.views import AlertView, alert_view
from app.service.fields import Name, Text
from app.service.paging import place_of
from app.service.runtime import Runtime
from app.service.times import iso, period
from app.store.alerts.alerts import AlertFilter

MAX_PAGE = 1000


class Interest(BaseModel):
    """The filters that pages and the stream share."""

    model_config = ConfigDict(extra="forbid")

    kind: list[Kind] = Field([], description="May be repeated.")
    subject: Subject | None = None
    severity: Severity | None = Field(None, description="This or higher.")

    def admits(self, subject: str, kind: str, severity: int) -> bool:
        severe = severity >= SEVERITIES.index(self.severity or "low")
        return severe and self.subject in (None, subject) and (not self.kind or kind in self.kind)


class AlertQuery(Interest):
    state: State | None = Field(None, description="Without it, all but the withdrawn.")
    handling: Literal[Handling, "none"] | None = None
    open: bool | None = Field(None, description="Active, and neither confirmed nor dismissed.")
    source: Source | None = None
    stale: bool | None = None
    vehicle: Name | None = Field(None, description="A plate, with or without its colour, or a pseudonym.")
    trip: Name | None = None
    point: Name | None = None
    since: str | None = Field(None, examples=["2022-02-26T08:00"])
    until: str | None = Field(None, description="A date alone includes that day.")


class PageQuery(AlertQuery):
    limit: int = Field(100, ge=1, le=MAX_PAGE)
    cursor: str | None = Field(None, description="`next_cursor` of the page before.")


class AlertPage(TypedDict):
    """Newest first. A stream opened at `last_event_id` has every change since this page was read."""

    alerts: list[AlertView]
    next_cursor: str | None
    last_event_id: int


class Remark(BaseModel):
    model_config = ConfigDict(extra="forbid")

    note: Text | None = Field(None, examples=["Stopped at the exit; the tag was wrapped in foil"])
    by: Name | None = Field(None, description="Who did it; else the key's name.")


class Offender(TypedDict):
    vehicle_id: str
    uncharged_km: float
    alerts: int
    confirmed: int
    kinds: list[Kind]
    latest: str | None


def list_alerts(runtime: Runtime, query: PageQuery) -> AlertPage:
    zone, before = runtime.settings.timezone, place_of(query.cursor, "[A-Z][0-9a-f]{16}")
    since, until = period(query.since, query.until, zone)
    wanted = AlertFilter(
        **query.model_dump(exclude={"kind", "severity", "since", "until", "limit", "cursor"}),
        kind=[*query.kind] or None,
        severity=SEVERITIES.index(query.severity) if query.severity else None,
        since=since,
        until=until,
        before=before,
    )
    last_event, found = runtime.alerts.last_event(), runtime.alerts.search(wanted, query.limit + 1)
    return {
        "alerts": [alert_view(alert, zone) for alert in found[: query.limit]],
        "next_cursor": f"{found[-2].time}-{found[-2].id}" if len(found) > query.limit else None,
        "last_event_id": last_event,
    }


def every_alert(runtime: Runtime, query: AlertQuery) -> Iterator[AlertView]:
    """A page at a time. A bad query fails in this call, before anything is given out."""
    paging = PageQuery(**query.model_dump(), limit=MAX_PAGE)

    def onward(page: AlertPage) -> Iterator[AlertView]:
        yield from page["alerts"]
        while page["next_cursor"]:
            page = list_alerts(runtime, paging.model_copy(update={"cursor": page["next_cursor"]}))
            yield from page["alerts"]

    return onward(list_alerts(runtime, paging))


def show_alert(runtime: Runtime, alert_id: str) -> AlertView:
    if alert_id.isalnum() and (alert := runtime.alerts.get(alert_id)):
        return alert_view(alert, runtime.settings.timezone)
    raise NotFound("no alert has this id")


def handle_alert(
    runtime: Runtime, alert_id: str, handling: Handling, remark: Remark, caller: str, key: int | None = None
) -> AlertView:
    """Each handling adds a note, and the latest one stands."""
    time = iso(datetime.now(UTC), runtime.settings.timezone)
    note = {"handling": handling, "note": remark.note, "by": remark.by or caller, "key": key, "time": time}
    runtime.alerts.handle(show_alert(runtime, alert_id)["id"], handling, note)
    return show_alert(runtime, alert_id)


def offenders(runtime: Runtime, since: str | None, until: str | None, least: int, limit: int) -> list[Offender]:
    """Vehicles with at least this many alerts that were neither withdrawn nor dismissed."""
    zone = runtime.settings.timezone
    return [
        {
            "vehicle_id": row["vehicle_id"],
            "uncharged_km": round(row["uncharged_m"] / 1000, 1),
            "alerts": row["alerts"],
            "confirmed": row["confirmed"],
            "kinds": row["kinds"],
            "latest": iso(row["latest"], zone),
        }
        for row in runtime.alerts.offenders(*period(since, until, zone), least, limit)
    ]
