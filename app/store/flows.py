"""Questions to the trips table about many vehicles at once."""

from typing import Any

import numpy as np
import polars as pl

from app.store.database import Database, run
from app.store.trips import IN_TRANSIT, TRIP_COLUMNS, Trips, seen_since
from app.trips.trip import TRIP_SCHEMA

# A trip's row is replaced, never updated, so its place and its transaction name one version of it.
_VERSION = "hashtidextended(ctid, CAST(CAST(xmin AS text) AS bigint))"
_LISTED = np.dtype([("version", ">i8"), ("block", ">u4"), ("line", ">u2")])

_PAIRS = f"""
    SELECT origin.code AS origin, from_station, destination.code AS destination, to_station, trips,
        sum(trips) OVER () AS all_trips, count(*) OVER () AS all_pairs
    FROM (
        SELECT coalesce(entry, gantries[1]) AS first, entry IS NOT NULL AS from_station,
            coalesce(exit, gantries[cardinality(gantries)]) AS last, exit IS NOT NULL AS to_station, count(*) AS trips
        FROM trips WHERE started BETWEEN at_micros(:since) AND at_micros(:until) AND NOT ({IN_TRANSIT})
            AND (CAST(:vehicle_class AS text) IS NULL OR vehicle_class = :vehicle_class)
        GROUP BY 1, 2, 3, 4
    ) pairs JOIN points origin ON origin.id = first JOIN points destination ON destination.id = last
    ORDER BY trips DESC, 1, 2, 3, 4 LIMIT :limit"""


class FlowStore:
    def __init__(self, database: Database, trips: Trips, silence: int) -> None:
        self._database, self._trips, self._silence = database, trips, silence

    def changes(self, since: int, until: int, known: np.ndarray) -> tuple[np.ndarray, pl.DataFrame]:
        """The `version`s of the trips on the road between these times, and the trips of those that are not known."""
        with self._database.transaction() as connection:
            packed = run(
                connection,
                f"""SET TRANSACTION ISOLATION LEVEL REPEATABLE READ;
                    SELECT string_agg(int8send({_VERSION}) || tidsend(ctid), '') FROM trips
                    WHERE {seen_since("since")} AND started <= at_micros(:until)""",
                since=since,
                until=until,
            ).scalar()
            listed = np.frombuffer(packed or b"", _LISTED)
            versions = listed["version"].astype(np.int64)
            new = listed[~pl.Series(versions).is_in(pl.Series(known).implode()).to_numpy()]
            places = ",".join(f'"({block},{line})"' for _, block, line in new.tolist())
            columns = {**TRIP_COLUMNS, "version": (_VERSION, pl.Int64)}
            rest = "FROM trips WHERE ctid = ANY(CAST(:places AS tid[]))"
            trips = self._trips.frame(columns, rest, connection, places=f"{{{places}}}")
        return versions, trips.select(*TRIP_SCHEMA, "version")

    def in_transit_at(self, now: int, gantries: list[str], other_entries: list[str]) -> pl.DataFrame:
        """The trips last read at these gantries or at any but those entries, and those whose last read is a stray."""
        rest = f"""FROM trips WHERE {IN_TRANSIT} AND CASE
            WHEN last_seen > at_micros(:now + :silence) THEN true
            WHEN gantries <> '{{}}'
                THEN gantries[cardinality(gantries)] IN (SELECT id FROM points WHERE code = ANY(:gantries))
            ELSE coalesce(entry, 0) NOT IN (SELECT id FROM points WHERE code = ANY(:entries)) END"""
        given = {"gantries": gantries, "entries": other_entries}
        return self._trips.frame(TRIP_COLUMNS, rest, now=now, silence=self._silence, **given).select(*TRIP_SCHEMA)

    def pairs(self, since: int, until: int, vehicle_class: str | None, now: int, limit: int) -> list[dict[str, Any]]:
        """Of the trips that began in this time and have ended."""
        return self._database.rows(
            _PAIRS, since=since, until=until, vehicle_class=vehicle_class, now=now, silence=self._silence, limit=limit
        )
