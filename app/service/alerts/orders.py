"""What operators tell the rules: the watch list, the exempt list and planned closures."""

import threading
from typing import Any, Literal
from zoneinfo import ZoneInfo

from msgspec.structs import replace
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from app.alerts.alert import Changes
from app.errors import BadInput, NotFound
from app.service.alerts.desk import Remark
from app.service.fields import Name
from app.service.runtime import Runtime
from app.service.times import iso, period
from app.trips.trip import FOREVER

ListName = Literal["watch", "exempt"]
_closing = threading.Lock()  # requests that waited in Postgres would take the connections that the first one needs


class Vehicles(BaseModel):
    vehicles: list[Name]


class Listed(TypedDict):
    vehicle_id: str
    note: str | None
    by: str
    added: str | None


class NewClosure(Remark):
    gantries: list[Name] = Field(min_length=1, max_length=500, description="Those on the closed stretch.")
    since: str = Field(min_length=1, examples=["2022-02-26T22:00"])
    until: str = Field(min_length=1, examples=["2022-02-27T05:00"], description="A date alone includes that day.")


class ClosureView(TypedDict):
    id: int
    gantries: list[str]
    since: str | None
    until: str | None
    note: str | None
    by: str


def listed_vehicles(runtime: Runtime, name: ListName) -> list[Listed]:
    return [_listed(row, runtime.settings.timezone) for row in runtime.orders.vehicles(name)]


def list_vehicle(runtime: Runtime, name: ListName, vehicle: str, remark: Remark, caller: str) -> Listed:
    """It applies from the vehicle's next read."""
    row = runtime.orders.add_vehicle(name, vehicle, remark.note, remark.by or caller)
    return _listed(row, runtime.settings.timezone)


def unlist_vehicle(runtime: Runtime, name: ListName, vehicle: str) -> None:
    if not runtime.orders.remove_vehicle(name, vehicle):
        raise NotFound(f"this vehicle is not on the {name} list")


def list_closures(runtime: Runtime) -> list[ClosureView]:
    return [_closure(row, runtime.settings.timezone) for row in runtime.orders.closures()]


def add_closure(runtime: Runtime, new: NewClosure, caller: str) -> ClosureView:
    """A closure that is entered late withdraws the alerts that it has caused."""
    from app.alerts.judge import CLOSURE_AFTERMATH, Closure
    from app.service.predict import load_predictor

    since, until = period(new.since, new.until, runtime.settings.timezone)
    assert since is not None and until is not None
    if unknown := runtime.orders.unknown_gantries(new.gantries):
        raise BadInput(f"no read or registry has a gantry {unknown[0]!r}")
    predictor, closure, end = load_predictor(runtime), Closure(new.gantries, since, until), until + CLOSURE_AFTERMATH
    zone = {predictor.network.codes[node] for node in closure.zone(predictor.network)} if predictor else set()
    with (
        _closing,
        runtime.vitals.moving("gantries") as (connection, _),
        runtime.vitals.moving("gantry_sums", connection) as (_, sums),
    ):
        row = runtime.orders.add_closure(connection, **closure._asdict(), note=new.note, by=new.by or caller)
        runtime.queue.add_alerted(connection, since, end)
        changes: Changes = []
        for alert in runtime.alerts.lasting("gantry", FOREVER):
            if (
                alert.kind in ("gantry_silent", "gantry_missing")
                and alert.point_id in zone
                and since <= alert.time <= end
            ):
                changes.append(("withdrawn", replace(alert, state="withdrawn", ended=alert.time)))
                sums.pop(alert.point_id, None)
        runtime.alerts.save(connection, changes)
    runtime.stirred.set()
    return _closure(row, runtime.settings.timezone)


def remove_closure(runtime: Runtime, closure: int) -> None:
    if not runtime.orders.remove_closure(closure):
        raise NotFound(f"there is no closure {closure}")


def _listed(row: dict[str, Any], zone: ZoneInfo) -> Listed:
    return {"vehicle_id": row["vehicle_id"], "note": row["note"], "by": row["by"], "added": iso(row["added"], zone)}


def _closure(row: dict[str, Any], zone: ZoneInfo) -> ClosureView:
    return {
        "id": row["id"],
        "gantries": row["gantries"],
        "since": iso(row["since"], zone),
        "until": iso(row["until"], zone),
        "note": row["note"],
        "by": row["by"],
    }
