"""Compares the gantries that a track passed with those that read its vehicle."""

from collections.abc import Iterable, Iterator

import polars as pl

from app.feed.registry import SEGMENT_SCHEMA, Registry
from app.service.matching.views import Charges, GantryPassed, Match
from app.service.predict import load_predictor
from app.service.runtime import Runtime
from app.service.times import to_micros
from app.store.trips import TripFilter
from app.trips.trip import MINUTE

LEEWAY = 20 * MINUTE  # a passage's time is a guess between sparse points, and clocks differ
MOST_TRIPS = 10_000  # of one vehicle during one track


def stored_registry(runtime: Runtime) -> Registry:
    """The declared gantries, with the segments and opposites that the current model has learnt."""
    registry, predictor = runtime.registry.load(), load_predictor(runtime)
    if predictor is None:
        return registry
    network = predictor.network
    codes = network.codes
    learnt = pl.DataFrame(
        [(codes[s.source], codes[s.target], None) for s in network.segments], SEGMENT_SCHEMA, orient="row"
    )
    opposites = {codes[a]: codes[b] for a, b in network.opposites.items()}
    opposite = pl.col("point_id").replace_strict(opposites, default=None, return_dtype=pl.String)
    return Registry(
        registry.points.with_columns(pl.col("opposite_id").fill_null(opposite)),
        pl.concat([registry.segments, learnt]).unique(["from_id", "to_id"], maintain_order=True),
    )


def with_charges(runtime: Runtime, matches: Iterable[Match], vehicle: str | None = None) -> Iterator[Match]:
    """Adds `charges` to matches that have `gantries`. The vehicle is `vehicle`, else the track's, else its id."""
    runtime.settler.settle()
    now = runtime.now()
    for match in matches:
        plate, passed = vehicle or match["vehicle_id"] or match["track_id"], match["gantries"]
        charges: Charges = {"vehicle_id": plate, "trips": [], "not_charged": []}
        if passed:
            times = [to_micros(passage["time"], runtime.settings.timezone) for passage in passed]
            wanted = TripFilter(vehicle=plate, since=times[0] - LEEWAY, until=times[-1] + LEEWAY)
            trips = runtime.trips.search(wanted, now, MOST_TRIPS).reverse().to_dicts()
            reads = [read for trip in trips for read in zip(trip["gantries"], trip["times"], strict=True)]
            charges["trips"] = [{"trip_id": trip["trip_id"], "vehicle_id": trip["vehicle_id"]} for trip in trips]
            charges["not_charged"] = _unread(passed, times, reads)
        match["charges"] = charges
        yield match


def _unread(passed: list[GantryPassed], times: list[int], reads: list[tuple[str, int]]) -> list[GantryPassed]:
    """Each read pays for one passage: the nearest in time of its gantry, or of the one opposite, which may catch it."""
    pairs = sorted(
        (gantry != passage["gantry"], abs(time - times[at]), at, number)
        for at, passage in enumerate(passed)
        for number, (gantry, time) in enumerate(reads)
        if gantry in (passage["gantry"], passage["opposite"]) and abs(time - times[at]) <= LEEWAY
    )
    paid, spent = set[int](), set[int]()
    for _, _, at, number in pairs:
        if at not in paid and number not in spent:
            paid.add(at)
            spent.add(number)
    places = {(passed[at]["lon"], passed[at]["lat"], times[at]) for at in paid}  # both directions may have one place
    return [
        passage
        for at, passage in enumerate(passed)
        if not passage["virtual"] and (passage["lon"], passage["lat"], times[at]) not in places
    ]
