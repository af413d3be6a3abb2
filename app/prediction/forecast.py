"""The probabilities and times for a batch of trips, as arrays. All three models go through the same steps."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import polars as pl

from app.prediction.answer import ModelName
from app.prediction.arrays import Array, largest, normalised
from app.prediction.arrivals import Arrivals, Journeys, interval
from app.prediction.best.destination import Evidence, ExitModel
from app.prediction.best.directions import Directions
from app.prediction.best.habit import MANNERS
from app.prediction.history import LEAVE
from app.prediction.model import Model
from app.prediction.paper.chains import Mixture
from app.prediction.queries import Queries
from app.prediction.roads import Roads
from app.prediction.silence import Durations, heard_nothing
from app.prediction.traffic import Traffic
from app.ragged import spread
from app.trips.past import Past

NEGLIGIBLE = 5e-7  # rounds to zero in an answer
_ONE = np.ones(1)


@dataclass(frozen=True)
class Belief:
    """What a model makes of the reads."""

    way: Array  # every way from each query's node, query by query
    asker: Array
    step: Array  # the probability of each of those
    exits: Array  # by query and exit
    manner: Array  # of each query's vehicle on its earlier trips; only `best` knows it
    evidence: Evidence | None = None  # of `best`
    classes: Array | None = None  # of `paper`: by query and class


@dataclass(frozen=True)
class Forecast:
    """The belief after the silence since the last read. Times are low, middle and high, in seconds since 1970."""

    belief: Belief
    step: Array
    step_times: Array
    boost: Array  # what the silence made of each step's probability, as a factor
    exits: Array
    on_road: Array  # by query
    asker: Array  # the likeliest exits, query by query
    exit: Array
    exit_times: Array


class Forecaster:
    def __init__(self, model: Model) -> None:
        self.model, self.roads = model, Roads(model.chart)
        self.band_of_slot = np.array(model.paper.bands.of_slot)
        self.directions = Directions(model.taken, self.roads)
        self.single = Mixture(self.roads, model.chart.single[None])
        self.by_band = [Mixture(self.roads, band) for band in model.paper.probabilities]
        self._exit_model = ExitModel(model.destinations, self.roads, self.band_of_slot)
        self.arrivals = Arrivals(model.times, self.roads, self.directions, self.band_of_slot)

    def traffic(self, trips: pl.DataFrame) -> Traffic:
        return Traffic(trips, self.roads, self.model.labels, self.model.times.by_class)

    def believe(self, name: ModelName, queries: Queries, past: Past) -> Belief:
        roads, node = self.roads, queries.node
        way, asker = spread(roads.first_way[node], roads.degree[node])
        unknown = np.zeros((len(node), MANNERS), np.float32)
        if name == "single":
            return Belief(way, asker, roads.single[way], roads.reach[node], unknown)
        if name == "paper":
            origins = np.where(queries.origin == roads.elsewhere, queries.first, queries.origin)
            classes, bands = (
                self.model.paper.classes.membership(queries, origins, past),
                self.band_of_slot[queries.slot],
            )
            mixtures = zip(classes.astype(np.float32), bands.tolist(), node.tolist(), strict=True)
            exits = np.array([shares @ self.by_band[band].exits(at) for shares, band, at in mixtures])
            step = np.zeros(len(way))
            for band in np.unique(bands).tolist():
                rows = bands[asker] == band
                step[rows] = (self.by_band[band].by_way[:, way[rows]].T * classes[asker[rows]]).sum(axis=1)
            return Belief(way, asker, step, exits, unknown, classes=classes)
        evidence = self._exit_model.gather(queries, past)
        exits = self._exit_model.exits(evidence)
        step = np.einsum("re,re->r", self.shares(queries, way, asker), exits[asker])
        return Belief(way, asker, step + 1e-9 * roads.single[way], exits, evidence.votes.manner, evidence)

    def forecast(self, queries: Queries, belief: Belief, traffic: Traffic, as_of: Array, top: int) -> Forecast:
        """`as_of` is no earlier than each query's last read, and no arrival is earlier than it."""
        roads, way, asker, exits = self.roads, belief.way, belief.asker, belief.exits
        silent, firsts = as_of - queries.seen, roads.degree[queries.node].cumsum() - roads.degree[queries.node]
        along = Journeys(asker, way, np.full(len(way), -1))
        quantiles, missed = self.arrivals.quantiles(queries, belief.manner, along, traffic, as_of)
        seconds, late = interval(quantiles), np.zeros((len(queries), 3))
        likely, there = np.ones((2, len(way)))
        if silent.any():
            durations = Durations.with_tails(quantiles[:, :-1], roads.longest[way])
            likely, there, over = heard_nothing(roads, way, durations, missed, silent[asker])
            expected, seconds = seconds, durations.interval(over)
            seconds[:, 1] += (expected[:, 1] - np.expm1(quantiles[:, 2])) * (1 - 4 * over[:, 0]).clip(0)
            seconds[:, 0] = seconds[:, :2].min(axis=1)
            seconds[:, 2] = seconds[:, 1:].max(axis=1)
            going = belief.step * likely * (roads.target[way] != LEAVE) + 1e-30
            late = (
                np.add.reduceat(going[:, None] * (seconds - expected), firsts) / np.add.reduceat(going, firsts)[:, None]
            )
            by_way = self.shares(queries, way, asker) * likely[:, None].astype(np.float32)
            exits = normalised(exits * np.add.reduceat(by_way, firsts))
        total = np.add.reduceat(belief.step * likely, firsts)
        boost = likely / total[asker]

        best = largest(exits, top)
        query, rank = np.nonzero(exits[np.arange(len(best))[:, None], best] > NEGLIGIBLE)
        exit_ = best[query, rank]
        to_exit, _ = self.arrivals.quantiles(
            queries, belief.manner, Journeys(query, np.full(len(query), -1), exit_), traffic, as_of
        )
        here = roads.target[self.directions.likeliest[queries.node[query], exit_]] == LEAVE
        leaving = seconds[firsts[query]] * roads.named[exit_, None]  # leaving is the first way from a node
        exit_seconds = np.where(here[:, None], leaving, interval(to_exit) + late[query])
        return Forecast(
            belief=belief,
            step=belief.step * boost,
            step_times=np.maximum(queries.seen[asker, None] + seconds, as_of[asker, None]),
            boost=boost,
            exits=exits,
            on_road=np.add.reduceat(belief.step * there, firsts) / total,
            asker=query,
            exit=exit_,
            exit_times=np.maximum(queries.seen[query, None] + np.sort(exit_seconds, axis=1), as_of[query, None]),
        )

    def shares(self, queries: Queries, way: Array, asker: Array) -> Array:
        """By way and exit: of those bound for the exit, the share that take the way."""
        shares: Array = self.directions.shares[self.directions.turns(way, queries.passed[asker])]
        return shares

    def mixture(self, belief: Belief, queries: Queries, query: int) -> tuple[Mixture, Array]:
        """The chains that a query of `single` or `paper` follows, and their weights."""
        if belief.classes is None:
            return self.single, _ONE
        return self.by_band[self.band_of_slot[queries.slot[query]]], belief.classes[query]

    def ahead(self, queries: Queries, forecast: Forecast, query: int, steps: int) -> list[dict[int, float]]:
        """Where the vehicle is after each number of steps; LEAVE once it has left.

        It keeps to one chain or one exit throughout, so a probability is carried for each of those.
        """
        roads, belief = self.roads, forecast.belief
        if belief.evidence:
            shares, weights = self.directions.shares, belief.exits[query]
        else:
            mixture, weights = self.mixture(belief, queries, query)
            shares = mixture.by_way.T
        boost = dict(zip(belief.way[belief.asker == query], forecast.boost[belief.asker == query], strict=True))
        at, result = {(int(queries.node[query]), int(queries.passed[query])): weights}, []
        for _ in range(steps):
            before, at = at, {(LEAVE, 0): at.get((LEAVE, 0), 0 * weights)}
            for (node, passed), carried in before.items():
                if node != LEAVE and carried.sum() > NEGLIGIBLE / 10:
                    for way, turn, after in self.directions.onward(node, passed):
                        place = (int(roads.target[way]), 0 if roads.target[way] == LEAVE else after)
                        share = shares[turn if belief.evidence else way] * boost.get(way, 1)
                        at[place] = at.get(place, 0) + carried * share
            chances: dict[int, float] = defaultdict(float)
            for (node, _), carried in at.items():
                chances[node] += float(carried.sum())
            result.append(chances)
            boost = {}
        return result
