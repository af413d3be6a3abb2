"""Fitting a model: counts from the earlier trips, corrections learnt on the later ones, then counts from them all."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from app.prediction.arrays import Array
from app.prediction.arrivals import Arrivals, Times, usual_paces
from app.prediction.best.contexts import count_contexts
from app.prediction.best.destination import Destinations, ExitModel
from app.prediction.best.directions import Directions, Taken, count_taken
from app.prediction.best.habit import learn_returns
from app.prediction.cases import at_reads, make_cases
from app.prediction.history import History
from app.prediction.model import Model
from app.prediction.paper.fit import fit_paper
from app.prediction.queries import Labels, queries_at_steps
from app.prediction.roads import Roads, draw_chart
from app.prediction.traffic import Traffic
from app.trips.repair import Repair
from app.trips.trip import DAY

TUNING_CASES = 60_000
MOST_TOLL_CLASSES, MOST_MEDIA = 30, 7


@dataclass(frozen=True)
class Trained:
    """`draft` was counted on the earlier trips and tuned on most later ones. It has not seen `held_out`, the rest."""

    model: Model
    draft: Model
    held_out: Array


def later_trips(trips: pl.DataFrame) -> int:
    """Where the last day begins among trips in order of start, though they are an eighth to a third of all."""
    last_day = int(trips["started"].search_sorted(trips["started"][-1] - DAY))
    return min(max(last_day, len(trips) * 2 // 3), len(trips) * 7 // 8)


def train(history: History) -> Trained:
    with threadpool_limits(1):  # our matrices are too small to gain from more
        chart = draw_chart(history)
        roads, labels = Roads(chart), _labels(history.trips)
        split = max(later_trips(history.trips), history.steps["trip"][0] + 1)
        earlier = history.head(split)
        later = np.arange(split, len(history.trips))
        is_held_out = np.random.default_rng(0).random(len(later)) < min(0.2, 8000 / max(len(later), 1))

        paper = fit_paper(history, chart)
        bands = np.array(paper.bands.of_slot)
        steps = _Steps(history, roads, labels, bands)
        destinations, taken, times = steps.count(earlier)
        cuts = at_reads(history, later[~is_held_out], TUNING_CASES)
        if len(cuts):
            cases = make_cases(history, cuts, history.trips, roads, labels, Repair(history.network))
            truth = roads.exit_of[steps.last[cuts["trip"]]]
            destinations = ExitModel(destinations, roads, bands).tuned(cases.queries, cases.past, truth)
            traffic = Traffic(history.trips[split:], roads)
            times = Arrivals(times, roads, Directions(taken, roads), bands).tuned(cases, traffic)
        draft = Model(chart, labels, paper, destinations, taken, times)

        counted, taken, paces = steps.count(history)
        destinations = replace(counted, blend=destinations.blend, net=destinations.net)
        model = Model(chart, labels, paper, destinations, taken, replace(paces, net=times.net))
    return Trained(model, draft, later[is_held_out])


class _Steps:
    def __init__(self, history: History, roads: Roads, labels: Labels, bands: Array) -> None:
        steps = history.steps
        self._roads, self._labels, self._bands = roads, labels, bands
        self._queries = queries_at_steps(history, roads, labels)
        self._weights = steps["weight"].to_numpy()
        self._ways = roads.way(self._queries.node, steps["next"].fill_null(-2).to_numpy())
        self.last = _last_gantries(history, roads)
        self._exits = roads.exit_of[self.last[steps["trip"].to_numpy()]]

    def count(self, head: History) -> tuple[Destinations, Taken, Times]:
        rows = slice(len(head.steps))
        queries, exits, weights = self._queries[rows], self._exits[rows], self._weights[rows]
        return (
            Destinations(count_contexts(queries, self._bands, exits, weights), learn_returns(head.trips, self._roads)),
            count_taken(self._ways[rows], exits, weights),
            usual_paces(queries, self._roads, self._bands, len(self._labels.toll_classes)),
        )


def _last_gantries(history: History, roads: Roads) -> Array:
    """By trip. Of those that vanished just before a gantry that was down, the usual share are taken to end at it."""
    ends = history.steps.unique("trip", keep="last", maintain_order=True)
    node, time, unseen = ends["node"].to_numpy().copy(), ends["time"].to_numpy(), ends["station"].is_null().to_numpy()
    draws = np.random.default_rng(0).random(len(node))

    def vanishing(at: int) -> float:
        return float(roads.single[roads.leave_way[roads.exit_of[at]]] * (1 - roads.recorded[at])) * (
            roads.exit_of[at] >= 0
        )

    for gantry, periods in history.network.outages.items():
        down = unseen & np.any([(time >= start) & (time < end) for start, end in periods], axis=0)
        for way in np.flatnonzero(roads.target == gantry):
            before, there = roads.source[way], roads.single[way] * vanishing(gantry)
            node[down & (node == before) & (draws * (there + vanishing(before)) < there)] = gantry
    last = np.full(len(history.trips), -1)
    last[ends["trip"]] = node
    return last


def _labels(trips: pl.DataFrame) -> Labels:
    def commonest(name: str, most: int) -> dict[str, int]:
        values = trips[name].drop_nulls().value_counts().sort("count", name, descending=True)[name][:most]
        return {value: number for number, value in enumerate(values, 1)}

    return Labels(commonest("vehicle_class", MOST_TOLL_CLASSES), commonest("medium", MOST_MEDIA))
