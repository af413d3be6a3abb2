"""Predictions for reads that the caller supplies. Nothing is stored."""

from collections.abc import Iterator

import polars as pl

from app.errors import GantrycastError
from app.prediction.answer import Options, Prediction
from app.prediction.model import Model
from app.prediction.predictor import Predictor
from app.service.runtime import Runtime
from app.trips.assemble import assemble, distinct
from app.trips.identity import with_owners
from app.trips.trip import TRIP_SCHEMA, Trip


class NoModel(GantrycastError):
    code = "no_model"

    def __init__(self) -> None:
        super().__init__("there is no model yet: import some history and run `gantrycast rebuild`")


def load_predictor(runtime: Runtime, held: Predictor | None = None) -> Predictor | None:
    """The current model's predictor: `held` itself, if that is the one."""
    version = runtime.models.current()
    if version is None or (held and held.version == version):
        return held
    return Predictor(Model.from_bytes(runtime.models.data(version)), version, runtime.settings.timezone)


def predict_reads(predictor: Predictor, reads: pl.DataFrame, silence: int, options: Options) -> Iterator[Prediction]:
    """One prediction for each trip, as of its last read, in the order of the trips' starts."""
    trips = assemble(distinct(with_owners(reads)), silence).sort("started", "trip_id")
    for trip in map(Trip._make, trips.select(*TRIP_SCHEMA).iter_rows()):
        try:
            yield predictor.predict(trip, options)
        except GantrycastError as error:
            yield refusal(trip.trip_id, trip.vehicle_id, error)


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
