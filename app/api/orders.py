"""The watch list, the exempt list and planned closures."""

from typing import Annotated

from fastapi import Body, Path, Request

from app.api.access import holder, router_for, services
from app.api.errors import documented
from app.service.alerts import orders
from app.service.alerts.desk import Remark
from app.service.fields import Name

router = router_for("viewer", "lists and closures")
operator_router = router_for("operator", "lists and closures")


@router.get("/v1/lists/{name}", responses=documented())
def listed_vehicles(request: Request, name: orders.ListName) -> list[orders.Listed]:
    return orders.listed_vehicles(services(request).runtime, name)


@operator_router.put("/v1/lists/{name}/{vehicle_id:path}", responses=documented())
def list_vehicle(
    request: Request, name: orders.ListName, vehicle_id: Name, remark: Annotated[Remark | None, Body()] = None
) -> orders.Listed:
    """Each trip of a watched vehicle raises an alert; an exempt one raises no other. A bare plate is any colour."""
    return orders.list_vehicle(services(request).runtime, name, vehicle_id, remark or Remark(), holder(request).name)


@operator_router.delete("/v1/lists/{name}/{vehicle_id:path}", status_code=204, responses=documented("not_found"))
def unlist_vehicle(request: Request, name: orders.ListName, vehicle_id: Name) -> None:
    orders.unlist_vehicle(services(request).runtime, name, vehicle_id)


@router.get("/v1/closures", responses=documented())
def list_closures(request: Request) -> list[orders.ClosureView]:
    return orders.list_closures(services(request).runtime)


@operator_router.post("/v1/closures", status_code=201, responses=documented("bad_input"))
def add_closure(request: Request, closure: orders.NewClosure) -> orders.ClosureView:
    """Mutes the alerts that closing these gantries' road would cause, and withdraws those it has caused."""
    return orders.add_closure(services(request).runtime, closure, holder(request).name)


@operator_router.delete("/v1/closures/{id}", status_code=204, responses=documented("not_found"))
def remove_closure(request: Request, id: Annotated[int, Path(ge=0, lt=2**31)]) -> None:
    orders.remove_closure(services(request).runtime, id)
