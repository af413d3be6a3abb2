"""Origin-destination counts."""

from pydantic import BaseModel, ConfigDict, Field

from app.service.fields import Name
from app.service.outlook.views import Pairs
from app.service.runtime import Runtime
from app.service.times import iso, period
from app.store.flows import FlowStore
from app.trips.trip import DAY


class PairQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    since: str | None = Field(None, description="Of the trip's start; else a day before `until`.")
    until: str | None = Field(None, description="Else now. A date alone includes that day.")
    vehicle_class: Name | None = None
    limit: int = Field(100, ge=1, le=1_000_000)


def origin_destination(runtime: Runtime, query: PairQuery) -> Pairs:
    """Trips in transit have no destination yet, and are left out."""
    zone, store = runtime.settings.timezone, FlowStore(runtime.database, runtime.trips, runtime.settings.silence_us)
    since, until = period(query.since, query.until, zone)
    runtime.settler.settle()
    now = runtime.now() or 0
    until = max(now, since or 0) if until is None else until
    since = max(until - DAY, 0) if since is None else since
    rows = store.pairs(since, until, query.vehicle_class, now, query.limit)
    names = dict(runtime.registry.points().select("point_id", "name").drop_nulls().iter_rows())
    return {
        "since": iso(since, zone) if until else None,
        "until": iso(until or None, zone),
        "trips": int(rows[0]["all_trips"]) if rows else 0,
        "matched": rows[0]["all_pairs"] if rows else 0,
        "pairs": [
            {
                "origin": row["origin"],
                "origin_kind": "station" if row["from_station"] else "gantry",
                "origin_name": names.get(row["origin"]),
                "destination": row["destination"],
                "destination_kind": "station" if row["to_station"] else "gantry",
                "destination_name": names.get(row["destination"]),
                "trips": row["trips"],
            }
            for row in rows
        ],
    }
