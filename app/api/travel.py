"""Travel times, their forecasts, and the fastest route."""

from functools import lru_cache
from typing import Annotated

from fastapi import Query, Request, Response

from app.api.access import router_for, services
from app.api.errors import documented
from app.api.responses import json_response
from app.service.travel import views
from app.service.travel.desk import Desk, travel_status
from app.service.travel.routes import find_routes
from app.service.travel.times import travel_times

router = router_for("viewer", "travel")
_ERRORS = ("bad_input", "unknown_point", "ambiguous_point", "no_model")
_desk_of = lru_cache(maxsize=1)(Desk)


@router.get("/v1/travel/times", response_model=views.TravelTimes, responses=documented(*_ERRORS))
def times(request: Request, query: Annotated[views.TimesQuery, Query()]) -> Response:
    """Each segment's travel time and congestion level, for a vehicle that enters it now or some minutes later."""
    found = services(request)
    return json_response(travel_times(_desk_of(found.runtime), query, found.transit.follower.now))


@router.get("/v1/travel/route", response_model=views.Routes, responses=documented(*_ERRORS, "no_route"))
def route(request: Request, query: Annotated[views.RouteQuery, Query()]) -> Response:
    """The fastest route and its alternatives. Each segment costs what it is forecast to when the vehicle gets there."""
    found = services(request)
    return json_response(find_routes(_desk_of(found.runtime), query, found.transit.follower.now))


@router.get("/v1/travel/status", responses=documented())
def show_travel_status(request: Request) -> views.TravelStatus:
    """How far the travel times reach, and when their forecasts were fitted."""
    return travel_status(services(request).runtime)
