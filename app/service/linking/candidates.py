"""Puts the rows of scored candidates into words."""

from typing import Any, cast
from zoneinfo import ZoneInfo

import polars as pl

from app.service.linking.views import Candidate, Links
from app.service.times import iso
from app.trips.trip import SECOND


def candidate(row: dict[str, Any], zone: ZoneInfo) -> Candidate:
    """`begin` and `end` are in seconds."""
    view = {name: row[name] for name in Candidate.__annotations__ if name in row}
    view.update({name: iso(round(row[name]) * SECOND, zone) for name in ("begin", "end")})
    view.update(probability=round(row["probability"], 4), offset_s=round(row["offset_s"], 1) + 0.0)
    return cast(Candidate, view)


def links_of(ids: list[str], found: pl.DataFrame, top: int, zone: ZoneInfo) -> list[Links]:
    """Each row of `found` is a candidate of the track numbered `query`. Those `assigned` are kept beyond the `top`."""
    links: list[Links] = [{"track_id": name, "match": None, "candidates": []} for name in ids]
    found = found.sort("query", "probability", descending=[False, True], maintain_order=True)
    for row in found.filter(pl.col("assigned") | (pl.int_range(pl.len()).over("query") < top)).iter_rows(named=True):
        (its := links[row["query"]])["candidates"].append(candidate(row, zone))
        if row["assigned"] and its["match"] is None:
            its["match"] = row.get("trip_id") or row["track_id"]
    return links
