"""Taiwan's M06A: one trip a line, with no header and no ids."""

import re
from collections.abc import Callable

import numpy as np
import polars as pl
import xxhash

from app.feed.chunk import Chunk
from app.feed.formats import Format
from app.feed.read import Reject
from app.feed.rows import Rows, named_row
from app.feed.values import clean

HEADER = (
    *("VehicleType", "DetectionTime_O", "GantryID_O", "DetectionTime_D", "GantryID_D"),
    *("TripLength", "TripEnd", "TripInformation"),
)
M06A = Format(
    "Taiwan M06A",
    "gantry",
    {"vehicle_class": ("VehicleType",), "time": ("TripInformation",), "point_id": ("TripInformation",)},
)
_PASSAGE = re.compile(r"\d:\d\d ?\+ ?\d\d[A-Z]")


def first_trip(rows: list[list[str]]) -> int | None:
    """The index of the first record, readable or not, if these are the first rows of an M06A file."""
    for index, row in enumerate(rows):
        if len(named_row(row)) >= len(HEADER) and _PASSAGE.search(row[len(HEADER) - 1]):
            return next((at for at in range(index) if rows[at] and rows[at][0].strip().isdigit()), index)
    return None


class TripIds:
    """Names the trips of one file by their content, whatever their order. Identical lines are numbered."""

    def __init__(self) -> None:
        self._seen = np.empty(0, np.uint64)  # sorted

    def __call__(self, trips: pl.DataFrame) -> pl.Series:
        classes = {text: clean(text or "") for text in trips["vehicle_class"].unique()}
        passages = trips["passages"].str.replace_all(r"[^0-9A-Za-z]", "")
        texts = (f"{classes[code]},{text}" for code, text in zip(trips["vehicle_class"], passages, strict=True))
        hashes = np.fromiter((xxhash.xxh3_64_intdigest(text.encode()) for text in texts), np.uint64)
        earlier = np.searchsorted(self._seen, hashes, "right") - np.searchsorted(self._seen, hashes, "left")
        copies = pl.DataFrame({"hash": hashes}).select(pl.int_range(pl.len()).over("hash")).to_series() + earlier
        ordered = np.sort(hashes)
        self._seen = np.insert(self._seen, np.searchsorted(self._seen, ordered), ordered)
        return pl.Series([f"M06A-{h:016x}-{copy + 1}" for h, copy in zip(hashes.tolist(), copies, strict=True)])


def trips_chunk(rows: Rows, name_trips: Callable[[pl.DataFrame], pl.Series], origin: Callable[[int], str]) -> Chunk:
    """A trip's id is also its place, so that a reject that is retried gets the id that it would have had."""
    trips = rows.take({"vehicle_class": 0, "passages": len(HEADER) - 1})
    ids = name_trips(trips)
    passage = pl.col("passages").str.splitn("+", 2).struct
    reads = (
        trips.with_row_index("row")
        .with_columns(pl.col("passages").fill_null("").str.strip_chars("; ").str.split(";"), trip_id=ids, place=ids)
        .filter(~pl.col("row").is_in(list(rows.faults)))
        .explode("passages")
        .with_columns(time=passage.field("field_0").str.strip_chars(), point_id=passage.field("field_1"))
    )

    def rejects(reasons: dict[int, str]) -> list[Reject]:
        lines = zip(reasons.items(), rows.raw(list(reasons)), strict=True)
        return [Reject(raw, reason, origin(index), ids[index], HEADER) for (index, reason), raw in lines]

    return Chunk([(M06A, reads)], rows.faults, rejects)
