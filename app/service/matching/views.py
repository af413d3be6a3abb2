"""A matched track, as the command and the API give it."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict


class Gap(TypedDict):
    """The route is broken: `edges[place]` does not follow on from the edge before it."""

    place: int
    since: str
    until: str


class GantryPassed(TypedDict):
    """Without `direction_known`, the vehicle passed the place, but the gantry may span the other carriageway."""

    gantry: str
    name: str | None
    time: str
    lon: float
    lat: float
    confidence: float
    direction_known: bool
    virtual: bool
    opposite: str | None


class StoredTrip(TypedDict):
    trip_id: str
    vehicle_id: str | None


class Charges(TypedDict):
    """`trips` are the vehicle's stored trips at the time. With none, every gantry is in `not_charged`."""

    vehicle_id: str
    trips: list[StoredTrip]
    not_charged: list[GantryPassed]


class Match(TypedDict):
    """`notes` say why a track is `partial` or `unmatched`. `lines` are the route's unbroken parts, as in GeoJSON."""

    track_id: str
    vehicle_id: str | None
    status: Literal["matched", "partial", "unmatched"]
    edges: list[int] | list[str]
    confidence: float
    length_m: int
    points: int
    gaps: list[Gap]
    notes: list[str]
    gantries: NotRequired[list[GantryPassed]]
    charges: NotRequired[Charges]
    lines: NotRequired[list[list[list[float]]]]
    positions: NotRequired[list[list[float]]]
