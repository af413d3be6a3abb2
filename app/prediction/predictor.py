"""From trips so far to their predictions, a batch at a time."""

from collections.abc import Sequence
from itertools import pairwise
from operator import itemgetter
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from app.errors import GantrycastError
from app.prediction.answer import Ahead, Options, Prediction, Route
from app.prediction.arrays import Array
from app.prediction.basis import best_basis, counted_basis
from app.prediction.best.destination import CHUNK
from app.prediction.calendar import stamper
from app.prediction.forecast import NEGLIGIBLE, Forecast, Forecaster
from app.prediction.history import LEAVE
from app.prediction.model import Model
from app.prediction.queries import Queries, knows_last_gantry, queries_in, queries_of
from app.prediction.traffic import Traffic
from app.trips.past import Past
from app.trips.repair import Repair
from app.trips.trip import SECOND, Trip


class UnseenGantry(GantrycastError):
    code = "unseen_gantry"


class TripEnded(GantrycastError):
    code = "trip_ended"


class Predictor:
    def __init__(self, model: Model, version: int, zone: ZoneInfo) -> None:
        self.model, self.version, self.stamp = model, version, stamper(zone)
        self.forecaster, self.network, self.repair = Forecaster(model), model.chart.network, Repair(model.chart.network)
        self.roads = roads = self.forecaster.roads
        self._gantries = [
            code if is_gantry else None
            for code, is_gantry in zip([*self.network.codes, ""], roads.is_gantry, strict=True)
        ]
        self._steps = [self._named({}, gantry=("name", self._gantries[to])) for to in roads.target.tolist()]
        stations = {node: self.network.codes[station] for node, station in model.chart.stations.items()}
        self._exits = [
            self._named(
                {}, last_gantry=("last_gantry_name", self._gantries[node]), station=("station_name", stations.get(node))
            )
            for node in roads.exits.tolist()
        ]

    def objection(self, trip: Trip) -> GantrycastError | None:
        """Why the trip cannot be predicted, if it cannot."""
        if trip.exited is not None:
            where = f" at {trip.exit_id}" if trip.exit_id else ""
            return TripEnded(f"the trip ended{where} at {self.stamp(trip.exited // SECOND)}")
        if trip.gantries and trip.gantries[-1] not in self.network.gantries:
            return UnseenGantry(f"the model has not seen gantry {trip.gantries[-1]}; the next rebuild will learn it")
        return None

    def queries_of(self, trips: Sequence[Trip]) -> Queries:
        return queries_of(trips, self.repair, self.roads, self.model.labels)

    def queries_in(self, trips: pl.DataFrame) -> Queries:
        return queries_in(trips, self.repair, self.roads, self.model.labels)

    def answerable(self) -> pl.Expr:
        """The trips of a frame that there is no objection to."""
        return pl.col("exited").is_null() & knows_last_gantry(self.network)

    def predict(
        self, queries: Queries, options: Options, past: Past, traffic: Traffic, now: int = 0
    ) -> list[Prediction]:
        """For trips with no objection: as of `now`, or of a trip's last read if that is later."""
        if len(queries) > CHUNK:
            parts = [slice(at, at + CHUNK) for at in range(0, len(queries), CHUNK)]
            return [one for part in parts for one in self.predict(queries[part], options, past.of(part), traffic, now)]
        belief = self.forecaster.believe(options.model, queries, past)
        as_of = np.maximum(queries.seen, now / SECOND)
        return self._answers(
            queries, self.forecaster.forecast(queries, belief, traffic, as_of, options.most), as_of, options
        )

    def _answers(self, queries: Queries, forecast: Forecast, as_of: Array, options: Options) -> list[Prediction]:
        belief, stamp, count, least = (
            forecast.belief,
            self.stamp,
            len(queries),
            max(options.min_probability, NEGLIGIBLE),
        )
        step, exits = forecast.step.round(6), forecast.exits[forecast.asker, forecast.exit].astype(np.float64).round(6)
        order = np.lexsort((-step, belief.asker))
        order = order[step[order] >= least]
        way, times = belief.way[order], forecast.step_times[order]
        steps = self._listed(
            self._steps, count, belief.asker[order], way, step[order], times, self.roads.target[way] != LEAVE
        )
        shown = exits >= least
        ends = self._listed(
            self._exits, count, forecast.asker[shown], forecast.exit[shown], exits[shown], forecast.exit_times[shown]
        )
        routes = self._routes(queries, forecast, options)
        seen, as_of = (time.astype(np.int64).tolist() for time in (queries.seen, as_of))
        about = zip(
            queries.trip_id,
            queries.vehicle_id,
            steps,
            ends,
            routes,
            queries.node.tolist(),
            seen,
            as_of,
            forecast.on_road.round(4).tolist(),
            strict=True,
        )
        top, name, version, gantries = options.most, options.model, self.version, self._gantries
        answers: list[Prediction] = [
            {
                "trip_id": trip_id,
                "vehicle_id": vehicle_id,
                "next": its_steps[:top],
                "exits": its_exits,
                "routes": its_routes,
                "last_gantry": gantries[node],
                "last_seen": stamp(last_seen),
                "as_of": stamp(now),
                "probability_on_road": on_road,
                "model": name,
                "model_version": version,
            }
            for trip_id, vehicle_id, its_steps, its_exits, its_routes, node, last_seen, now, on_road in about
        ]
        self._explain(answers, queries, forecast)
        for query, answer in enumerate(answers if options.steps > 1 else ()):
            answer["ahead"] = self._ahead(queries, forecast, query, options)
        return answers

    def _listed(
        self,
        heads: list[dict[str, Any]],
        count: int,
        asker: Array,
        which: Array,
        chances: Array,
        times: Array,
        timed: Array | None = None,
    ) -> list[list[Any]]:
        """Each query's options. Times are rounded up, so that none is in the past."""
        stamps = iter(map(self.stamp, np.ceil(times - 0.01).astype(np.int64).ravel().tolist()))
        has_times = [True] * len(which) if timed is None else timed.tolist()
        rows = zip(which.tolist(), chances.tolist(), has_times, stamps, stamps, stamps, strict=True)
        options = [
            {**heads[at], "probability": chance, "eta": eta, "eta_low": low, "eta_high": high}
            if has_time
            else {**heads[at], "probability": chance}
            for at, chance, has_time, low, eta, high in rows
        ]
        bounds = asker.searchsorted(np.arange(count + 1)).tolist()
        return [options[first:end] for first, end in pairwise(bounds)]

    def _routes(self, queries: Queries, forecast: Forecast, options: Options) -> list[list[Route]]:
        belief, forecaster, nodes, top = forecast.belief, self.forecaster, queries.node.tolist(), options.most
        least = max(options.min_probability, NEGLIGIBLE)
        boost, firsts = forecast.boost.tolist(), belief.asker.searchsorted(np.arange(len(nodes))).tolist()
        found: list[list[tuple[float, list[str]]]] = [[] for _ in nodes]
        if options.model == "best":
            chances, routes = belief.exits[forecast.asker, forecast.exit].tolist(), forecaster.directions.routes
            passed = queries.passed.tolist()
            for query, exit_, chance in zip(forecast.asker.tolist(), forecast.exit.tolist(), chances, strict=True):
                for share, way, gantries in routes(nodes[query], passed[query], exit_):
                    found[query].append((chance * share * boost[firsts[query] + way], gantries))
        else:
            for query, node in enumerate(nodes):
                mixture, weights = forecaster.mixture(belief, queries, query)
                table, ways, paths = mixture.routes(node, top)
                mixed = zip((weights @ table).tolist(), ways, paths, strict=True)
                found[query] = [(chance * boost[firsts[query] + way], gantries) for chance, way, gantries in mixed]
        return [
            [
                {"gantries": gantries, "probability": (chance * 1e6 + 0.5) // 1 / 1e6}
                for chance, gantries in sorted(some, reverse=True)[:top]
                if chance >= least
            ]
            for some in found
        ]

    def _explain(self, answers: list[Prediction], queries: Queries, forecast: Forecast) -> None:
        """Add the basis, and the class and band that were used."""
        belief, paper, count = forecast.belief, self.model.paper, len(answers)
        slots = queries.like_slot if belief.evidence else queries.slot
        bands: list[str | None] = [paper.bands.names[at] for at in self.forecaster.band_of_slot[slots].tolist()]
        if belief.evidence:
            basis = best_basis(belief.evidence, forecast.exits.argmax(axis=1), self.model.labels, self.roads)
            names = [None, *self.model.labels.toll_classes]
            classes = [names[at] for at in queries.toll_class.tolist()]
        elif belief.classes is not None:
            basis = counted_basis(self.roads, queries.node, ", by class and band")
            classes = [paper.classes.names[at] for at in belief.classes.argmax(axis=1).tolist()]
            for answer, shares in zip(answers, belief.classes.round(4).tolist(), strict=True):
                answer["class_probabilities"] = shares
        else:
            basis, classes, bands = counted_basis(self.roads, queries.node, ""), [None] * count, [None] * count
        for answer, its_basis, its_class, band in zip(answers, basis, classes, bands, strict=True):
            answer["basis"], answer["class"], answer["band"] = its_basis, its_class, band

    def _ahead(self, queries: Queries, forecast: Forecast, query: int, options: Options) -> list[Ahead]:
        result: list[Ahead] = []
        for step, chances in enumerate(self.forecaster.ahead(queries, forecast, query, options.steps), 1):
            ranked = sorted(chances.items(), key=itemgetter(1), reverse=True)[: options.most]
            gantries: list[Any] = [
                self._named({"probability": round(chance, 6)}, gantry=("name", self._gantries[node]))
                for node, chance in ranked
                if chance >= max(options.min_probability, NEGLIGIBLE)
            ]
            result.append({"step": step, "gantries": gantries})
        return result

    def _named(self, rest: dict[str, Any], **points: tuple[str, str | None]) -> dict[str, Any]:
        """Each point's code, and its name under the given key where the registry has one."""
        names = {key: self.network.names[code] for key, code in points.values() if code in self.network.names}
        return {field: code for field, (_, code) in points.items()} | names | rest
