"""Live accuracy: predictions for a few trips in transit are noted, and scored once their trips have ended."""

import polars as pl

from app.prediction.answer import Options
from app.service.follower import Follower
from app.service.predict import predict_answerable
from app.service.runtime import Runtime
from app.trips.identity import locate
from app.trips.trip import MINUTE, trips_in_frame, until

SAMPLED_TRIPS = 50  # each minute of event time


class Sampler:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._follower = runtime, Follower(runtime)

    def sample(self) -> None:
        """Call it often, in any number of processes."""
        runtime = self._runtime
        if runtime.models.current() is None or not runtime.samples.claim((runtime.now() or 0) // MINUTE):
            return
        runtime.settler.settle()
        self._follower.follow()
        now, current = self._follower.now, self._follower.current
        assert current
        runtime.samples.score(now, runtime.settings.silence_us, runtime.settings.timezone.key)
        trips = until(runtime.trips.sample_in_transit(now, SAMPLED_TRIPS), now)
        trips = trips.filter(current.predictor.answerable(), pl.col("started") <= now)
        answers = predict_answerable(runtime, current.predictor, trips, current.traffic, Options(top=3), now)
        runtime.samples.add(
            [
                {
                    "owner": locate(trip.trip_id)[0],
                    "trip_id": trip.trip_id,
                    "as_of": answer["as_of"],
                    "seen": trip.last_seen,
                    "version": current.predictor.version,
                    "next": answer["next"][0]["gantry"],
                    "eta": answer["next"][0].get("eta"),
                    "exits": [one["last_gantry"] for one in answer["exits"]],
                    "confidence": answer["exits"][0]["probability"],
                }
                for trip, answer in zip(trips_in_frame(trips), answers, strict=True)
                if answer["exits"]
            ]
        )
