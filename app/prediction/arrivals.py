"""Travel times, as quantiles: the usual time, corrected for class, band, own pace, traffic and forecast jams."""

from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl

from app.prediction.arrays import Array, columns
from app.prediction.best.directions import Directions
from app.prediction.cases import Cases
from app.prediction.history import LEAVE
from app.prediction.net import Net, Rows, fit_net, numbered_apart
from app.prediction.queries import ORDINARY_PACE, Queries
from app.prediction.roads import FAR, Roads
from app.prediction.traffic import Traffic

LEVELS = np.array([0.02, 0.1, 0.5, 0.9, 0.98], np.float32)
LEGS = 3  # the ways of a route whose traffic and habits count; further on, traffic will have changed
NEAR_SECONDS, NEAR_SHARE = 25, 0.02  # an estimate this close to the time is as good as right
PRIOR_TRIPS = 20
_OUTPUT_SCALE = 0.2
_PACES = np.array([-1, -0.3, -0.12, -0.05, -1e-6, 1e-6, 0.05, 0.12, 0.3, 1])
_OF_A_ROUTE = np.array([-0.25, -0.12, 0, 0.25, 0.6, 0], np.float32)  # logs of the quantiles over the usual time


class Times(msgspec.Struct):
    """The stored form."""

    by_class: np.ndarray  # the usual pace, by toll class and way
    by_band: np.ndarray
    peaks: np.ndarray  # the commonest pace from an entry elsewhere, by toll class and way: that of the nearest town
    net: Net | None = None


class Journeys(NamedTuple):
    """Each goes from its query's node along a way, or to an exit; the other is -1. They are in order of query."""

    query: Array
    way: Array
    exit: Array


def interval(quantiles: Array) -> Array:
    """The low, likeliest and high seconds. The interval is stretched to hold the likeliest."""
    low, likeliest, high = quantiles[:, 1], quantiles[:, -1], quantiles[:, 3]
    seconds: Array = np.expm1(np.array([np.minimum(low, likeliest), likeliest, np.maximum(high, likeliest)]).T)
    return seconds


