"""Gives arrival times the latest forecast's jams."""

from weakref import WeakKeyDictionary

from app.prediction.delays import Delays
from app.prediction.predictor import Predictor
from app.prediction.traffic import Traffic
from app.service.runtime import Runtime
from app.travel.jams import Jams

_held: WeakKeyDictionary[Predictor, tuple[str | None, Delays | None]] = WeakKeyDictionary()


def with_delays(runtime: Runtime, predictor: Predictor, traffic: Traffic) -> Traffic:
    bulletin_id, delays = _held.get(predictor, (None, None))
    if row := runtime.travel_forecasts.newer_jams(bulletin_id):
        jams = Jams.from_bytes(row["jams"])
        delays = Delays(jams, predictor.roads, predictor.forecaster.directions) if jams.pairs else None
        _held[predictor] = row["bulletin_id"], delays
    traffic.delays = delays
    return traffic
