"""Sequence repair: from the nodes that were read to the road that was driven. Training and prediction share it."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from app.feed.read import EXIT, GANTRY
from app.network.network import Network
from app.network.paths import Paths
from app.trips.trip import HOUR, MINUTE, Trip

# Costs are minus the logs of rough chances, on the scale of `Paths.likeliest`.
JUMP_COST = 30.0  # two reads that no road joins
OPPOSITE_COST = 3.0
SWAP_COST = 4.0
PLAIN_MISS_COST = 6.0  # a gap that is explained this well needs no other explanation
LOOK_BACK = 4  # how many places a read can be out of order
STRAY_AFTER = 6 * HOUR  # a read this long after the exit, or after the rest of the trip, is no passage


class Driven(NamedTuple):
    nodes: list[int]
    times: list[int]
    inferred: frozenset[int] = frozenset()  # places in `nodes` that no read shows


class Repair:
    def __init__(self, network: Network) -> None:
        self._network, self._onward, self._paths = network, network.onward, Paths(network)
        size = len(network.codes)
        self._segments = np.sort([*(segment.source * size + segment.target for segment in network.segments), size**2])

    def trip(self, trip: Trip) -> Driven:
        """The trip's entry, gantries and exit, as far as the network knows them."""
        network, index = self._network, self._network.gantries
        nodes = [index[code] for code in trip.gantries if code in index]
        times = trip.times
        if len(nodes) < len(times):
            times = [time for code, time in zip(trip.gantries, times, strict=True) if code in index]
        if trip.entered is not None and trip.entry_id in network.entries:
            nodes, times = [network.entries[trip.entry_id], *nodes], [trip.entered, *times]
        if trip.exited is not None and trip.exit_id in network.exits and trip.gantries:
            nodes, times = [*nodes, network.exits[trip.exit_id]], [*times, trip.exited]
        return self.sequence(nodes, times)

    def visits(self, visits: pl.DataFrame) -> pl.DataFrame:
        """Repair a frame of `trip`, `node` and `time`, in the order of `trip`, and add `inferred`."""
        trip, node, time = (visits[name].to_numpy() for name in ("trip", "node", "time"))
        hops = node[:-1] * len(self._onward) + node[1:]
        is_segment = self._segments[self._segments.searchsorted(hops)] == hops
        faulty = np.unique(trip[1:][(trip[1:] == trip[:-1]) & ~is_segment])
        sound, numbers, nodes, times, inferred = np.ones(len(trip), bool), *(list[int]() for _ in range(4))
        for number, first, end in zip(
            faulty, trip.searchsorted(faulty), trip.searchsorted(faulty, "right"), strict=True
        ):
            driven, sound[first:end] = self.sequence(node[first:end].tolist(), time[first:end].tolist()), False
            inferred += [len(nodes) + place for place in driven.inferred]
            numbers += [number] * len(driven.nodes)
            nodes += driven.nodes
            times += driven.times
        columns = {
            name: np.concatenate([old[sound], np.array(new, old.dtype)])
            for name, old, new in (("trip", trip, numbers), ("node", node, nodes), ("time", time, times))
        }
        columns["inferred"] = np.zeros(len(columns["trip"]), bool)
        columns["inferred"][sound.sum() :][inferred] = True
        order = columns["trip"].argsort(kind="stable")
        return pl.DataFrame({name: column[order] for name, column in columns.items()})

    def sequence(self, nodes: list[int], times: list[int]) -> Driven:
        onward = self._onward
        for a, b in pairwise(nodes):
            if b not in onward[a]:
                break
        else:
            return Driven(nodes, times)
        kept, kept_times = nodes[:1], times[:1]
        ended = times[-1] if self._network.kinds[nodes[-1]] == EXIT else max(times)
        for node, time in zip(nodes[1:], times[1:], strict=True):
            if time > ended + STRAY_AFTER:
                continue
            if node in onward[kept[-1]]:
                kept.append(node)
                kept_times.append(time)
            elif not self._is_repeat(kept, kept_times, node, time):
                kept_times.append(time)
                self._place(kept, kept_times, node)
        return self._fill(kept, kept_times)

    def _is_repeat(self, kept: list[int], times: list[int], node: int, time: int) -> bool:
        """A second read of one passage, by either carriageway's gantry. A lap of a ring is none."""
        if node == kept[-1] or (self._network.opposites.get(node) == kept[-1] and time - times[-1] <= MINUTE):
            return True
        if time - times[-1] > STRAY_AFTER and (node in kept or self._network.opposites.get(node) in kept):
            return True
        return node in kept[-LOOK_BACK:] and self._cost(kept[-1], node, times[-1], time) >= 3 * SWAP_COST

    def _place(self, kept: list[int], times: list[int], node: int) -> None:
        """Add the node in the way that needs the least explaining. Times stay in order, whichever nodes move."""
        if self._cost(kept[-1], node, times[-2], times[-1]) < PLAIN_MISS_COST:
            kept.append(node)
            return
        first = max(len(kept) - LOOK_BACK - 1, 0)
        tail, tail_times = kept[first:], times[first:]
        opposites, kinds = self._network.opposites, self._network.kinds
        options = [(0.0, [*tail, node])]
        if node in opposites and opposites[node] != tail[-1]:
            options.append((OPPOSITE_COST, [*tail, opposites[node]]))
        if tail[-1] in opposites and opposites[tail[-1]] != node:
            options.append((OPPOSITE_COST, [*tail[:-1], opposites[tail[-1]], node]))
        if kinds[node] == GANTRY:
            for at in range(len(tail) - 1, -1 if first == 0 and kinds[tail[0]] == GANTRY else 0, -1):
                options.append((SWAP_COST * (len(tail) - at) ** 0.5, [*tail[:at], node, *tail[at:]]))
        best = float("inf")
        for cost, order in options:
            for at in range(len(order) - 1, 0, -1):
                if cost >= best:
                    break
                cost += self._cost(order[at - 1], order[at], tail_times[at - 1], tail_times[at])
            if cost < best:
                best, kept[first:] = cost, order

    def _cost(self, a: int, b: int, left: int, arrived: int) -> float:
        if b in self._onward[a]:
            return 0.0
        found = self._paths.likeliest(a, b, left, arrived)
        return min(found[0], JUMP_COST) if found else JUMP_COST

    def _fill(self, kept: list[int], kept_times: list[int]) -> Driven:
        nodes, times, inferred = kept[:1], kept_times[:1], set[int]()
        for (a, b), (left, arrived) in zip(pairwise(kept), pairwise(kept_times), strict=True):
            if b not in self._onward[a] and (found := self._paths.likeliest(a, b, left, arrived)):
                path = found[1]
                inferred.update(range(len(nodes), len(nodes) + len(path.missed)))
                nodes += path.missed
                times += [left + int((arrived - left) * part / path.arrivals[-1]) for part in path.arrivals[:-1]]
            nodes.append(b)
            times.append(arrived)
        return Driven(nodes, times, frozenset(inferred))
