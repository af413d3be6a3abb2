"""Searching the gantry-sequence database, and its totals."""

from typing import TYPE_CHECKING, Any

import polars as pl
from pydantic import BaseModel, ConfigDict, Field
from typing_extensions import TypedDict

from app.errors import NotFound
from app.feed.read import GANTRY
from app.service.fields import WITHOUT_NUL
from app.service.models import ModelView, model_view
from app.service.paging import place_of
from app.service.runtime import Runtime
from app.service.times import iso, period
from app.service.views import Passage, TripView, read_view, trip_view
from app.store.alerts.suspects import CAMERA_LEEWAY
from app.store.trips import TripFilter
from app.trips.identity import locate
from app.trips.trip import SECOND, TRIP_SCHEMA, Trip

if TYPE_CHECKING:
    from app.prediction.predictor import Predictor

MAX_PAGE = 1000


class UnknownTrip(NotFound):
    code = "unknown_trip"


class TripQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    vehicle: str | None = Field(
        None, pattern=WITHOUT_NUL, description="A plate, with or without its colour, or a pseudonym."
    )
    tag: str | None = Field(None, pattern=WITHOUT_NUL, description="An OBU or card.")
    gantry: str | None = Field(
        None, pattern=WITHOUT_NUL, description="Read by this gantry, between `since` and `until`."
    )
    since: str | None = Field(None, description="On the road at or after this time.", examples=["2022-02-26T08:00"])
    until: str | None = Field(None, description="On the road at or before this time.")
    in_transit: bool | None = None
    limit: int = Field(100, ge=1, le=MAX_PAGE)
    cursor: str | None = Field(None, description="`next_cursor` of the page before.")


class TripPage(TypedDict):
    """Newest first."""

    trips: list[TripView]
    next_cursor: str | None


class Status(TypedDict):
    """Each record that came in is one of `reads`, `duplicates` and `rejected`, until it is `removed` by retention or
    erasure. `now` is event time.
    """

    reads: int
    duplicates: int
    rejected: int
    removed: int
    trips: int
    in_transit: int
    now: str | None
    model: ModelView | None


def status(runtime: Runtime) -> Status:
    runtime.settler.settle()
    now, zone, model = runtime.now(), runtime.settings.timezone, runtime.models.describe(None)
    removed, tally, trips = runtime.reads.removed(), runtime.reads.tally(), runtime.trips.count(now)
    return {
        "reads": tally["reads"] - removed["reads"],
        "duplicates": tally["duplicates"],
        "rejected": runtime.rejects.count(),
        "removed": sum(removed.values()),
        "trips": trips["trips"],
        "in_transit": trips["in_transit"],
        "now": iso(now, zone),
        "model": model_view(model, zone) if model else None,
    }


def search_trips(runtime: Runtime, query: TripQuery) -> TripPage:
    zone = runtime.settings.timezone
    since, until = period(query.since, query.until, zone)
    wanted = TripFilter(
        **query.model_dump(include={"vehicle", "tag", "gantry", "in_transit"}),
        since=since,
        until=until,
        after=place_of(query.cursor, "[0-9a-f]{32}"),
    )
    runtime.settler.settle()
    rows = runtime.trips.search(wanted, runtime.now(), query.limit + 1).to_dicts()
    last = rows[-2] if len(rows) > query.limit else None
    return {
        "trips": [trip_view(row, zone) for row in rows[: query.limit]],
        "next_cursor": f"{last['started']}-{last['owner']}" if last else None,
    }


def find_trip(runtime: Runtime, trip_id: str) -> dict[str, Any]:
    runtime.settler.settle()
    rows = runtime.trips.search(TripFilter(*locate(trip_id)), runtime.now(), 1).to_dicts()
    if not rows:
        raise UnknownTrip("no trip has this id")
    return rows[0]


def show_trip(runtime: Runtime, trip_id: str, predictor: "Predictor | None") -> TripView:
    """The trip with its repaired path and its reads, among them the cameras' sightings of its vehicle meanwhile."""
    row, zone = find_trip(runtime, trip_id), runtime.settings.timezone
    trip, [reads] = Trip(*(row[name] for name in TRIP_SCHEMA)), runtime.suspects.reads(pl.DataFrame([row]))
    view = trip_view(row, zone)
    view["path"] = _path(trip, predictor) if predictor else None
    view["reads"] = [read_view(read, zone) for read in reads if read["time"] <= trip.last_seen + CAMERA_LEEWAY]
    return view


def _path(trip: Trip, predictor: "Predictor") -> list[Passage]:
    network, driven = predictor.network, predictor.repair.trip(trip)
    return [
        {
            "gantry": network.codes[node],
            "name": network.names.get(network.codes[node]),
            "time": predictor.stamp(time // SECOND),
            "inferred": place in driven.inferred,
        }
        for place, (node, time) in enumerate(zip(driven.nodes, driven.times, strict=True))
        if network.kinds[node] == GANTRY
    ]
