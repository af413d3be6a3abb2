"""Predictions for reads that the caller supplies. Nothing is stored."""

import threading
from collections.abc import Iterator
from weakref import WeakValueDictionary

import polars as pl

from app.errors import GantrycastError
from app.prediction.answer import Options, Prediction
from app.prediction.model import Model
from app.prediction.predictor import Predictor
from app.prediction.traffic import LONG, Traffic
from app.service.runtime import Runtime
from app.service.travel.delays import with_delays
from app.trips.assemble import assemble, distinct
from app.trips.identity import with_owners
from app.trips.past import NO_PAST, past_from_trips
from app.trips.trip import SECOND, TRIP_SCHEMA, trips_in_frame

TRIPS_AT_ONCE = 16_384
MOST_TRAFFIC_TRIPS = 200_000

_loaded: WeakValueDictionary[tuple[Runtime, int], Predictor] = WeakValueDictionary()
_loading = threading.Lock()


def load_predictor(runtime: Runtime, held: Predictor | None = None) -> Predictor | None:
    """The current model's predictor: `held` itself, if that is the one. The parts of a process share it."""
    version = runtime.models.current()
    if version is None or (held and held.version == version):
        return held
    with _loading:
        if (predictor := _loaded.get((runtime, version))) is None:
            model = Model.from_bytes(runtime.models.data(version))
            predictor = _loaded[runtime, version] = Predictor(model, version, runtime.settings.timezone)
    return predictor


def trips_in(reads: pl.DataFrame, silence: int) -> pl.DataFrame:
    return assemble(distinct(with_owners(reads)), silence).sort("started", "trip_id").select(*TRIP_SCHEMA)


def traffic_around(runtime: Runtime, predictor: Predictor, trips: pl.DataFrame) -> Traffic:
    """What these trips and the stored ones of their time show. A prediction looks only at what came before it."""
    first, last = trips.select(pl.min("last_seen").alias("first"), pl.max("last_seen")).fill_null(0).row(0)
    runtime.settler.settle()
    stored = runtime.trips.seen_between(first - LONG * SECOND, last, MOST_TRAFFIC_TRIPS)
    traffic = predictor.forecaster.traffic(pl.concat([stored, trips]).unique("trip_id", keep="first"))
    return with_delays(runtime, predictor, traffic)


def predict_trips(
    runtime: Runtime, predictor: Predictor, given: pl.DataFrame, traffic: Traffic, options: Options
) -> Iterator[Prediction]:
    """One prediction for each trip, as of its last read. Habit comes from stored trips alone."""
    for part in given.iter_slices(TRIPS_AT_ONCE):
        answerable = part.select(predictor.answerable()).to_series()
        answers = iter(predict_answerable(runtime, predictor, part.filter(answerable), traffic, options))
        refused = iter(trips_in_frame(part.filter(~answerable)))
        for is_answered in answerable.to_list():
            if is_answered:
                yield next(answers)
            elif objection := predictor.objection(trip := next(refused)):
                yield refusal(trip.trip_id, trip.vehicle_id, objection)


def predict_answerable(
    runtime: Runtime, predictor: Predictor, trips: pl.DataFrame, traffic: Traffic, options: Options, now: int = 0
) -> list[Prediction]:
    if trips.is_empty():
        return []
    past = past_from_trips(runtime.habits.trips_before(trips), trips) if options.model != "single" else NO_PAST
    return predictor.predict(predictor.queries_in(trips), options, past, traffic, now)


def refusal(trip_id: str | None, vehicle_id: str | None, error: GantrycastError) -> Prediction:
    """What stands among many predictions for one that cannot be made."""
    return {
        "trip_id": trip_id,
        "vehicle_id": vehicle_id,
        "next": [],
        "exits": [],
        "routes": [],
        "error": {"code": error.code, "message": str(error)},
    }
