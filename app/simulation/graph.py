"""The network as the simulator drives it: nodes, and one-way links that each carry one gantry."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from app.simulation.arrays import Bools, Floats, Ints, shares
from app.simulation.layout import Layout, Stretch

BORDER_SHARE = 0.06  # of all the pull that terminals have on traffic
LINE_POINTS = 17  # odd, so that the gantry is one


@dataclass(frozen=True, slots=True)
class Graph:
    """Links `2k` and `2k + 1` are the two carriageways of one piece of road, so `link ^ 1` is the opposite link.

    A terminal is where a trip can begin or end: the stations come first, then the borders.
    """

    node_xy: Floats
    tail: Ints
    head: Ints
    km: Floats
    gantry_xy: Floats  # half-way along the link
    lines: Floats  # [link, point, xy]: from its tail through its gantry to its head
    road: Ints
    ring: Bools
    limit_kmh: Floats
    urban: Floats  # from 0 in open country to 1 in the capital
    terminal_node: Ints
    terminal_pull: Floats
    stations: int


def build_graph(rng: np.random.Generator, layout: Layout, stations: int) -> Graph:
    """Cut the roads into as many pieces as there are stations, shorter ones near cities."""
    efforts = [_effort(layout, stretch) for stretch in layout.stretches]
    spare = np.cumsum(shares([effort[-1] for effort in efforts])) * (stations - len(efforts))
    pieces = 1 + np.diff(np.round(spare).astype(int), prepend=0)

    nodes = list(layout.junctions)
    ends: list[tuple[int, int]] = []
    lengths, bends = [], []
    for stretch, effort, count in zip(layout.stretches, efforts, pieces, strict=True):
        along = _distance_along(stretch.line)
        cuts = np.interp(np.cumsum([0, *shares(rng.uniform(0.55, 1.45, count))]) * effort[-1], effort, along)
        chain = [stretch.start, *range(len(nodes), len(nodes) + count - 1), stretch.end]
        nodes.extend(_locate(stretch.line, along, cuts[1:-1]))
        ends.extend(pairwise(chain))
        lengths.append(np.diff(cuts))
        bends += [_locate(stretch.line, along, np.linspace(a, b, LINE_POINTS)) for a, b in pairwise(cuts)]

    node_xy = np.array(nodes)
    tail, head = np.array(ends).ravel(), np.array(ends)[:, ::-1].ravel()
    road = np.unique([stretch.road for stretch in layout.stretches], return_inverse=True)[1].repeat(2 * pieces)
    ring = np.repeat([stretch.ring for stretch in layout.stretches], 2 * pieces)
    gantry_xy = np.array(bends)[:, LINE_POINTS // 2].repeat(2, axis=0)
    station_node = _site_stations(rng, layout, node_xy, np.bincount(tail), stations)
    station_pull = shares(layout.population(node_xy[station_node]) * rng.lognormal(0, 0.9, stations))
    border_pull = shares(rng.lognormal(0, 0.5, len(layout.borders)))
    way = node_xy[head] - node_xy[tail]
    to_the_right = way[:, ::-1] * [1, -1] / np.linalg.norm(way, axis=1, keepdims=True)
    lines = np.array([line for bend in bends for line in (bend, bend[::-1])])
    lines[:, 1:-1] += 0.015 * to_the_right[:, None]
    return Graph(
        node_xy=node_xy,
        tail=tail,
        head=head,
        km=np.concatenate(lengths).repeat(2),
        gantry_xy=lines[:, LINE_POINTS // 2],
        lines=lines,
        road=road,
        ring=ring,
        limit_kmh=np.where(ring, 100.0, rng.choice([100.0, 120.0, 120.0], road.max() + 1)[road]),
        urban=np.minimum(layout.population(gantry_xy), 1),
        terminal_node=np.concatenate([station_node, layout.borders]),
        terminal_pull=np.concatenate([station_pull * (1 - BORDER_SHARE), border_pull * BORDER_SHARE]),
        stations=stations,
    )


def _distance_along(line: Floats) -> Floats:
    return np.cumsum([0, *np.linalg.norm(np.diff(line, axis=0), axis=1)])


def _effort(layout: Layout, stretch: Stretch) -> Floats:
    """Distance along a stretch, counting for more where more people live."""
    steps = np.diff(_distance_along(stretch.line), prepend=0)
    return np.cumsum(steps * (1 + 1.3 * np.sqrt(layout.population(stretch.line))))


def _locate(line: Floats, along: Floats, km: Floats) -> Floats:
    return np.stack([np.interp(km, along, line[:, 0]), np.interp(km, along, line[:, 1])], axis=1)


def _site_stations(rng: np.random.Generator, layout: Layout, node_xy: Floats, degree: Ints, stations: int) -> Ints:
    """One station wherever no roads fork; the rest at forks, or as a second station, where people live."""
    inland = np.setdiff1d(np.arange(len(node_xy)), layout.borders)
    plain = inland[degree[inland] <= 2]
    people = shares(np.sqrt(layout.population(node_xy[inland])))
    return np.sort(np.concatenate([plain, rng.choice(inland, stations - len(plain), replace=False, p=people)]))
