"""Which stored trips belong with a trip, a plate's sightings or a track."""

from typing import Annotated

from fastapi import Query, Request, Response

from app.api.access import router_for, services
from app.api.errors import documented
from app.api.uploads import MAX_UPLOAD_BYTES, TRACKS_BODY, Delivery, answer, outcomes, task_in
from app.service.linking.company import LinkOptions, SightingsQuery, companions_of, trips_of_sightings
from app.service.linking.views import Company, Found
from app.service.tracks.tasks import LinkTask

router = router_for("viewer", "links")
upload_router = router_for("viewer", "links", most_bytes=MAX_UPLOAD_BYTES)


class LinkQuery(LinkTask, Delivery):
    pass


@router.get("/v1/trips/{trip_id:path}/companions", responses=documented("unknown_trip"))
def trip_companions(request: Request, trip_id: str, query: Annotated[LinkOptions, Query()]) -> Company:
    """The other trips that moved with this one: a second tag on board, or a convoy."""
    return companions_of(services(request).runtime, trip_id, query)


@router.get("/v1/vehicles/{vehicle_id:path}/sighted-trips", responses=documented("bad_input", "not_found"))
def sighted_trips(request: Request, vehicle_id: str, query: Annotated[SightingsQuery, Query()]) -> Company:
    """The trips that moved with the cameras' sightings of this plate, whatever plate their tags give."""
    return trips_of_sightings(services(request).runtime, vehicle_id, query)


@upload_router.post("/v1/links", response_model=Found, responses=outcomes(), openapi_extra=TRACKS_BODY)
async def link_tracks(request: Request, query: Annotated[LinkQuery, Query()]) -> Response:
    """The stored trips of GPS or camera tracks. The body is any file of tracks, or JSON points."""
    return await answer(request, task_in(query, LinkTask), query)
