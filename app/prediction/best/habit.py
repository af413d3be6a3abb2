"""What a vehicle's earlier trips say of this one: it does the same again, or it goes back where it came from."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import polars as pl

from app.feed.read import ENTRY, EXIT, GANTRY
from app.prediction.arrays import Array, columns, find
from app.prediction.queries import ORDINARY_PACE, Queries
from app.prediction.roads import FAR, Roads
from app.trips.past import WORDS, Past, point_keys

DOORS = 3  # last gantries by which one place can be reached
DAY = 86_400

# The kinds of vote. An earlier trip votes for its own exit in the first eight, and for its origin in the next four.
SAME, FITS, SAME_FIRST, SAME_ENTRY, RECENT, SAME_HOUR, LATEST, TODAY, HOME, HOME_FITS, RETURN, HOME_RECENT, STATION = (
    range(13)
)
KINDS, MANNERS = 13, 4


class Votes(NamedTuple):
    query: Array
    exit: Array
    weights: Array  # by vote and kind
    summary: Array  # by query: features of its vehicle's past as a whole
    manner: Array  # by query: its pace on earlier trips, and how long it last took to the same first gantry


class Habit:
    def __init__(self, roads: Roads, returns: dict[str, list[int]]) -> None:
        """`returns` has the exits by which trips were seen to go back to each origin."""
        network, self._roads = roads.network, roads
        codes = list(dict.fromkeys([*network.codes, *returns]))
        keys = np.array(point_keys(codes), np.uint32)
        codes, self._keys = [codes[at] for at in keys.argsort()], np.sort(keys)
        self._gantry = np.array([*(network.gantries.get(code, -1) for code in codes), -1])
        self._entry = np.array([*(network.entries.get(code, roads.elsewhere) for code in codes), roads.elsewhere])
        place = {code: at for at, code in enumerate(codes)}
        self._point = np.array([*(place[code] for code in network.codes), -1])
        self._doors = np.full((len(codes) + 1, DOORS), -1)
        for code, nodes in _doors(roads, returns).items():
            exits = [at for at in dict.fromkeys(roads.exit_of[nodes].tolist()) if at >= 0][:DOORS]
            self._doors[place[code], : len(exits)] = exits

    def votes(self, queries: Queries, past: Past) -> Votes:
        roads, records, query = self._roads, past.records, past.query
        node, origin, my_first = queries.node[query], queries.origin[query], queries.first[query]
        points = records.view("<u4").reshape(-1, WORDS)[:, :4]
        entry, first_point, last_point, exit_point = find(self._keys, points).T
        first, last = self._gantry[first_point], self._gantry[last_point]
        own = roads.exit_of[last]

        same_first, same_entry = first == my_first, self._entry[entry] == origin
        at_gantry = roads.is_gantry[node]
        on_its_way = np.where(at_gantry, same_first | self._between(first, node, last), same_entry)
        fits = on_its_way & (first >= 0) & (own >= 0) & (roads.to_exit[node, own] < FAR)
        started = queries.started[query]
        age = (started - records["ended"]) / DAY
        hours_apart = np.abs((started - records["started"] + DAY / 2) % DAY - DAY / 2) / 3600
        is_last = np.append(query[1:] != query[:-1], True)[: len(query)]
        fitting = np.flatnonzero(fits)
        latest = np.zeros(len(query), bool)
        latest[fitting] = np.append(np.diff(query[fitting]) != 0, True)[: len(fitting)]
        recent = np.exp(-age / 1.5)
        same_first = fits & (same_first | ~at_gantry)
        same = [
            own >= 0,
            fits,
            same_first,
            same_first & same_entry,
            fits * recent,
            fits * np.exp(-(hours_apart**2) / 4),
        ]

        home = self._doors[np.where(entry >= 0, entry, first_point)]
        my_point = self._point[np.where(origin == roads.elsewhere, my_first, origin)]
        turned = (my_point >= 0) & (exit_point == my_point) | (own >= 0) & (self._doors[my_point] == own[:, None]).any(
            1
        )
        home_fits = self._between(my_first[:, None], node[:, None], roads.exits[home])

        weights = np.zeros((len(query), 2 + 2 * DOORS, KINDS), np.float32)
        weights[:, 0, :HOME] = columns(*same, latest, age < 0.6)
        weights[:, 1 : 1 + DOORS, HOME] = 1
        weights[:, 1 : 1 + DOORS, HOME_FITS] = home_fits * ~fits[:, None]
        weights[:, 1 : 1 + DOORS, RETURN] = home_fits * (turned & is_last)[:, None]
        weights[:, 1 : 1 + DOORS, HOME_RECENT] = home_fits * (recent * is_last)[:, None]
        weights[:, 1 + DOORS : -1, STATION] = 1
        hidden, share = roads.hidden_exit(last, records["at_last"].astype(np.int64))
        share = (share * (exit_point < 0))[:, None]
        weights[:, -1], weights[:, 0] = weights[:, 0] * share, weights[:, 0] * (1 - share)
        exits = np.column_stack([own, home, self._doors[exit_point], roads.exit_of[hidden]])
        voter, which = np.nonzero((exits >= 0) & (roads.reach[node[:, None], exits] > 0))

        summary = np.zeros((len(queries), 5), np.float32)
        summary[:, 0] = np.log1p(np.bincount(query, minlength=len(queries)))
        summary[query[is_last], 1:] = columns(np.log(age + 0.02), recent, turned, first < 0)[is_last]
        manner = self._manner(queries, past, first, last, same_entry & ((first == my_first) | ~at_gantry))
        return Votes(query[voter], exits[voter, which], weights[voter, which], summary, manner)

    def _manner(self, queries: Queries, past: Past, first: Array, last: Array, same_start: Array) -> Array:
        records, query = past
        usual = self._roads.apart[first, last]
        driven = (first >= 0) & (last >= 0) & (usual > 0) & (usual < FAR)
        pace = np.log((records["at_last"] - records["at_first"] + 1.0) / (usual + 1))
        weight = driven * (np.abs(pace) < ORDINARY_PACE) * usual.clip(0, 1800) / 1800
        total, paced, stops = (
            np.bincount(query, values, len(queries))
            for values in (weight, weight * pace, driven & (pace >= ORDINARY_PACE))
        )
        approach = np.zeros(len(queries))
        same_start = same_start & (records["at_first"] > records["started"])
        approach[query[same_start]] = np.log1p((records["at_first"] - records["started"])[same_start])
        return columns(paced / (total + 0.3), total / (total + 1), stops / (total + stops + 1), approach)

    def _between(self, start: Array, node: Array, end: Array) -> Array:
        """Whether going by the node is no great detour."""
        apart = self._roads.apart
        by_node = apart[start, node] + apart[node, end]
        between: Array = (by_node < FAR) & (by_node <= 1.25 * apart[start, end] + 180)
        return between


def learn_returns(trips: pl.DataFrame, roads: Roads) -> dict[str, list[int]]:
    """For each origin, the last gantries that its vehicles' next trips from other places end at far above chance."""
    gantries = pl.col("gantries").list
    ends = trips.drop_nulls("vehicle_id").select(
        "vehicle_id",
        "started",
        origin=pl.coalesce("entry_id", gantries.first()),
        first=gantries.first(),
        last=gantries.last(),
    )
    pairs = (
        ends.sort("vehicle_id", "started")
        .with_columns(pl.col("vehicle_id", "first", "last", "origin").shift(-1).name.prefix("next_"))
        .filter(
            pl.col("vehicle_id") == pl.col("next_vehicle_id"),
            pl.col("origin") != pl.col("next_origin"),
            pl.col("last").ne_missing(pl.col("next_last")),
            pl.col("next_last").is_not_null(),
        )
        .with_columns(usual=pl.len().over("next_last") / pl.len(), total=pl.len().over("origin"))
        .group_by("origin", "next_last")
        .agg(pl.len(), pl.first("usual", "total"))
        .filter(pl.col("len") >= 3, pl.col("len") / pl.col("total") >= (3 * pl.col("usual")).clip(0.15, 0.6))
        .sort("len", "origin", "next_last", descending=True)
    )
    returns: dict[str, list[int]] = {}
    for origin, last in pairs.select("origin", "next_last").iter_rows():
        if last in roads.network.gantries:
            returns.setdefault(origin, []).append(roads.network.gantries[last])
    return returns


def _doors(roads: Roads, returns: dict[str, list[int]]) -> dict[str, list[int]]:
    """The last gantries that lead back to a station, or to where a trip with this first gantry began."""
    network = roads.network
    doors: dict[str, list[int]] = defaultdict(list)
    busiest = sorted(network.segments, key=lambda segment: -segment.trips)
    for segment in busiest:
        if network.kinds[segment.target] == EXIT and network.kinds[segment.source] == GANTRY:
            doors[network.codes[segment.target]].append(segment.source)
    for gantry, opposite in network.opposites.items():
        doors[network.codes[gantry]].append(opposite)
    for segment in busiest:
        if network.kinds[segment.source] == ENTRY and segment.target in network.opposites:
            doors[network.codes[segment.source]].append(network.opposites[segment.target])
    for code, nodes in returns.items():
        doors[code] += nodes
    return doors
