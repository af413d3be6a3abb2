"""Driving: when each trip passes each gantry, through rush hours, jams and rests. Times are seconds after midnight."""

import numpy as np
import polars as pl

from app.simulation.arrays import Floats, Ints
from app.simulation.drivers import DAY, HOUR
from app.simulation.graph import Graph
from app.simulation.routes import Routes

SLOT = 300
LINKS_PER_JAM = 50
RAMP_SECONDS = 45
KM_BETWEEN_RESTS = (450, 200)  # passenger, goods
REST_SECONDS = (900, 1700)


def draw_jams(rng: np.random.Generator, graph: Graph, routes: Routes, tours: pl.DataFrame) -> pl.DataFrame:
    """link, start, end, slowdown. Each jam lies ahead of a random tour, so jams happen where and when traffic is."""
    sample = tours[rng.permutation(len(tours))[: max(1, len(graph.km) // LINKS_PER_JAM)]]
    start = sample["start"].to_numpy().clip(0, DAY) // SLOT * SLOT
    return pl.DataFrame(
        {
            "link": routes.first_link[sample["taste"].to_numpy(), *_nodes(graph, sample)],
            "start": start,
            "end": start + SLOT * rng.integers(4, 25, len(sample)),
            "slowdown": rng.uniform(1.8, 5, len(sample)),
        }
    )


def slowdowns(graph: Graph, jams: pl.DataFrame, rest_day: bool) -> Floats:
    """[link, slot]: how many times as long as on an empty road the link takes, today and into tomorrow."""
    hour = np.arange(0, 2 * DAY, SLOT) / HOUR
    peaks = ((11, 1.5, 0.2), (17, 1.5, 0.25)) if rest_day else ((8, 0.8, 0.5), (17.9, 1.0, 0.45))
    rush = sum(height * np.exp(-(((hour - peak) / width) ** 2) / 2) for peak, width, height in peaks)
    table: Floats = 1 + graph.urban[:, None] * rush
    for link, start, end, slowdown in jams.iter_rows():
        table[link, int(start // SLOT) : int(end // SLOT)] *= slowdown
    return table


def drive(
    rng: np.random.Generator, graph: Graph, routes: Routes, slowdown: Floats, trips: pl.DataFrame
) -> tuple[Floats, pl.DataFrame]:
    """When each trip ends, and its passages (trip, link, second, lane), step by step for all trips at once.

    Pace, rests and lanes depend on the class and never on the destination, so they tell nothing about it.
    """
    node, goal = _nodes(graph, trips)
    taste, goods = trips["taste"].to_numpy(), trips["goods"].to_numpy().astype(np.int64)
    heavy = ~np.isin(trips["vehicle_class"].to_numpy(), (1, 2, 11))
    pace = trips["pace"].to_numpy() * rng.lognormal(0, 0.025, len(trips))
    cruise = np.where(heavy, np.where(goods, 77, 88), np.where(goods, 88, 108))
    clock = trips["start"].to_numpy() + RAMP_SECONDS
    steps = []
    trip = np.arange(len(trips))
    while True:
        link = routes.first_link[taste[trip], node[trip], goal[trip]]
        km, now = graph.km[link], clock[trip]
        speed = np.minimum(cruise[trip], 0.92 * graph.limit_kmh[link]) * pace[trip] * rng.lognormal(0, 0.03, len(trip))
        slot = np.minimum(now / SLOT, slowdown.shape[1] - 1).astype(np.int64)
        half = km / 2 / speed * HOUR * slowdown[link, slot]
        lane = np.where(heavy[trip], 3, 1 + (pace[trip] < 1)) + (rng.random(len(trip)) < 0.25) * (1 - 2 * heavy[trip])
        steps.append((trip, link, (now + half).astype(np.int64), lane))
        clock[trip] = now + 2 * half + _rests(rng, km, goods[trip])
        node[trip] = graph.head[link]
        trip = trip[node[trip] != goal[trip]]
        if not len(trip):
            break
    columns = (np.concatenate(column) for column in zip(*steps, strict=True))
    return clock + RAMP_SECONDS, pl.DataFrame(dict(zip(("trip", "link", "second", "lane"), columns, strict=True)))


def _nodes(graph: Graph, trips: pl.DataFrame) -> tuple[Ints, Ints]:
    return graph.terminal_node[trips["origin"].to_numpy()], graph.terminal_node[trips["destination"].to_numpy()]


def _rests(rng: np.random.Generator, km: Floats, goods: Ints) -> Floats:
    """Seconds spent at a service area on each link: mostly none."""
    seconds = np.zeros(len(km))
    resting = np.flatnonzero(rng.random(len(km)) * np.take(KM_BETWEEN_RESTS, goods) < km)
    seconds[resting] = np.take(REST_SECONDS, goods[resting]) * rng.lognormal(0, 0.6, len(resting))
    return seconds
