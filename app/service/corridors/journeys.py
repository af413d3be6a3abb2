"""Route families of the GSDB's trips. Only regions need the `gps` extra."""

from itertools import pairwise
from typing import TYPE_CHECKING

import polars as pl

from app.errors import BadInput, NotFound, TooLarge
from app.feed.read import GANTRY
from app.feed.registry import Registry
from app.feed.values import shown, tidy
from app.network.learn import physical_segments
from app.service.corridors.options import JourneyOptions, Progress, starting_set
from app.service.corridors.views import Corridors, clustered
from app.service.predict import load_predictor
from app.service.runtime import Runtime
from app.service.times import period
from app.store.journeys import is_read, trips_between
from app.tracks.corridors.journeys import Gantries, cut_journeys
from app.tracks.corridors.saved import FamilySet, Route
from app.trips.trip import trips_in_frame

if TYPE_CHECKING:
    from app.prediction.predictor import Predictor
    from app.tracks.regions import Region

MAX_TRIPS = 500_000


def families_of_trips(
    runtime: Runtime,
    origin: "str | Region",
    destination: "str | Region",
    options: JourneyOptions,
    saved: FamilySet | None = None,
    progress: Progress = lambda *_: None,
) -> Corridors:
    """Each end is the id or name of a station or gantry, or a region in WGS-84, for the registry's points in it."""
    zone, registry = runtime.settings.timezone, runtime.registry.load()
    times = period(options.since, options.until, zone)
    progress("reading", 0)
    runtime.settler.settle()
    (first, first_name), (second, second_name) = (_points(runtime, registry, end) for end in (origin, destination))
    if shared := sorted({*first} & {*second}):
        raise BadInput(f"{shared[0]} is at both ends, so a run has no start and end")
    saved = starting_set(saved, options, "trips", first_name, second_name)
    trips = trips_between(runtime.trips, first, second, times, options.vehicle_class, MAX_TRIPS + 1)
    if len(trips) > MAX_TRIPS:
        raise TooLarge(f"more than the limit of {MAX_TRIPS:,} trips pass both ends; choose a shorter period")
    progress("cleaning", 0.3)
    if predictor := load_predictor(runtime):
        trips = _repaired(trips, predictor)
    progress("cutting", 0.6)
    runs = cut_journeys(trips, first, second)
    lengths = dict(physical_segments(registry))
    places = {code: place for code, *place in registry.points.select("point_id", "lon", "lat").drop_nulls().rows()}

    def route_of(run: int) -> Route:
        gantries = runs["gantries"][run].to_list()
        points = [*first * (len(first) == 1), *gantries, *second * (len(second) == 1)]
        metres = [lengths.get(segment) for segment in pairwise(gantries)]
        km = round(sum(filter(None, metres)) / 1000, 1) if metres and all(metres) else None
        return Route(
            [(places[code][0], places[code][1]) for code in dict.fromkeys(points) if code in places], gantries, km
        )

    warnings = ["no stored trip runs from the first place to the second"] * runs.is_empty()
    return clustered(saved, runs, Gantries.of(runs["gantries"]), route_of, zone, warnings, progress)


def _points(runtime: Runtime, registry: Registry, end: "str | Region") -> tuple[list[str], str]:
    """The ids that an end stands for, and what tells it from other ends."""
    if isinstance(end, str):
        end = tidy(end)
        for column in ("point_id", "name"):
            if named := sorted(set(registry.points.filter(pl.col(column) == end)["point_id"])):
                return named, " ".join(named)
        if not is_read(runtime.database, end):
            raise NotFound(f"no station or gantry has the id or name {shown(end)}")
        return [end], end

    import shapely

    from app.tracks.coverage import SWAPPED
    from app.tracks.regions import outline

    points = registry.points.drop_nulls(["lon", "lat"])
    lon, lat = points["lon"].to_numpy(), points["lat"].to_numpy()
    inside = points.filter(shapely.intersects_xy(end, lon, lat))["point_id"]
    if points.is_empty():
        raise BadInput("regions need the coordinates of stations and gantries: load them with `network import`")
    if inside.is_empty():
        swapped = shapely.intersects_xy(end, lat, lon).any()
        where = f"the region around longitude {end.centroid.x:.3f}, latitude {end.centroid.y:.3f}"
        raise BadInput(f"no station or gantry lies in {where}" + f": {SWAPPED}" * bool(swapped))
    return sorted(set(inside)), outline(end)


def _repaired(trips: pl.DataFrame, predictor: "Predictor") -> pl.DataFrame:
    """With missed gantries put in and false reads taken out, where the model knows all the trip's gantries."""
    network, gantries, times = predictor.network, [], []
    for trip in trips_in_frame(trips):
        passed = list(zip(trip.gantries, trip.times, strict=True))
        if all(code in network.gantries for code in trip.gantries):
            driven = predictor.repair.trip(trip)
            visits = zip(driven.nodes, driven.times, strict=True)
            passed = [(network.codes[node], time) for node, time in visits if network.kinds[node] == GANTRY]
        gantries.append([code for code, _ in passed])
        times.append([time for _, time in passed])
    return trips.with_columns(
        gantries=pl.Series(gantries, dtype=pl.List(pl.String)), times=pl.Series(times, dtype=pl.List(pl.Int64))
    )
