"""The error of whole routes' forecast times, and the paper's table of pruning by level, on the days of `travel_error`.

A route's actual time is what the speeds that were measured later give, segment by segment as it is driven.
"""

import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from app.travel.dpbak import LEVELS, cluster_speeds, pruned_route
from app.travel.grid import Floats, filled
from app.travel.lengths import Lengths
from app.travel.routing import STEP, Graph, Router, Timetable
from benchmarks.common import Figures
from benchmarks.travel_error import load

LEAST_METRES = 50_000
JOURNEY_STEPS = 8 * 12
EVERY_STEPS, ROUTES_EACH = 7, 15


def run(folder: Path | None = None) -> Figures:
    trial, random = load(folder), np.random.default_rng(0)
    grid, pairs, lengths = trial.grid, trial.grid.series[trial.scored, :2].rows(), Lengths(trial.registry)
    kept = [at for at, pair in enumerate(pairs) if lengths.of(*pair)]
    metres = np.array([lengths.of(*pairs[at])[0] for at in kept], float)
    names, ends = np.unique([pairs[at] for at in kept], return_inverse=True)
    graph = Graph(ends[:, 0], ends[:, 1], len(names))
    distances = np.array([graph.tree(metres, [node])[0] for node in range(len(names))])
    journeys = np.argwhere(np.isfinite(distances) & (distances >= LEAST_METRES))
    rows, actual = trial.scored[kept], filled(trial.actual[kept], len(grid.steps))
    best, arima = trial.fit("best"), trial.fit("arima")

    def router(speeds: Floats) -> Router:
        """Time 0 is the end of the last five minutes that are known."""
        return Router(graph, Timetable(STEP / 2, 3.6 * metres[:, None] / speeds))

    found: dict[str, list[float]] = defaultdict(list)
    for last in range(trial.tested_from, grid.last - JOURNEY_STEPS, EVERY_STEPS):
        known, at = grid.between(grid.first, last), last - grid.first
        truth = router(actual[:, at + 1 : at + 1 + JOURNEY_STEPS])
        papers_speeds = arima.forecast(known, JOURNEY_STEPS).speeds[rows]
        ours, papers = router(best.forecast(known, JOURNEY_STEPS).speeds[rows]), router(papers_speeds)
        others = {
            "last values": router(actual[:, at : at + 1]),
            "usual speeds": router(best.usual(last + 1 + np.arange(JOURNEY_STEPS))[rows]),
        }
        began = time.process_time()
        levels = cluster_speeds(papers_speeds[:, 0])
        found["K-means, once for each forecast, CPU ms"].append(1000 * (time.process_time() - began))
        for origin, destination in random.choice(journeys, ROUTES_EACH).tolist():
            asked, began = ([origin], [destination], 0), time.process_time()
            route = ours.fastest(*asked)
            found["exact search, CPU ms"].append(1000 * (time.process_time() - began))
            taken, kilometres = truth.drive(route.segments, 0).seconds, metres[route.segments].sum() / 1000
            found["length, km"].append(kilometres)
            found["exact search, MAPE %"].append(error := _error(route.seconds, taken))
            found[f"exact search, {'under' if kilometres < 100 else 'from'} 100 km, MAPE %"].append(error)
            found["exact search, slower than hindsight's route, %"].append(_error(taken, truth.fastest(*asked).seconds))
            for name, other in (others | {"ARIMA": papers}).items():
                found[f"the same routes by {name}, MAPE %"].append(
                    _error(other.drive(route.segments, 0).seconds, taken)
                )
            for remove in range(LEVELS):
                name, began = f"DPBAK-{remove}", time.process_time()
                pruned = pruned_route(papers, levels, remove, *asked)
                found[f"{name}, CPU ms"].append(1000 * (time.process_time() - began))
                its = truth.drive(pruned.route.segments, 0).seconds
                found[f"{name}, MAPE %"].append(_error(pruned.planned_seconds, its))
                found[f"{name}, slower than exact search's route, %"].append(100 * (its / taken - 1))
                found[f"{name}, cut off, %"].append(100 * (pruned.removed < remove))
    counts = {"segments": len(kept), "routes": len(found["length, km"])}
    return counts | {name: float(np.mean(values)) for name, values in sorted(found.items())}


def _error(forecast: float, actual: float) -> float:
    return 100 * abs(forecast / actual - 1)
