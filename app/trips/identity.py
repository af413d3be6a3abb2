"""Whose a read is. Its owner is its trip, else its vehicle, else its record, else its place in the source.

An owner is 32 hex digits: a 128-bit hash whose first digit is replaced by the sort of owner. Fewer bits would merge
strangers' trips at national scale.
"""

import re

import polars as pl
from xxhash import xxh3_128_hexdigest

BY_TRIP, BY_VEHICLE, BY_RECORD, BY_PLACE = "0123"

# Copies of one read that differ are ranked by these fields in turn, and the greatest is kept; empty ranks lowest.
EVIDENCE = ("vehicle_id", "vehicle_class", "medium", "lane", "record_id", "tag_id", "extra")

_DERIVED_ID = re.compile(rf"~({BY_VEHICLE}[0-9a-f]{{31}})-([0-9]{{1,16}})")
COLOURED = re.compile("^([A-Z]{0,2}[\u4e00-\u9fff][A-Z0-9\u4e00-\u9fff]{5,8})_[0-9]{1,2}$")


def owner(sort: str, name: str) -> str:
    return sort + xxh3_128_hexdigest(name.encode(errors="replace"))[1:]


def with_owners(reads: pl.DataFrame) -> pl.DataFrame:
    """Add the `owner` column, and turn `time` into microseconds."""
    sources = {BY_TRIP: "trip_id", BY_VEHICLE: "vehicle_id", BY_RECORD: "record_id", BY_PLACE: "place"}
    names = reads.select(pl.coalesce(sort + pl.col(column) for sort, column in sources.items())).to_series()
    distinct = names.unique()
    owners = pl.Series([owner(name[0], name[1:]) for name in distinct.to_list()], dtype=pl.String)
    return reads.with_columns(
        pl.col("time").dt.epoch("us"), owner=names.replace_strict(distinct, owners, return_dtype=pl.String)
    )


def derived_id(vehicle_owner: str | pl.Expr, started: str | pl.Expr) -> str | pl.Expr:
    """The id of a trip that was cut from a vehicle's reads. It holds no plate."""
    return "~" + vehicle_owner + "-" + started


def locate(trip_id: str) -> tuple[str, int | None]:
    """The owner of a trip's reads and, for a derived id, the trip's start."""
    if derived := trip_id.startswith("~") and _DERIVED_ID.fullmatch(trip_id):
        return derived[1], int(derived[2])
    return owner(BY_TRIP, trip_id), None


def plate(vehicle_id: str) -> str:
    """A vehicle id without the plate's colour, which is how users search.

    >>> plate("皖A12345_0")
    '皖A12345'
    >>> plate("lorry_7")
    'lorry_7'
    """
    return coloured[1] if (coloured := COLOURED.match(vehicle_id)) else vehicle_id


def plates(vehicle_ids: pl.Expr) -> pl.Expr:
    return vehicle_ids.str.replace(COLOURED.pattern, "${1}")
