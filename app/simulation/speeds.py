"""Five-minute speeds between gantries, as a roads authority would publish them."""

import polars as pl

from app.simulation.province import Province
from app.simulation.simulator import Day


def segment_speeds(province: Province, day: Day) -> pl.DataFrame:
    """Each vehicle's true speed over each segment, at the time when it reached the end."""
    before = pl.col("point_id", "time", "trip_id").shift()
    return (
        day.passages.with_columns(before.name.suffix("_before"))
        .filter(pl.col("trip_id") == pl.col("trip_id_before"), pl.col("time") > pl.col("time_before"))
        .rename({"point_id_before": "from_id", "point_id": "to_id"})
        .join(province.segments, on=["from_id", "to_id"])
        .join(day.trips.select("trip_id", "vehicle_class"), on="trip_id")
        .select(
            "time",
            pl.col("from_id", "to_id", "vehicle_class").cast(pl.Categorical),
            speed_kmh=3.6 * pl.col("length_m") / (pl.col("time") - pl.col("time_before")).dt.total_seconds(),
        )
    )


def five_minute_speeds(speeds: pl.DataFrame) -> pl.DataFrame:
    """time (the start of the five minutes), from_id, to_id, vehicle_class, speed_kmh (the median) and volume."""
    keys = ("from_id", "to_id", "vehicle_class")
    slots = speeds.group_by(pl.col("time").dt.truncate("5m"), *keys)
    medians = slots.agg(pl.col("speed_kmh").median().round(1), volume=pl.len())
    return medians.with_columns(pl.col(keys).cast(pl.String)).sort("time", *keys)
