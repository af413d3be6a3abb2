"""Counting a chain for each class and band, smoothed toward the class's chain and that toward the single one."""

import numpy as np
import polars as pl

from app.prediction.chain import normalise
from app.prediction.history import History, elsewhere
from app.prediction.paper.chains import Bands, Paper
from app.prediction.paper.classes import fit_classes
from app.prediction.roads import Chart

SMOOTHING = 30.0  # in trips: how far a state's row is drawn toward that of the coarser chain


def fit_paper(history: History, chart: Chart, bands: Bands) -> Paper:
    history, states = history.on_gantries(), chart.states
    classes, at_origin, before_origin = fit_classes(history, states)

    numbered = [(states.sequences[state][-1], target, way) for way, (state, target) in enumerate(states.ways)]
    steps = history.steps.join(pl.DataFrame(numbered, ["node", "next", "way"], orient="row"), on=["node", "next"])
    ways, weight = len(states.ways), steps["weight"].to_numpy()
    cell = np.array(bands.of_slot)[steps["slot"].to_numpy()] * ways + steps["way"].to_numpy()
    known_as = steps["trip"].to_numpy() + len(at_origin) * (steps["node"].to_numpy() == elsewhere(history.network))
    memberships = np.concatenate([at_origin, before_origin]).T.copy()
    by_class = [np.bincount(cell, weight * shares[known_as], len(bands.names) * ways) for shares in memberships]
    counts = np.stack(by_class).reshape(len(by_class), -1, ways).swapaxes(0, 1)
    of_class = normalise(counts.sum(axis=0) + SMOOTHING * chart.single, states)
    return Paper(classes, bands, normalise(counts + SMOOTHING * of_class, states))
