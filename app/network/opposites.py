"""Which gantries face each other across the central reservation. Their ids do not say."""

from collections import Counter

import polars as pl

MINOR = 0.25  # of a gantry's traffic: what it reads of the other carriageway stays below this
SAME_PLACE_SECONDS = 10
SAME_TRIP = 0.02  # of the trips: gantries that share more lie on one road
MIN_VOTES = 2


def learn_opposites(gantry_visits: pl.DataFrame) -> dict[int, int]:
    """Pair gantries that now and then read one vehicle at the same moment, or read it in each other's place."""
    visits = gantry_visits.with_columns(passes=pl.len().over("node"))
    ahead = pl.col("trip") == pl.col("trip").shift(-1)
    behind = pl.col("trip") == pl.col("trip").shift(1)
    visits = visits.with_columns(
        before=pl.when(behind).then(pl.col("node").shift(1)),
        after=pl.when(ahead).then(pl.col("node").shift(-1)),
        seconds=pl.when(ahead).then(-pl.col("time").diff(-1) / 1e6),
        most=pl.max_horizontal("passes", pl.col("passes").shift(-1)),
    )
    beside = _beside(visits)
    votes = beside + _instead(visits)
    trips = visits.select("node", "trip").unique().partition_by("node", as_dict=True)
    opposites: dict[int, int] = {}
    for (one, other), count in sorted(votes.items(), key=lambda vote: (-vote[1], vote[0])):
        if count >= MIN_VOTES and one not in opposites and other not in opposites:
            few, many = sorted((trips[(one,)]["trip"], trips[(other,)]["trip"]), key=len)
            if few.is_in(many.implode()).sum() - beside[one, other] <= SAME_TRIP * len(few) + 1:
                opposites |= {one: other, other: one}
    return opposites


def _beside(visits: pl.DataFrame) -> Counter[tuple[int, int]]:
    pairs = (
        visits.filter(pl.col("node") != pl.col("after"))
        .group_by(one=pl.min_horizontal("node", "after"), other=pl.max_horizontal("node", "after"))
        .agg(pl.len(), pl.col("seconds").quantile(0.75, "higher"), pl.col("most").first())
        .filter(pl.col("seconds") <= SAME_PLACE_SECONDS, pl.col("len") < MINOR * pl.col("most"))
    )
    return Counter({(one, other): count for one, other, count in pairs.select("one", "other", "len").iter_rows()})


def _instead(visits: pl.DataFrame) -> Counter[tuple[int, int]]:
    """A real side road also stands between the same two gantries, but the main road does not stand in for it."""
    triples = (
        visits.drop_nulls(["before", "after"])
        .filter(pl.col("node") != pl.col("before"), pl.col("node") != pl.col("after"))
        .group_by("before", "node", "after")
        .agg(pl.len(), pl.col("passes").first())
        .sort("len", "node")
        .with_columns(usual=pl.col("node").last().over("before", "after"), most=pl.max("len").over("before", "after"))
    )
    rare = [pl.col("len").sum().over("node", side) < MINOR * pl.col("passes") for side in ("before", "after")]
    stand_ins = (
        triples.filter(*rare, pl.col("len") < MINOR * pl.col("most")).group_by("node", "usual").agg(pl.sum("len"))
    )
    counts = {(one, other): count for one, other, count in stand_ins.iter_rows()}
    return Counter({(a, b): n + counts[b, a] for (a, b), n in counts.items() if a < b and (b, a) in counts})
