"""Which pairs of consecutive reads are road segments, and which come from missed, swapped and stray reads."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from app.network.network import TIME_LEVELS, Segment
from app.network.outages import Silences

COMMON = 0.01  # of the traffic at its quieter end: a pair this common needs no regular travel time
RARE = 0.001
MISREAD = 0.02  # of the traffic at its busier end: no more than this comes from false reads
UNUSUAL = 0.1  # of a node's traffic
MAX_HOPS = 6  # of a path that explains a pair as a skip
SAME_TIME = (0.7, 1.4)  # a skip takes about as long as the path that it skips
DEFAULT_SPEED = 25.0  # metres a second, for a declared segment that nobody was seen on
DEFAULT_SECONDS = 300.0


class Pair(NamedTuple):
    segment: Segment
    regular: bool  # enough trips took about the same, believable time
    declared: bool = False


def choose_segments(
    steps: pl.DataFrame,
    passes: list[int],
    opposites: dict[int, int],
    silences: Silences,
    declared: dict[tuple[int, int], float | None],
) -> list[Segment]:
    """Accept pairs from the busiest down unless accepted ones explain them, then drop those that later ones explain."""
    pairs = _measure(steps, passes)
    graph = _Graph(steps, silences)
    for (a, b), length in declared.items():
        seconds = length / DEFAULT_SPEED if length else DEFAULT_SECONDS
        seen = pairs.get((a, b), Pair(Segment(a, b, 0, seconds, 0.8 * seconds, 1.4 * seconds, 10 * seconds), False))
        graph.add(seen._replace(declared=True))

    def trips(a: int | None, b: int | None) -> float:
        return pairs[a, b].segment.trips if a is not None and b is not None and (a, b) in pairs else 0

    accepted = []
    for (a, b), pair in pairs.items():
        crosses_over = opposites.get(a) == b or max(trips(a, opposites.get(b)), trips(opposites.get(a), b)) > trips(
            a, b
        )
        if (a, b) not in declared and not crosses_over and not graph.explains(pair):
            graph.add(pair)
            accepted.append(pair)
    for pair in reversed(accepted):
        graph.remove(pair)
        if not graph.explains(pair):
            graph.add(pair)
    return sorted(
        (p.segment for ways in graph.ways.values() for p in ways.values()), key=lambda s: (s.source, s.target)
    )


def _measure(steps: pl.DataFrame, passes: list[int]) -> dict[tuple[int, int], Pair]:
    """The pairs that are common enough to be considered, busiest first."""
    quantiles = [pl.col("seconds").quantile(q).clip(0).alias(str(q)) for q in (*TIME_LEVELS, 0.25, 0.75)]
    table = (
        _with_company(steps, passes)
        .filter(~pl.col("beside_swap"), pl.col("a") != pl.col("b"), pl.col("a") >= 0, pl.col("b") >= 0)
        .group_by("a", "b")
        .agg(pl.len(), pl.col("odd_company").mean(), *quantiles)
        .sort("len", "a", "b", descending=True)
    )
    pairs = {}
    for a, b, trips, odd_company, *times, low, high in table.iter_rows():
        regular = trips >= 5 and low > 10 and high < 1.6 * low
        if odd_company > 0.5 and trips < MISREAD * max(passes[a], passes[b]):
            continue
        if trips >= (RARE if regular else COMMON) * min(passes[a], passes[b]):
            pairs[a, b] = Pair(Segment(a, b, trips, *times), regular)
    return pairs


def _with_company(steps: pl.DataFrame, passes: list[int]) -> pl.DataFrame:
    """Add `odd_company`: the step before or after is unusual and about as rare, as around a false read.

    Add `beside_swap`: the step before or after runs against the traffic.
    """
    at = pl.lit(pl.Series([*passes, 1]))  # the last is for NOWHERE
    count = pl.col("count")
    before, after = (
        (count.shift(by) < UNUSUAL * at.gather(shared)) & (count.shift(by) < 2 * count)
        for by, shared in ((1, pl.col("a")), (-1, pl.col("b")))
    )
    counted = steps.with_columns(count=pl.len().over(pl.col("a") * (len(passes) + 1) + pl.col("b")))
    reverse = counted.select(a="b", b="a", back="count").unique()
    swap = (pl.col("back") > 4 * count) & (pl.col("a") >= 0) & (pl.col("b") >= 0)
    return counted.join(reverse, on=["a", "b"], how="left", maintain_order="left").with_columns(
        odd_company=before | after, beside_swap=(swap.shift(1) | swap.shift(-1)).fill_null(False)
    )


class _Graph:
    def __init__(self, steps: pl.DataFrame, silences: Silences) -> None:
        self.ways: dict[int, dict[int, Pair]] = {}
        self._steps, self._silences = steps, silences

    def add(self, pair: Pair) -> None:
        self.ways.setdefault(pair.segment.source, {})[pair.segment.target] = pair

    def remove(self, pair: Pair) -> None:
        del self.ways[pair.segment.source][pair.segment.target]

    def explains(self, pair: Pair) -> bool:
        seen = pair.segment
        return any(self._is_swap(pair, path) for path in self._paths([seen.target], seen.source, 3)) or any(
            self._is_skip(pair, path) for path in self._paths([seen.source], seen.target, MAX_HOPS)
        )

    def _is_swap(self, pair: Pair, path: list[int]) -> bool:
        legs = self._legs(path)
        if len(legs) == 1 and legs[0].declared:
            return True
        limit = 1.0 if pair.segment.seconds <= 10 else 0.1 if pair.regular else 0.25
        return (len(legs) == 1 or not pair.regular) and pair.segment.trips < limit * min(p.segment.trips for p in legs)

    def _is_skip(self, pair: Pair, path: list[int]) -> bool:
        legs = self._legs(path)
        through = min(float("inf") if leg.declared else leg.segment.trips for leg in legs)
        expected = sum(leg.segment.seconds for leg in legs)
        untimed = any(leg.segment.trips == 0 for leg in legs)
        if untimed or SAME_TIME[0] * expected <= pair.segment.seconds <= SAME_TIME[1] * expected:
            return pair.segment.trips <= through or self._trips_while_up(path) <= through
        return not pair.regular and pair.segment.trips <= 0.25 * through

    def _trips_while_up(self, path: list[int]) -> float:
        periods = [period for gantry in path[1:-1] for period in self._silences.get(gantry, ())]
        if not periods:
            return float("inf")
        up = [(pl.col("time") > end) | (pl.col("time") + pl.col("seconds") * 1e6 < start) for start, end, _ in periods]
        return self._steps.filter(a=path[0], b=path[-1]).filter(*up).height

    def _legs(self, path: list[int]) -> list[Pair]:
        return [self.ways[a][b] for a, b in pairwise(path)]

    def _paths(self, path: list[int], goal: int, hops: int) -> Iterator[list[int]]:
        for node in self.ways.get(path[-1], ()):
            if node == goal:
                yield [*path, node]
            elif hops > 1 and node in self.ways and node not in path:
                yield from self._paths([*path, node], goal, hops - 1)