def usual_paces(arrived: Queries, roads: Roads, band_of_slot: Array, classes: int) -> Times:
    steps = pl.DataFrame(
        {
            "way": arrived.last_way,
            "pace": arrived.last_pace,
            "class": arrived.toll_class,
            "band": band_of_slot[arrived.like_slot],
        }
    ).filter(pl.col("way") >= 0, pl.col("pace").abs().is_between(1e-9, 2 * ORDINARY_PACE))
    tables = []
    for name, size in (("class", classes + 1), ("band", band_of_slot.max() + 1)):
        groups = steps.group_by(name, "way").agg(pl.median("pace") * pl.len() / (pl.len() + PRIOR_TRIPS))
        tables.append(np.zeros((size, len(roads.target)), np.float32))
        tables[-1][groups[name], groups["way"]] = groups["pace"]
    approaches = (
        pl.DataFrame({"way": arrived.last_way, "class": arrived.toll_class, "seconds": arrived.approach})
        .filter(pl.Series(arrived.depth == 1), pl.col("way") >= 0, pl.col("seconds") > 0)
        .sort("seconds")
    )
    peaks = np.zeros_like(tables[0])
    for (toll_class, way), group in approaches.partition_by("class", "way", as_dict=True).items():
        if span := len(group) // 5 * (len(group) >= 50):  # the middle of the closest fifth
            seconds = group["seconds"].to_numpy()
            peak = seconds[(seconds[span:] - seconds[:-span]).argmin() + span // 2]
            peaks[toll_class, way] = np.log((peak + 1) / (roads.seconds[way] + 1)) - tables[0][toll_class, way]
    return Times(tables[0], tables[1], peaks)


class Arrivals:
    def __init__(self, times: Times, roads: Roads, directions: Directions, band_of_slot: Array) -> None:
        self._times, self._roads, self._directions, self._band_of_slot = times, roads, directions, band_of_slot
        low, high = (np.log((seconds + 1) / (roads.seconds + 1)) for seconds in (roads.fast, roads.slow))
        self._of_way = columns(1.6 * low - 0.05, low, 0 * low, high, 2 * high + 0.1, 0 * low)

    def quantiles(
        self, queries: Queries, manner: Array, journeys: Journeys, traffic: Traffic, as_of: Array
    ) -> tuple[Array, Array]:
        """The log of one more than the seconds, by journey: at each level, and last the likeliest.

        With it, the share of vehicles that the journey's first gantry is missing.
        """
        rows, plain, missed = self._rows(queries, manner, journeys, traffic, as_of)
        estimate = plain
        if self._times.net:
            estimate = plain + _OUTPUT_SCALE * self._times.net(rows)
            estimate[:, :-1].sort(axis=1)
        estimate = estimate.clip(0, np.log(FAR))
        if traffic.delays:
            query, way, exit_ = journeys
            way = np.where(exit_ >= 0, self._directions.likeliest[queries.node[query], exit_], way)
            usual = np.expm1(plain[:, 2])
            estimate = traffic.delays.added(estimate, usual, way, exit_, queries.seen[query], as_of[query])
        return estimate, missed

    def tuned(self, cases: Cases, manner: Array, traffic: Traffic) -> Times:
        """Learn the correction from each case's next read, and from the end of every fifth one."""
        roads, queries, count = self._roads, cases.queries, len(cases.queries)
        way, exit_ = roads.way(queries.node, cases.next), roads.exit_of[cases.last]
        arrived = np.array([cases.next_time, np.where(roads.named[exit_], cases.exit_time, cases.last_time)]).T
        to_exit = (exit_ >= 0) & (cases.next != LEAVE) & (roads.to_exit[queries.node, exit_] < FAR)
        wanted = np.array([way >= 0, to_exit & (np.arange(count) % 5 == 0)]).T & (arrived >= queries.seen[:, None])
        query, is_exit = np.nonzero(wanted)
        journeys = Journeys(query, np.where(is_exit, -1, way[query]), np.where(is_exit, exit_[query], -1))
        rows, estimate, _ = self._rows(queries, manner, journeys, traffic, queries.seen)
        truth = (arrived[query, is_exit] - queries.seen[query] + 1).astype(np.float32)
        wrong, usual = (np.log(truth)[:, None] - estimate) / _OUTPUT_SCALE, np.exp(estimate[:, -1])
        near = np.maximum(NEAR_SECONDS, NEAR_SHARE * usual)

        def loss(output: Array, numbers: Array, _firsts: Array) -> tuple[float, Array]:
            """Pinball for the quantiles. For the likeliest time Cauchy's, which lets go of those who stopped."""
            error, scale = wrong[numbers] - output, near[numbers]
            slope = (error < 0) - np.append(LEVELS, np.float32(0))
            likeliest = usual[numbers] * np.exp((_OUTPUT_SCALE * output[:, -1]).clip(-5, 5))
            miss = (truth[numbers] - likeliest) / scale
            value = np.log1p(miss**2).sum() - (slope * error)[:, :-1].sum()
            slope[:, -1] = -2 * miss / (1 + miss**2) * _OUTPUT_SCALE * likeliest / scale
            return float(value), slope

        return msgspec.structs.replace(self._times, net=fit_net(rows, loss, len(LEVELS) + 1, width=64, epochs=5))

    def _rows(
        self, queries: Queries, manner: Array, journeys: Journeys, traffic: Traffic, as_of: Array
    ) -> tuple[Rows, Array, Array]:
        roads, (query, way, exit_) = self._roads, journeys
        node, to_exit, count = queries.node[query], exit_ >= 0, len(query)
        first = np.where(to_exit, self._directions.likeliest[node, exit_], way)
        is_route = to_exit & (roads.target[first] != LEAVE)
        usual = np.where(is_route, roads.to_exit[node, exit_] + roads.ramps[exit_], roads.seconds[first])

        legs, owners = [first], [np.arange(count)]
        going = np.flatnonzero(is_route)
        at = first[going]
        for _ in range(LEGS - 1):
            at = self._directions.likeliest[roads.target[at], exit_[going]]
            on_road = roads.target[at] != LEAVE
            going, at = going[on_road], at[on_road]
            legs.append(at)
            owners.append(going)
        leg = np.concatenate([*legs, np.maximum(queries.last_way, 0)])
        asker = np.concatenate([query[np.concatenate(owners)], np.arange(len(queries))])
        times, band = self._times, self._band_of_slot[queries.like_slot]
        usually = columns(times.by_class[queries.toll_class[asker], leg], times.by_band[band[asker], leg])
        on_leg = np.concatenate([usually, traffic.before(leg, as_of[asker])], axis=1)
        weighted, total = np.zeros((count, on_leg.shape[1]), np.float32), np.zeros((count, 1), np.float32)
        done = 0
        for taken, by in zip(legs, owners, strict=True):
            seconds = roads.seconds[taken, None].astype(np.float32) + 1
            weighted[by] += seconds * on_leg[done : done + len(by)]
            total[by] += seconds
            done += len(by)
        ahead, behind = weighted / total, on_leg[done:] * (queries.last_way >= 0)[:, None]

        last_seconds = roads.seconds[queries.last_way]
        gained = (last_seconds * np.expm1(queries.last_pace))[query]
        spread = self._of_way[first]
        approach = manner[query, -1]
        approached = (approach > 0) & (queries.depth[query] == 0) & ~is_route
        own = columns(
            np.log(usual + 1),
            is_route,
            approached,
            approached * (approach - np.log(usual + 1)),
            total[:, 0] / (usual + 1),
            spread[:, 1],
            spread[:, 3].clip(0, 2),
            (gained / (usual + 1)).clip(-1, 1),
        )
        shared = columns(
            queries.last_pace,
            queries.last_pace.clip(-0.3, 0.3),
            queries.pace_before.clip(-1, 1),
            queries.pace_before.clip(-0.3, 0.3),
            queries.pace,
            queries.timed / (queries.timed + 600),
            np.log(last_seconds + 1) * (queries.last_way >= 0),
            np.log1p(queries.depth),
            np.log1p(queries.approach),
            np.cos(queries.slot % 24 * (np.pi / 12)),
            np.sin(queries.slot % 24 * (np.pi / 12)),
        )
        ways, toll_class, classes = len(roads.target), queries.toll_class[query], len(times.by_class)
        ids = numbered_apart(
            (first + ways * is_route, 2 * ways),
            (queries.last_way[query] + 1, ways + 1),
            (toll_class * 8 + queries.medium[query], 8 * classes),
            (exit_ + 1, roads.size + 1),
            (queries.origin[query], roads.size),
            (queries.first[query], roads.size),
            (first * classes + toll_class, ways * classes),
            (first + ways * _PACES.searchsorted(queries.last_pace)[query], ways * (len(_PACES) + 1)),
        )
        rows = Rows(
            np.concatenate([own, ahead], axis=1), np.concatenate([shared, behind, manner[:, :-1]], axis=1), query, ids
        )
        estimate = own[:, :1] + ahead[:, :1] + np.where(is_route[:, None], _OF_A_ROUTE, spread)
        estimate[:, -1] += times.peaks[queries.toll_class[query], first] * ~is_route
        return rows, estimate, on_leg[:count, -1]
