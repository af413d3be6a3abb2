"""Finds the stored trips of GPS or camera tracks."""

from collections.abc import Callable

import numpy as np
import polars as pl

from app.errors import BadInput
from app.service.linking.candidates import links_of
from app.service.linking.company import LinkOptions, trips_with
from app.service.linking.views import Found
from app.service.runtime import Runtime
from app.tracks.coverage import off_map
from app.tracks.linking.assignment import assign
from app.tracks.linking.bundle import bundle_of
from app.tracks.linking.passing import Checkpoints

MARGIN_M = 20_000


def trips_of_tracks(
    runtime: Runtime, points: pl.DataFrame, options: LinkOptions, progress: Callable[[float], None] = lambda _: None
) -> Found:
    placed = runtime.registry.points().drop_nulls(["lon", "lat"]).with_columns(station=pl.col("kind") == "station")
    if placed["station"].all():
        raise BadInput("no gantry has a position: load a list with lat and lon by `gantrycast network import`")
    places = placed.select("lon", "lat").to_numpy()
    astray = off_map(points, (*places.min(axis=0), *places.max(axis=0)), "the gantries", MARGIN_M)
    checkpoints, (ids, tracks), parts = Checkpoints(placed), bundle_of(points), []
    runtime.settler.settle()
    for query in range(len(ids)):
        found = trips_with(runtime, checkpoints.trace_of(tracks.take(np.array([query]))), options.clock_s)
        found = found.filter((pl.col("probability") > 0.5) | (pl.int_range(pl.len()) < options.top))
        parts.append(found.drop("gantries", "times").with_columns(query=query))
        progress((query + 1) / len(ids))
    found = pl.concat(parts)
    trip = pl.col("trip_id").rank("dense").cast(pl.Int64) + len(ids)
    links = found.select("query", trip, "probability", "begin", "end")
    found = found.with_columns(assigned=assign(*(column.to_numpy() for column in links)))
    warnings = [f"track {name}: {why}" for name, why in astray.items()][:10]
    return {"links": links_of(ids, found, options.top, runtime.settings.timezone), "warnings": warnings}
