"""Finds the trips that requests name, in Redis and else in Postgres."""

import asyncio
from collections.abc import Callable

from app.errors import GantrycastError, NotFound
from app.prediction.predictor import TripEnded
from app.service import live
from app.service.runtime import Runtime
from app.service.times import iso
from app.service.trips import UnknownTrip, find_trip
from app.store.line_sets import LineSets, Reader
from app.trips.identity import BY_TRIP, BY_VEHICLE, locate, owner, plate
from app.trips.state import trips_from_lines
from app.trips.trip import DAY, Trip

CANDIDATES = 4  # of a plate's latest trips, among which the current one is sought


class UnknownVehicle(NotFound):
    code = "unknown_vehicle"


class AmbiguousVehicle(GantrycastError):
    code = "ambiguous_vehicle"


class Finder:
    """As of one now."""

    def __init__(self, runtime: Runtime, reader: Reader, now: int) -> None:
        self._runtime, self._reader, self._silence = runtime, reader, runtime.settings.silence_us
        self._silent_before, self._strays_after = now - self._silence, now + DAY if now else 1 << 62

    async def find(self, asked: list[tuple[str, bool]]) -> list[Trip | GantrycastError]:
        """Takes trip ids and vehicle ids, each with whether it is the latter."""
        wanted = [plate(name) for name, is_vehicle in asked if is_vehicle and name and name.isprintable()]
        sightings = await self._lines(self._runtime.live_plates, wanted, live.load_plates)
        places = [_places(name, sightings) if is_vehicle else [_place(name)] for name, is_vehicle in asked]
        states = await self._lines(self._runtime.live_trips, [at for some in places for at, _ in some], live.load_trips)
        found: list[Trip | GantrycastError] = []
        for (name, is_vehicle), its_places in zip(asked, places, strict=True):
            trips = [
                trip
                for at, trip_id in its_places
                for trip in trips_from_lines(states[at], trip_id, at, self._silence, self._strays_after)
            ]
            try:
                trip = self._current(name, trips) if is_vehicle else next((t for t in trips if t.trip_id == name), None)
                if trip is None and name.startswith("~"):
                    await asyncio.to_thread(find_trip, self._runtime, name)
                    raise TripEnded("the trip has ended, and its vehicle has made others since")
                found.append(self._unless_silent(trip))
            except (NotFound, AmbiguousVehicle, TripEnded) as error:
                found.append(error)
        return found

    def _current(self, vehicle_id: str, trips: list[Trip]) -> Trip:
        """The trip on which the vehicle was last seen. A plate without its colour stands for all colours."""
        trips = [trip for trip in trips if vehicle_id in (trip.vehicle_id, plate(trip.vehicle_id or ""))]
        if not trips:
            raise UnknownVehicle("no trip of this vehicle is stored")
        trips.sort(key=lambda trip: (trip.last_seen <= self._strays_after, trip.last_seen, trip.trip_id))
        latest = {trip.vehicle_id: trip for trip in trips}
        moving = [trip for trip in latest.values() if trip.exited is None and trip.last_seen >= self._silent_before]
        coloured = sorted(str(trip.vehicle_id) for trip in moving if trip.vehicle_id != plate(vehicle_id))
        if len(coloured) > 1:
            raise AmbiguousVehicle(f"several vehicles with this plate are on the road; ask for {' or '.join(coloured)}")
        return max(moving, key=trips.index) if len(latest) > 1 and moving else trips[-1]

    def _unless_silent(self, trip: Trip | None) -> Trip:
        if trip is None:
            raise UnknownTrip("no trip has this id")
        if trip.exited is None and trip.last_seen < self._silent_before:
            raise TripEnded(
                f"the trip has ended: nothing was read after {iso(trip.last_seen, self._runtime.settings.timezone)}"
            )
        return trip

    async def _lines(
        self, sets: LineSets, names: list[str], load: Callable[[Runtime, list[str]], dict[str, str]]
    ) -> dict[str, list[str]]:
        held = dict(zip(names, await self._reader.sealed(sets, names), strict=True))
        texts = {name: value.decode() for name, value in held.items() if value is not None}
        if missing := [name for name in held if name not in texts]:
            texts |= await asyncio.to_thread(load, self._runtime, missing)
        return {name: sets.lines(texts.get(name, "")) for name in held}


def _place(trip_id: str) -> tuple[str, str | None]:
    """The owner whose state has the trip, and the id that its reads carry."""
    its_owner, started = locate(trip_id)
    return its_owner, trip_id if started is None else None


def _places(vehicle_id: str, sightings: dict[str, list[str]]) -> list[tuple[str, str | None]]:
    wanted = plate(vehicle_id)
    latest = dict.fromkeys(tuple(line.split("\t")[1:]) for line in reversed(sightings.get(wanted, [])))
    fitting = [(trip_id, vehicle) for trip_id, vehicle in latest if vehicle_id in (wanted, vehicle)]
    return [
        (owner(BY_TRIP, trip_id), trip_id) if trip_id else (owner(BY_VEHICLE, vehicle), None)
        for trip_id, vehicle in fitting[:CANDIDATES]
    ]
