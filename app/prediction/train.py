"""Fitting the chains of Li Rui's paper: one for all traffic, and one for each vehicle class and time band."""

from dataclasses import replace

import numpy as np
import polars as pl

from app.feed.read import GANTRY
from app.network.network import Segment
from app.network.segments import DEFAULT_SECONDS
from app.prediction.bands import fit_bands
from app.prediction.chain import Floats
from app.prediction.classes import fit_classes
from app.prediction.history import BLIND_WEIGHT, LEAVE, History, elsewhere
from app.prediction.model import Model
from app.prediction.states import States, merge_states

SMOOTHING = 30.0  # in trips: how far a state's row is drawn toward that of the coarser chain
LEAST_RECORDED = 0.4  # the lowest share of exits at stations that a feed is believed to record


def train(history: History) -> Model:
    network, start = history.network, elsewhere(history.network)
    taken = set(history.steps.select("node", "next").drop_nulls().unique().iter_rows())
    roads = {(s.source, s.target) for s in network.segments if network.kinds[s.target] == GANTRY}
    if not any(node == start for node, _ in taken):
        history = _with_unnamed_entries(history)
        taken = set(history.steps.select("node", "next").drop_nulls().unique().iter_rows())
    states = merge_states(taken | roads, set(network.gantries.values()), {*network.entries.values(), start})
    bands = fit_bands(history)
    classes, at_origin, before_origin = fit_classes(history, states)

    steps = history.steps.join(_numbered_ways(states), on=["node", "next"])
    trip, ways = steps["trip"].to_numpy(), len(states.ways)
    cell = np.array(bands.of_slot)[steps["slot"].to_numpy()] * ways + steps["way"].to_numpy()
    from_elsewhere, weight = steps["node"].to_numpy() == start, steps["weight"].to_numpy()
    by_class = [
        np.bincount(cell, weight * np.where(from_elsewhere, before[trip], at[trip]), len(bands.names) * ways)
        for at, before in zip(at_origin.T, before_origin.T, strict=True)
    ]
    counts = np.stack(by_class).reshape(len(by_class), -1, ways).swapaxes(0, 1)

    source = np.array([state for state, _ in states.ways])
    total = counts.sum(axis=(0, 1))
    single = _normalise(np.where(total > 0, total, BLIND_WEIGHT), source)
    of_class = _normalise(counts.sum(axis=0) + SMOOTHING * single, source)
    paper = _normalise(counts + SMOOTHING * of_class, source)
    return Model(
        network, history.calendar, _approaches(history), _stations(history), states, classes, bands, single, paper
    )


def _with_unnamed_entries(history: History) -> History:
    """Where every entry so far had a name, a trip from an unknown one is taken to begin as all trips do."""
    first = history.steps.unique("trip", keep="first", maintain_order=True)
    starts = first.with_columns(node=pl.lit(elsewhere(history.network), pl.Int64))
    return replace(history, steps=pl.concat([starts, history.steps]).sort("trip", maintain_order=True))


def _numbered_ways(states: States) -> pl.DataFrame:
    rows = [(states.sequences[state][-1], target, way) for way, (state, target) in enumerate(states.ways)]
    return pl.DataFrame(rows, ["node", "next", "way"], orient="row")


def _normalise(counts: Floats, source: np.ndarray) -> Floats:
    """Make the ways of each state, which lie side by side on the last axis, add up to one."""
    firsts = np.flatnonzero(np.diff(source, prepend=-1))
    shares: Floats = counts / np.add.reduceat(counts, firsts, axis=-1)[..., source]
    return shares


def _approaches(history: History) -> list[Segment]:
    times = [pl.col("seconds").quantile(q).clip(0).fill_null(DEFAULT_SECONDS).alias(str(q)) for q in (0.5, 0.1, 0.9)]
    starts = history.steps.filter(node=elsewhere(history.network)).drop_nulls("next")
    return [Segment(*row) for row in starts.group_by("node", "next").agg(pl.len(), *times).sort("next").iter_rows()]


def _stations(history: History) -> dict[int, int]:
    """Many feeds record only some exits, so a gantry is compared with those whose exits are recorded best."""
    weight = pl.col("weight")
    ends = (
        history.steps.filter(next=LEAVE)
        .group_by("node")
        .agg(
            ends=weight.sum(),
            recorded=weight.filter(pl.col("station").is_not_null()).sum() / weight.sum(),
            station=pl.col("station").drop_nulls().mode().sort().first(),
        )
    )
    best = np.quantile(ends["recorded"], 0.9, weights=ends["ends"], method="inverted_cdf")
    named = ends.filter(pl.col("recorded") > 0.5 * max(best, LEAST_RECORDED))
    return dict(named.select("node", "station").sort("node").iter_rows())
