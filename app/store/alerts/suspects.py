"""The trips that were asked for, with what the rules need to know of their vehicles."""

from typing import Any

import polars as pl
from sqlalchemy import Connection

from app.alerts.tuning import EARLIER_CLASSES, EARLIER_TWINS, LATELY
from app.feed.read import CAMERA
from app.store.database import Database, frame_of
from app.store.reads import READ_COLUMNS, Reads, on_days
from app.store.trips import TRIP_COLUMNS, Trips, seen_since
from app.trips.identity import BY_VEHICLE, owner, plate
from app.trips.trip import DAY, HOUR, MINUTE, TRIP_SCHEMA

CAMERA_LEEWAY = MINUTE  # a camera's clock is not its gantry's
FOLLOWED = 6 * HOUR  # by cameras, after the last read of a trip without an exit
MOST_READS = 5000  # of each owner

_COLUMNS: dict[str, tuple[str, Any]] = TRIP_COLUMNS | {
    "owner": READ_COLUMNS["owner"],
    **{name: (f"CAST({name} AS text)", pl.Boolean) for name in ("mixed", "sighted")},
    **{name: (name, pl.String) for name in ("earlier_classes", "near")},
}

# One look-up of the vehicle gives both the classes of its earlier trips and the trips that are near this one in time.
# A second is made only where later trips have crowded the earlier ones out of it.
_ASKED = f"""
    FROM (
        SELECT t.*, a.sighted, earlier_classes, nullif(concat_ws(',', near, crowded_out), '') AS near FROM (
            SELECT owner, at_micros(min(first)) AS first, at_micros(max(last)) AS last,
                bool_or(sighted) AS sighted
            FROM asked WHERE :owners IS NULL OR owner = ANY(CAST(:owners AS uuid[])) GROUP BY owner
        ) a, LATERAL (
            SELECT * FROM trips WHERE owner = a.owner AND last_seen >= a.first AND started <= a.last OFFSET 0
        ) t, LATERAL (
            SELECT string_agg(vehicle_class, chr(31)) FILTER (WHERE started < t.started) AS earlier_classes,
                count(*) FILTER (WHERE started >= t.started) AS later,
                string_agg(CAST(owner AS text), ',') FILTER (WHERE last_seen > t.started - interval '1 hour') AS near
            FROM (
                SELECT owner, started, last_seen, vehicle_class FROM trips
                WHERE plate = t.plate AND vehicle_id = t.vehicle_id AND (owner, started) <> (t.owner, t.started)
                    AND started < t.last_seen + interval '1 us' * CASE WHEN a.sighted THEN {FOLLOWED} ELSE {HOUR} END
                ORDER BY started DESC LIMIT {EARLIER_CLASSES}
            ) latest
        ) others, LATERAL (
            SELECT string_agg(CAST(owner AS text), ',') AS crowded_out FROM (
                SELECT owner FROM trips WHERE later > {EARLIER_CLASSES - EARLIER_TWINS}
                    AND plate = t.plate AND vehicle_id = t.vehicle_id AND started < t.started
                ORDER BY started DESC LIMIT {EARLIER_TWINS}
            ) latest
        ) earlier
    ) r"""
_NEAR = """
    FROM (
        SELECT t.*, false AS sighted, NULL AS earlier_classes, NULL AS near
        FROM json_to_recordset(:wanted) w (near uuid, first bigint, last bigint), LATERAL (
            SELECT * FROM trips WHERE owner = w.near
                AND last_seen >= at_micros(w.first) AND started <= at_micros(w.last) OFFSET 0
        ) t
    ) r"""


class Suspects:
    def __init__(self, database: Database, trips: Trips, reads: Reads) -> None:
        self._database, self._trips, self._reads = database, trips, reads

    def asked(self, connection: Connection, owners: list[str] | None = None) -> pl.DataFrame:
        """As a scene takes them, with `owner`. Their vehicles' other trips of that time follow, not marked `asked`."""
        asked = self._trips.frame(_COLUMNS, _ASKED, connection, owners=owners).with_columns(asked=True)
        near = asked.drop_nulls("near").select(
            pl.col("near").str.split(","), first=pl.col("started") - HOUR, last=pl.col("last_seen") + FOLLOWED
        )
        if len(near):
            others = self._trips.frame(_COLUMNS, _NEAR, connection, wanted=near.explode("near").write_json())
            others = others.with_columns(asked=False, mixed=False).unique(["owner", "started"])
            asked = pl.concat([asked, others.join(asked, on=["owner", "started"], how="anti")])
        classes = pl.col("earlier_classes").str.split("\x1f").fill_null([])
        return asked.drop("near").with_columns(classes)

    def lasting(self, length: int, first: int, last: int) -> pl.DataFrame:
        rest = f"""FROM trips WHERE {seen_since("first")} AND started <= at_micros(:last)
                      AND last_seen - started >= :length * interval '1 microsecond'"""
        return self._trips.frame(TRIP_COLUMNS, rest, first=first, last=last, length=length).select(*TRIP_SCHEMA)

    def lately_at(self, gantry: str, time: int) -> pl.DataFrame:
        rest = f"""FROM (
            SELECT t.* FROM (SELECT id FROM points WHERE code = :gantry) p, trips t,
                array_position(gantries, p.id) place
            WHERE last_seen BETWEEN at_micros(:time - {10 * MINUTE}) AND at_micros(:time + {HOUR})
                AND times[place] BETWEEN :time - {10 * MINUTE} AND :time
            ORDER BY times[place] DESC LIMIT {LATELY}) r"""
        return self._trips.frame(TRIP_COLUMNS, rest, gantry=gantry, time=time).select(*TRIP_SCHEMA)

    def reads(self, trips: pl.DataFrame) -> list[list[dict[str, Any]]]:
        """Each trip's reads in time order, with the cameras' sightings of its vehicle. `trips` has `owner`."""
        wanted = []
        for at, (own, vehicle, started, last_seen, exited) in enumerate(
            trips.select("owner", "vehicle_id", "started", "last_seen", "exited").iter_rows()
        ):
            names = {owner(BY_VEHICLE, name) for name in (vehicle, plate(vehicle))} if vehicle else set()
            last = last_seen + (CAMERA_LEEWAY if exited else FOLLOWED)
            wanted += [
                (at, one, one == own, started, last_seen, started - CAMERA_LEEWAY, last) for one in {own, *names}
            ]
        if not wanted:
            return []
        rows = pl.DataFrame(wanted, ["trip", "its", "own", "started", "last_seen", "first", "last"], orient="row")
        rest = f"""
            FROM json_to_recordset(:wanted)
                w (trip integer, its uuid, own boolean, started bigint, last_seen bigint, first bigint, last bigint),
            LATERAL (
                SELECT * FROM reads WHERE owner = its AND time BETWEEN at_micros(first) AND at_micros(last)
                    AND (kind = {CAMERA} OR own AND micros(time) BETWEEN started AND last_seen)
                    AND {on_days((first // DAY, last // DAY) for *_, first, last in wanted)}
                ORDER BY time LIMIT {MOST_READS}
            ) r"""
        with self._database.statement() as connection:
            found = frame_of(connection, READ_COLUMNS | {"trip": ("trip", pl.Int32)}, rest, wanted=rows.write_json())
        by_trip: list[list[dict[str, Any]]] = [[] for _ in range(len(trips))]
        for read in self._reads.named(found).sort("time", "kind", "point_id").to_dicts():
            by_trip[read["trip"]].append(read)
        return by_trip
