"""From a trip so far to its prediction."""

from functools import lru_cache
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np

from app.errors import GantrycastError
from app.feed.read import GANTRY
from app.network.network import by_source
from app.prediction.answer import Exit, Options, Prediction, Step
from app.prediction.calendar import Stamps
from app.prediction.history import LEAVE, elsewhere
from app.prediction.markov import Forecast, Mixture
from app.prediction.model import Model
from app.trips.repair import Repair
from app.trips.trip import SECOND, Trip

_ONE = np.ones(1)


class UnseenGantry(GantrycastError):
    code = "unseen_gantry"


class TripEnded(GantrycastError):
    code = "trip_ended"


class Predictor:
    def __init__(self, model: Model, version: int, zone: ZoneInfo) -> None:
        self.model, self.version, self.repair, self.stamp = model, version, Repair(model.network), Stamps(zone)
        network = self._network = model.network
        self._onward = by_source(network.segments + model.approaches, elsewhere(network) + 1)
        self._single = Mixture(model.states, model.single[None])
        self._paper = [Mixture(model.states, band) for band in model.paper]
        self._single_forecast = lru_cache(maxsize=8192)(lambda node, top: self._single.forecast(node, _ONE, top))
        self._seconds_to_exits = lru_cache(maxsize=4096)(self._time_exits)
        states = model.states
        self._way_seconds = np.array(
            [
                0.0 if target == LEAVE else self._seconds([states.sequences[state][-1], target, *states.rest(target)])
                for state, target in states.ways
            ]
        )

    def predict(self, trip: Trip, options: Options) -> Prediction:
        """As of the trip's last read. Raises TripEnded and UnseenGantry."""
        model, network, top, least = self.model, self._network, options.most, options.min_probability
        if trip.exited is not None:
            where = f" at {trip.exit_id}" if trip.exit_id else ""
            raise TripEnded(f"the trip ended{where} at {self.stamp(trip.exited / SECOND)}")
        if trip.gantries and trip.gantries[-1] not in network.gantries:
            raise UnseenGantry(f"the model has not seen gantry {trip.gantries[-1]}; the next rebuild will learn it")
        nodes = self.repair.trip(trip).nodes
        node = nodes[-1] if nodes else elsewhere(network)
        name = model.best if options.model == "best" else options.model
        if name == "single":
            mixture, weights, band = self._single, _ONE, None
            forecast: Forecast = self._single_forecast(node, top)
        else:
            band = model.bands.of_slot[model.calendar.slot(trip.last_seen)]
            origin = nodes[0] if nodes else None
            weights = model.classes.membership(trip.vehicle_id, trip.vehicle_class, origin, trip.started)
            mixture = self._paper[band]
            forecast = mixture.forecast(node, weights, top)

        codes, seen = network.codes, trip.last_seen / SECOND
        answer: Prediction = {
            "trip_id": trip.trip_id,
            "vehicle_id": trip.vehicle_id,
            "next": [self._next(node, target, p, seen) for target, p in forecast.next if p >= least],
            "exits": [self._exit(node, last, p, seen) for last, p in forecast.exits if p >= least],
            "routes": [
                {"gantries": [codes[gantry] for gantry in route], "probability": p}
                for route, p in forecast.routes
                if p >= least
            ],
            "last_gantry": codes[node] if trip.gantries else None,
            "last_seen": self.stamp(seen),
            "model": name,
            "model_version": self.version,
            "behaviour_class": None if band is None else model.classes.names[weights.argmax()],
            "band": None if band is None else model.bands.names[band],
        }
        if band is not None:
            answer["class_probabilities"] = weights.round(4).tolist()
        if options.steps > 1:
            answer["ahead"] = [
                {"step": step, "gantries": [self._step(gantry, p) for gantry, p in ranking if p >= least]}
                for step, ranking in enumerate(mixture.ahead(node, weights, options.steps, top), 1)
            ]
        return answer

    def _step(self, gantry: int, probability: float) -> Step:
        if gantry == LEAVE:
            return {"gantry": None, "probability": probability}
        step: Step = {"gantry": (code := self._network.codes[gantry]), "probability": probability}
        if code in self._network.names:
            step["name"] = self._network.names[code]
        return step

    def _next(self, node: int, gantry: int, probability: float, seen: float) -> Step:
        step, stamp = self._step(gantry, probability), self.stamp
        if segment := self._onward[node].get(gantry):
            step["eta"] = stamp(seen + segment.seconds)
            step["eta_low"], step["eta_high"] = stamp(seen + segment.fast), stamp(seen + segment.slow)
        return step

    def _exit(self, node: int, last: int, probability: float, seen: float) -> Exit:
        network, station = self._network, self.model.stations.get(last)
        seconds = self._seconds_to_exits(node)[self.model.states.place[last][0]]
        if station is not None and station in self._onward[last]:
            seconds += self._onward[last][station].seconds
        gantry = network.codes[last] if last < len(network.codes) and network.kinds[last] == GANTRY else None
        code = None if station is None else network.codes[station]
        answer: Exit = {
            "last_gantry": gantry,
            "station": code,
            "probability": probability,
            "eta": self.stamp(seen + seconds),
        }
        if gantry in network.names:
            answer["last_gantry_name"] = network.names[gantry]
        if code in network.names:
            answer["station_name"] = network.names[code]
        return answer

    def _time_exits(self, node: int) -> list[float]:
        certain = self._seconds([node, *self.model.states.rest(node)])
        seconds: list[float] = (self._single.chains[0].seconds_to_exits(node, self._way_seconds) + certain).tolist()
        return seconds

    def _seconds(self, nodes: list[int]) -> float:
        return sum(self._onward[a][b].seconds for a, b in pairwise(nodes))
