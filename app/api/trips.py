"""The gantry-sequence database."""

from typing import Annotated

from fastapi import Query, Request

from app.api.access import router_for, services
from app.api.errors import documented
from app.service import trips
from app.service.views import TripView

router = router_for("viewer", "trips")


@router.get("/v1/trips", responses=documented("bad_input"))
def search_trips(request: Request, query: Annotated[trips.TripQuery, Query()]) -> trips.TripPage:
    """Trips by vehicle, tag, gantry and time, or those in transit."""
    return trips.search_trips(services(request).runtime, query)


@router.get("/v1/trips/{trip_id:path}", responses=documented("unknown_trip"))
def show_trip(request: Request, trip_id: str) -> TripView:
    """One trip, with its reads and its repaired path."""
    return trips.show_trip(services(request).runtime, trip_id, services(request).transit.follower.predictor)


@router.get("/v1/status", responses=documented())
def status(request: Request) -> trips.Status:
    """Totals, event time and the current model."""
    return trips.status(services(request).runtime)
