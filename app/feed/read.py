"""What every source is turned into: a frame of reads, and the records that could not be read."""

from dataclasses import dataclass, field

import polars as pl

KINDS = ("entry", "gantry", "exit", "camera")
ENTRY, GANTRY, EXIT, CAMERA = range(len(KINDS))

# Text is trimmed, never empty (null instead) and holds no control characters.
READ_SCHEMA = pl.Schema(
    {
        "trip_id": pl.String(),
        "vehicle_id": pl.String(),
        "vehicle_class": pl.String(),
        "kind": pl.UInt8(),  # an index into KINDS
        "point_id": pl.String(),  # null only for an entry or exit elsewhere
        "time": pl.Datetime("us", "UTC"),
        "medium": pl.String(),
        "lane": pl.String(),
        "record_id": pl.String(),
        "tag_id": pl.String(),
        "extra": pl.String(),  # a JSON object with sorted keys
        "place": pl.String(),  # as in Reject; needed only where trip, vehicle and record id are all null
    }
)


@dataclass(frozen=True, slots=True)
class Reject:
    """A record that could not be read, with all that is needed to try it again."""

    raw: bytes
    reason: str  # names the field, the value and the fix; may hold a plate, so it is never logged
    origin: str  # for people: "day1.csv line 7", "etc.gantry partition 3 offset 1042"
    place: str  # the same whenever the same source is read again, even under another file name
    header: tuple[str, ...] | None = None  # column names, where `raw` is a row of a table and not JSON


@dataclass(frozen=True, slots=True)
class Batch:
    """Parsed records. Each record of the source is in `reads` or in `rejects`."""

    reads: pl.DataFrame
    rejects: list[Reject] = field(default_factory=list)
