"""The trips that touch two sets of points."""

import polars as pl

from app.store.database import Database
from app.store.trips import TRIP_COLUMNS, Trips
from app.trips.trip import TRIP_SCHEMA

_IDS = "ARRAY(SELECT id FROM points WHERE code = ANY(:{}))"


def trips_between(
    trips: Trips,
    origin: list[str],
    destination: list[str],
    period: tuple[int | None, int | None],
    vehicle_class: str | None,
    limit: int,
) -> pl.DataFrame:
    """Those that began in the period and were read in both, in either order; earliest first."""
    since, until = period
    a, b = _IDS.format("origin"), _IDS.format("destination")
    conditions = [f"(entry = ANY({a}) OR gantries && {a})", f"(exit = ANY({b}) OR gantries && {b})"]
    optional = {"started >= at_micros(:since)": since, "started <= at_micros(:until)": until}
    conditions += [sql for sql, value in optional.items() if value is not None]
    conditions += ["vehicle_class = :vehicle_class"] * (vehicle_class is not None)
    rest = f"FROM (SELECT * FROM trips WHERE {' AND '.join(conditions)} LIMIT :limit) r"
    wanted = {"origin": origin, "destination": destination, "vehicle_class": vehicle_class}
    found = trips.frame(TRIP_COLUMNS, rest, **wanted, since=since, until=until, limit=limit)
    return found.select(*TRIP_SCHEMA).sort("started", "trip_id")


def is_read(database: Database, code: str) -> bool:
    """Whether any read has named this point."""
    return bool(database.value("SELECT EXISTS (SELECT FROM points WHERE code = :code)", code=code))
