"""A vehicle's habit profile: a fixed-size record for each of its latest trips, whatever the model."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from xxhash import xxh32_intdigest

from app.trips.trip import SECOND, Trip, until

MAX_TRIPS = 24

# Times are seconds since 1970. Points are hashes of their codes, with 0 for none.
_TIMES = ("started", "at_first", "at_last", "ended")
RECORD = np.dtype([(name, "<u4") for name in ("entry", "first", "last", "exit", *_TIMES)])
WORDS, _STARTED = RECORD.itemsize // 4, 4


class Past(NamedTuple):
    """The earlier trips of some queries' vehicles, query by query, oldest first."""

    records: NDArray[np.void]
    query: NDArray[np.int64]

    def of(self, queries: slice) -> "Past":
        first, end = self.query.searchsorted([queries.start, queries.stop])
        return Past(self.records[first:end], self.query[first:end] - queries.start)

    def before(self, queries: int) -> NDArray[np.uint32]:
        """For each query, the points where its vehicle's latest trip began and ended; 0 if it has none."""
        ends = np.zeros((queries, 2), np.uint32)
        records = self.records  # of a query's many, the last one assigned stays
        ends[self.query, 0] = np.where(records["entry"], records["entry"], records["first"])
        ends[self.query, 1] = np.where(records["last"], records["last"], records["exit"])
        return ends


NO_PAST = Past(np.zeros(0, RECORD), np.zeros(0, np.int64))


def point_keys(codes: Iterable[str]) -> list[int]:
    return [xxh32_intdigest(code.encode()) or 1 for code in codes]


def records_of(trips: pl.DataFrame) -> NDArray[np.void]:
    gantries = pl.col("gantries").list
    points = trips.select(entry="entry_id", first=gantries.first(), last=gantries.last(), exit="exit_id")
    codes = pl.concat(points.get_columns()).drop_nulls().unique()
    keys = pl.Series(point_keys(codes), dtype=pl.UInt32)
    records = np.zeros(len(trips), RECORD)
    times = trips.select(
        "started", pl.col("times").list.first(), pl.col("times").list.last().alias("last"), "last_seen"
    )
    for name, column in zip(_TIMES, times, strict=True):
        records[name] = column.fill_null(0) // SECOND
    for column in points:
        records[column.name] = column.replace_strict(codes, keys, default=0, return_dtype=pl.UInt32).fill_null(0)
    return records


def trip_before(trips: pl.DataFrame) -> Past:
    """For each of these trips, which are in order of start, its vehicle's trip before it."""
    rows = trips.select("vehicle_id").with_row_index("query").drop_nulls()
    pairs = rows.with_columns(row=pl.col("query").shift().over("vehicle_id")).drop_nulls()
    return Past(records_of(trips)[pairs["row"].to_numpy()], pairs["query"].to_numpy().astype(np.int64))


def profiles_of(trips: pl.DataFrame) -> dict[str, bytes]:
    """By vehicle: its latest trips, the one that it may be on included."""
    trips = trips.sort("vehicle_id", "started", "trip_id")
    records, counts = records_of(trips), trips["vehicle_id"].rle().struct.unnest()
    ends = zip(counts["value"].to_list(), counts["len"].to_list(), counts["len"].cum_sum().to_list(), strict=True)
    return {vehicle: records[end - min(count, MAX_TRIPS + 1) : end].tobytes() for vehicle, count, end in ends}


def holds(profile: bytes, started: int) -> bool:
    """Whether the profile was made after the trip with this start was stored, and so has all the trips before it."""
    return started // SECOND in memoryview(profile).cast("I")[_STARTED::WORDS]


def past_from_profiles(profiles: Sequence[bytes], trips: Sequence[Trip]) -> Past:
    """A trip that was read after this one began overlaps it, and is no habit."""
    records = np.frombuffer(b"".join(profiles), RECORD)
    query = np.arange(len(profiles)).repeat([len(profile) // RECORD.itemsize for profile in profiles])
    earlier = records["ended"] < np.array([trip.started // SECOND for trip in trips])[query]
    return Past(records[earlier], query[earlier])


def past_from_trips(stored: pl.DataFrame, trips: pl.DataFrame) -> Past:
    """What each trip's profile would have given at its last read. No later read of the stored trips plays a part."""
    asked = trips.select("vehicle_id", began=pl.col("started") // SECOND * SECOND, as_of="last_seen")
    asked = asked.with_row_index("query").drop_nulls()
    stored = stored.filter(pl.col("vehicle_id").is_in(asked["vehicle_id"].drop_nulls().implode()))
    stored = stored.sort("vehicle_id", "started", "trip_id")
    latest = stored.select("vehicle_id", "started").with_row_index("end")
    first = pl.col("vehicle_id").search_sorted(pl.col("vehicle_id"))
    spans = (
        asked.sort("began")
        .join_asof(
            latest.with_columns(first=first).sort("started", "end"),
            left_on="began",
            right_on="started",
            by="vehicle_id",
            allow_exact_matches=False,
            check_sortedness=False,
        )
        .drop_nulls("end")
        .sort("query")
    )
    end = pl.col("end").cast(pl.Int64) + 1
    rows = pl.int_ranges(pl.max_horizontal("first", end - MAX_TRIPS), end)
    pairs = spans.select("query", "began", "as_of", row=rows).explode("row").drop_nulls("row")
    row, began, as_of = (pairs[name].to_numpy() for name in ("row", "began", "as_of"))
    records, last_seen = records_of(stored)[row], stored["last_seen"].to_numpy()[row]
    if len(later := np.flatnonzero(last_seen > as_of)):
        records[later] = records_of(until(stored[row[later]], pl.Series(as_of[later])))
    earlier = records["ended"] < began // SECOND
    return Past(records[earlier], pairs["query"].to_numpy().astype(np.int64)[earlier])
