"""Reading the record."""

from typing import Any, cast

from pydantic import BaseModel, ConfigDict, Field
from typing_extensions import TypedDict

from app.service.fields import Name
from app.service.paging import place_of
from app.service.runtime import Runtime
from app.service.times import iso, period
from app.store.audit import AuditFilter, Kind, Outcome

MAX_PAGE = 1000


class AuditQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    vehicle: Name | None = Field(None, description="With or without its colour. Look-ups of its trips count too.")
    trip: Name | None = None
    actor: Name | None = Field(None, description="A key's name, or the user who ran a command.")
    key_id: int | None = Field(None, ge=0, lt=2**31)
    action: Name | None = Field(None, description="Any part of it.", examples=["rollback"])
    kind: Kind | None = None
    since: str | None = Field(None, description="By the wall clock.", examples=["2026-02-26T08:00"])
    until: str | None = Field(None, description="A date alone includes that day.")
    limit: int = Field(100, ge=1, le=MAX_PAGE)
    cursor: str | None = Field(None, description="`next_cursor` of the page before.")


class AuditEntry(TypedDict):
    """`action` is a route, or a command if `key_id` is null. A look-up was made `count` times up to `last_time`.

    Only a change has an `outcome` and `detail`. An entry about a vehicle that was `erased` no longer names it.
    """

    id: int
    time: str
    last_time: str
    count: int
    kind: Kind
    actor: str
    key_id: int | None
    action: str
    vehicle_id: str | None
    trip_id: str | None
    erased: bool
    outcome: Outcome | None
    detail: dict[str, Any] | None


class AuditPage(TypedDict):
    """Newest first."""

    entries: list[AuditEntry]
    next_cursor: str | None


def search_audit(runtime: Runtime, query: AuditQuery) -> AuditPage:
    zone, before = runtime.settings.timezone, place_of(query.cursor, "[0-9]{1,18}")
    since, until = period(query.since, query.until, zone)
    wanted = AuditFilter(
        **query.model_dump(exclude={"since", "until", "limit", "cursor"}),
        since=since,
        until=until,
        before=(before[0], int(before[1])) if before else None,
    )
    if query.vehicle:
        runtime.settler.settle()
    rows = runtime.audit.search(wanted, query.limit + 1)
    timed = (row | {name: iso(row[name], zone) for name in ("time", "last_time")} for row in rows[: query.limit])
    return {
        "entries": [cast(AuditEntry, {name: row[name] for name in AuditEntry.__annotations__}) for row in timed],
        "next_cursor": f"{rows[-2]['micros']}-{rows[-2]['id']}" if len(rows) > query.limit else None,
    }
