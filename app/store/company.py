"""The trips that gantries read at certain times, and the cameras' sightings of a plate."""

import polars as pl

from app.feed.read import CAMERA
from app.store.database import Database, frame_of
from app.store.reads import READ_COLUMNS, Reads, on_days
from app.store.trips import TRIP_COLUMNS, Trips, seen_since
from app.trips.identity import BY_VEHICLE, owner, plate
from app.trips.trip import DAY, SECOND

MOST_TRIPS = 20_000  # for one stretch of time
MOST_SIGHTINGS = 5000
PAUSE_SECONDS = 3600  # between stretches
COLOURS = range(13)

# The indexes on the trips' times narrow the search to a stretch. `w` has a gantry's window at the place of its id.
_READ_THEN = f"""
    FROM (
        WITH w AS MATERIALIZED (
            SELECT array_agg(id) FILTER (WHERE first IS NOT NULL) AS ids,
                array_agg(first ORDER BY id) AS firsts, array_agg(last ORDER BY id) AS lasts
            FROM points LEFT JOIN unnest(CAST(:codes AS text[]), :firsts, :lasts) given (code, first, last) USING (code)
        )
        SELECT t.* FROM trips t
        WHERE {seen_since("first")} AND started <= at_micros(:last)
            AND gantries && (SELECT ids FROM w) AND EXISTS (
                SELECT FROM (SELECT unnest(gantries) AS id, unnest(times) AS time) passed
                WHERE time BETWEEN (SELECT firsts FROM w)[id] AND (SELECT lasts FROM w)[id])
        LIMIT {MOST_TRIPS}
    ) r"""


def read_within(trips: Trips, windows: pl.DataFrame) -> pl.DataFrame:
    """Those that some gantry `point_id` read between its `first` and `last` second."""
    windows = windows.filter(~pl.col("station")).sort("first")
    pause = pl.col("first") - pl.col("last").cum_max().shift() > PAUSE_SECONDS
    windows = windows.group_by("point_id", stretch=pause.fill_null(False).cum_sum()).agg(
        (pl.min("first") * SECOND).cast(pl.Int64), (pl.max("last") * SECOND).cast(pl.Int64)
    )
    found = [
        trips.frame(
            TRIP_COLUMNS, _READ_THEN, codes=codes, firsts=firsts, lasts=lasts, first=min(firsts), last=max(lasts)
        )
        for codes, firsts, lasts in windows.group_by("stretch").all().drop("stretch").iter_rows()
    ]
    found = found or [trips.frame(TRIP_COLUMNS, "FROM trips WHERE false")]
    return pl.concat(found).unique(["trip_id", "started"])


def sightings_of(database: Database, reads: Reads, vehicle: str, first: int, last: int) -> pl.DataFrame:
    """A plate without a colour stands for each colour. One more than MOST_SIGHTINGS says that there are too many."""
    names = {vehicle, plate(vehicle), *(name for colour in COLOURS if plate(name := f"{vehicle}_{colour}") == vehicle)}
    rest = f"""FROM reads r WHERE owner = ANY(CAST(:owners AS uuid[])) AND kind = {CAMERA} AND point > 0
                   AND time BETWEEN at_micros(:first) AND at_micros(:last) AND {on_days([(first // DAY, last // DAY)])}
               LIMIT {MOST_SIGHTINGS + 1}"""
    with database.statement() as connection:
        owners = [owner(BY_VEHICLE, name) for name in names]
        return reads.named(frame_of(connection, READ_COLUMNS, rest, owners=owners, first=first, last=last))
