"""The live state of an owner's reads: a set of text lines, one per read, that sort into time order.

Sets merge in any order and any number of times. Copies of a read sort by the rule of `identity.EVIDENCE`.
"""

from itertools import pairwise

import polars as pl

from app.feed.read import ENTRY, GANTRY
from app.trips.identity import derived_id
from app.trips.trip import HOUR, Trip, begins_trip

MAX_READS = 256  # per owner: the first and the latest are kept
MAX_SIGHTINGS = 12  # per plate

LINE = pl.concat_str(
    pl.col("time").cast(pl.String).str.zfill(16),
    pl.col("kind").cast(pl.String),
    pl.col("point_id", "vehicle_id", "vehicle_class", "medium", "lane").fill_null(""),
    separator="\t",
)

# A plate's set says which trips it was on in which hour, so that most reads add nothing to it.
SIGHTING = pl.concat_str(
    (pl.col("time") // HOUR).cast(pl.String).str.zfill(7), pl.col("trip_id").fill_null(""), "vehicle_id", separator="\t"
)


def trips_from_lines(lines: list[str], trip_id: str | None, owner: str, silence: int, until: int) -> list[Trip]:
    """The trips that `assemble` makes of the same reads, without the cost of a frame. The lines are in order.

    A vehicle has no `trip_id`. Reads after `until` are strays and are left out, unless there are no others.
    """
    reads: list[list[str]] = []
    for line in lines:
        read = line.split("\t")
        if reads and read[0] == reads[-1][0] and read[1:3] == reads[-1][1:3]:
            reads[-1] = read
        else:
            reads.append(read)
    if reads and int(reads[-1][0]) > until:
        reads = [read for read in reads if int(read[0]) <= until] or reads
    if not reads:
        return []
    if trip_id is not None:
        return [_trip(trip_id, reads)]
    cuts = [
        at
        for at, (before, read) in enumerate(pairwise(reads), 1)
        if begins_trip(int(read[1]), int(before[1]), int(read[0]) - int(before[0]), silence)
    ]
    parts = [reads[first:end] for first, end in zip([0, *cuts], [*cuts, len(reads)], strict=True)]
    return [_trip(str(derived_id(owner, str(int(part[0][0])))), part) for part in parts]


def _trip(trip_id: str, reads: list[list[str]]) -> Trip:
    vehicle = vehicle_class = medium = lane = entry_id = exit_id = ""
    entered = exited = None
    gantries, times = [], []
    for stamp, kind, point, its_vehicle, its_class, its_medium, its_lane in reads:
        vehicle = vehicle or its_vehicle
        if kind == _GANTRY:
            gantries.append(point)
            times.append(int(stamp))
        elif kind == _ENTRY:
            entry_id, entered = entry_id or point, entered or int(stamp)
        else:
            exit_id, exited = exit_id or point, exited or int(stamp)
            continue
        vehicle_class, medium, lane = vehicle_class or its_class, medium or its_medium, lane or its_lane
    return Trip(
        trip_id,
        vehicle or None,
        vehicle_class or None,
        medium or None,
        lane or None,
        entry_id or None,
        entered,
        exit_id or None,
        exited,
        int(reads[0][0]),
        int(reads[-1][0]),
        gantries,
        times,
    )


_ENTRY, _GANTRY = str(ENTRY), str(GANTRY)
