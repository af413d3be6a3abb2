"""Families and runs as CSV for Excel, and as GeoJSON."""

from typing import Any

import polars as pl

from app.service.alerts.export import as_text
from app.service.corridors.views import FamilyView

_TIMES = ("runs", "minutes", "minutes_low", "minutes_high")
_FAMILY_COLUMNS = ("corridor", "vehicle_class", "share", "km", *_TIMES, "gantries")
_USERS_TEXT = ("track_id", "trip_id", "vehicle_id", "vehicle_class", "gantries")


def families_csv(families: list[FamilyView]) -> bytes:
    """For each family a row of class `all`, and one for each class. A share is of all the runs of the row's class."""
    rows: list[dict[str, Any]] = []
    for family in families:
        rows.append({**family, "vehicle_class": "all", "gantries": " ".join(family["gantries"] or ())})
        rows += [{**its, "corridor": family["corridor"]} for its in family["classes"] if its["vehicle_class"]]
    table = pl.DataFrame({name: [row.get(name) for row in rows] for name in _FAMILY_COLUMNS})
    runs = pl.col("runs").cast(pl.Int64)
    return runs_csv(table.with_columns(share=pl.coalesce("share", (runs / runs.sum().over("vehicle_class")).round(5))))


def runs_csv(runs: pl.DataFrame) -> bytes:
    texts = [pl.Series(name, map(as_text, runs[name]), pl.String) for name in _USERS_TEXT if name in runs]
    return runs.with_columns(texts).write_csv(quote_style="non_numeric", line_terminator="\r\n").encode("utf-8-sig")


def families_geojson(families: list[FamilyView]) -> dict[str, Any]:
    """A line for each family. One whose gantries have no coordinates has no geometry."""
    features = [
        {
            "type": "Feature",
            "id": family["corridor"],
            "properties": {name: value for name, value in family.items() if name != "route"},
            "geometry": {"type": "LineString", "coordinates": family["route"]} if len(family["route"]) > 1 else None,
        }
        for family in families
    ]
    return {"type": "FeatureCollection", "features": features}
