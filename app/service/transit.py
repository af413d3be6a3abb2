"""Predictions for the trips on the road, for an event loop."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager

from app.errors import GantrycastError, NotFound, Unavailable
from app.prediction.answer import Options, Prediction
from app.prediction.predictor import Predictor, TripEnded
from app.service import live
from app.service.background import repeating
from app.service.predict import NoModel, load_predictor, refusal
from app.service.runtime import Runtime
from app.service.trips import UnknownTrip, find_trip
from app.store.line_sets import LineReader, LineSets
from app.trips.identity import BY_TRIP, BY_VEHICLE, locate, owner, plate
from app.trips.state import trips_from_lines
from app.trips.trip import DAY, SECOND, Trip

FOLLOW_SECONDS = 0.25  # between looks for a new model and a later now
CANDIDATES = 4  # of a plate's latest trips, among which the current one is sought


class UnknownVehicle(NotFound):
    code = "unknown_vehicle"


class AmbiguousVehicle(GantrycastError):
    code = "ambiguous_vehicle"


class Transit:
    def __init__(self, runtime: Runtime, reader: LineReader) -> None:
        self._runtime, self._reader, self._silence = runtime, reader, runtime.settings.silence_us
        self.predictor: Predictor | None = None
        self.now = 0
        self._reads = 0

    def follow(self) -> None:
        """Take up the current model, and move now on."""
        if (reads := self._runtime.reads.tally()["reads"]) != self._reads:
            self.now, self._reads = self._runtime.now() or 0, reads
        self.predictor = load_predictor(self._runtime, self.predictor)

    async def current(self) -> Predictor:
        if self.predictor is None:
            await asyncio.to_thread(self.follow)
        if self.predictor is None:
            raise NoModel
        return self.predictor

    async def for_trip(self, trip_id: str, options: Options) -> Prediction:
        its_owner, started = locate(trip_id)
        for trip in await self._trips(its_owner, trip_id if started is None else None):
            if trip.trip_id == trip_id:
                return await self._predict(trip, options)
        if started is None:
            raise UnknownTrip("no trip has this id")
        await asyncio.to_thread(find_trip, self._runtime, trip_id)
        raise TripEnded("the trip has ended, and its vehicle has made others since")

    async def for_vehicle(self, vehicle_id: str, options: Options) -> Prediction:
        """For the trip on which the vehicle was last seen. A plate without its colour stands for all colours."""
        wanted = plate(vehicle_id)
        is_text = wanted and wanted.isprintable()
        lines = await self._lines(self._runtime.live_plates, wanted, live.load_plates) if is_text else []
        sightings = dict.fromkeys(tuple(line.split("\t")[1:]) for line in sorted(lines, reverse=True))
        asked = [
            self._trips(owner(BY_TRIP, trip_id) if trip_id else owner(BY_VEHICLE, vehicle), trip_id or None)
            for trip_id, vehicle in [one for one in sightings if vehicle_id in (wanted, one[1])][:CANDIDATES]
        ]
        found = [await asked[0]] if len(asked) == 1 else await asyncio.gather(*asked)
        trips = [
            trip for some in found for trip in some if vehicle_id in (trip.vehicle_id, plate(trip.vehicle_id or ""))
        ]
        if not trips:
            raise UnknownVehicle("no trip of this vehicle is stored")
        trips.sort(key=lambda trip: (trip.last_seen <= self._strays_after, trip.last_seen, trip.trip_id))
        latest = {trip.vehicle_id: trip for trip in trips}
        moving = [trip for trip in latest.values() if trip.exited is None and not self._is_silent(trip)]
        coloured = sorted(str(trip.vehicle_id) for trip in moving if trip.vehicle_id != wanted)
        if len(coloured) > 1:
            raise AmbiguousVehicle(f"several vehicles with this plate are on the road; ask for {' or '.join(coloured)}")
        return await self._predict(max(moving, key=trips.index) if len(latest) > 1 and moving else trips[-1], options)

    async def for_many(self, trip_ids: list[str], vehicle_ids: list[str], options: Options) -> list[Prediction]:
        """One that cannot be predicted gets an `error`, and does not fail the others."""
        await self.current()
        return await asyncio.gather(
            *(_or_refusal(self.for_trip(name, options), name, None) for name in trip_ids),
            *(_or_refusal(self.for_vehicle(name, options), None, name) for name in vehicle_ids),
        )

    @property
    def _strays_after(self) -> int:
        return self.now + DAY if self.now else 1 << 62

    def _is_silent(self, trip: Trip) -> bool:
        return trip.last_seen < self.now - self._silence

    async def _predict(self, trip: Trip, options: Options) -> Prediction:
        predictor = self.predictor or await self.current()
        if trip.exited is None and self._is_silent(trip):
            raise TripEnded(f"the trip has ended: nothing was read after {predictor.stamp(trip.last_seen / SECOND)}")
        return predictor.predict(trip, options)

    async def _trips(self, its_owner: str, trip_id: str | None) -> list[Trip]:
        lines = await self._lines(self._runtime.live_trips, its_owner, live.load_trips)
        return trips_from_lines(lines, trip_id, its_owner, self._silence, self._strays_after)

    async def _lines(
        self, sets: LineSets, name: str, load: Callable[[Runtime, list[str]], dict[str, str]]
    ) -> list[str]:
        held = await self._reader.get(sets, name)
        text = held.decode() if held is not None else (await asyncio.to_thread(load, self._runtime, [name])).get(name)
        return text.split("\n") if text else []


async def _or_refusal(prediction: Awaitable[Prediction], trip_id: str | None, vehicle_id: str | None) -> Prediction:
    try:
        return await prediction
    except Unavailable:
        raise
    except GantrycastError as error:
        return refusal(trip_id, vehicle_id, error)


@asynccontextmanager
async def open_transit(runtime: Runtime) -> AsyncIterator[Transit]:
    async with aclosing(LineReader(runtime.cache)) as reader:
        transit = Transit(runtime, reader)
        await asyncio.to_thread(transit.follow)
        with repeating(transit.follow, FOLLOW_SECONDS):
            yield transit


def predict_stored(runtime: Runtime, trip_ids: list[str], vehicle_ids: list[str], options: Options) -> list[Prediction]:
    """`Transit.for_many`, for a caller without an event loop."""

    async def ask() -> list[Prediction]:
        async with open_transit(runtime) as transit:
            return await transit.for_many(trip_ids, vehicle_ids, options)

    return asyncio.run(ask())
