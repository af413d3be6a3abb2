"""The stored trips that moved with a trip, or with the cameras' sightings of a plate. It needs no extra."""

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict, Field

from app.errors import BadInput, NotFound
from app.feed.values import tidy
from app.service.linking.candidates import candidate
from app.service.linking.views import CLOCK_SECONDS, MOST_CLOCK_SECONDS, MOST_TOP, TOP, Company
from app.service.runtime import Runtime
from app.service.times import period
from app.service.trips import find_trip
from app.store.company import MOST_SIGHTINGS, read_within, sightings_of
from app.trips.company import PASSAGE_SCHEMA, READ_ERROR, Trace, company, reads_of
from app.trips.trip import DAY, SECOND, TRIP_SCHEMA

MOST_DAYS = 31


class LinkOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    top: int = Field(TOP, ge=1, le=MOST_TOP)
    clock_s: int = Field(CLOCK_SECONDS, ge=1, le=MOST_CLOCK_SECONDS, description="By how much the clocks may differ.")


class SightingsQuery(LinkOptions):
    since: str = Field(min_length=1, examples=["2022-02-26"])
    until: str | None = Field(None, description="A day after `since`, unless it is given.")


def trips_with(runtime: Runtime, trace: Trace, clock_s: float, own: str | None = None) -> pl.DataFrame:
    """`own` is the trip that the trace is of."""
    trips = read_within(runtime.trips, trace.windows(clock_s))
    return company(trace, trips.filter(pl.col("trip_id").ne_missing(own)), clock_s, own is not None)


def companions_of(runtime: Runtime, trip_id: str, options: LinkOptions) -> Company:
    trip = find_trip(runtime, trip_id)
    reads = reads_of(pl.DataFrame([{name: trip[name] for name in TRIP_SCHEMA}], TRIP_SCHEMA)).sort("seconds")
    trace = Trace(reads.select(*PASSAGE_SCHEMA), True, reads["seconds"].to_numpy(), DAY / SECOND)
    return _listed(runtime, trace, options, trip["trip_id"])


def trips_of_sightings(runtime: Runtime, vehicle: str, query: SightingsQuery) -> Company:
    """Whatever plate their tags give."""
    first, last = period(query.since, query.until, runtime.settings.timezone)
    assert first is not None
    if (last := first + DAY - 1 if last is None else last) - first > MOST_DAYS * DAY:
        raise BadInput(f"the period is longer than the limit of {MOST_DAYS} days")
    seen = sightings_of(runtime.database, runtime.reads, tidy(vehicle), first, last)
    if seen.is_empty():
        raise NotFound("no camera saw this plate in this period")
    if len(seen) > MOST_SIGHTINGS:
        raise BadInput(f"cameras saw this plate more than the limit of {MOST_SIGHTINGS:,} times; shorten the period")
    runtime.settler.settle()
    passages = seen.select("point_id", station=False, seconds=pl.col("time") / SECOND, error=READ_ERROR)
    return _listed(runtime, Trace(passages, True, np.empty(0)), query, None)


def _listed(runtime: Runtime, trace: Trace, options: LinkOptions, own: str | None) -> Company:
    found = trips_with(runtime, trace, options.clock_s, own).sort("probability", descending=True, maintain_order=True)
    rows = found.head(options.top).iter_rows(named=True)
    return {"passages": len(trace.passages), "trips": [candidate(row, runtime.settings.timezone) for row in rows]}
