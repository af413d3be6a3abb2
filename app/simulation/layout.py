"""The map before it has stations or gantries: cities, and the roads between and around them, in kilometres."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import Delaunay

from app.simulation.arrays import Floats

STATIONS_PER_CITY = 13
STATIONS_PER_RING = 85
STATIONS_PER_BORDER = 75
HALF_AXES_KM = np.array([260.0, 195.0])  # of a province of 600 stations
TOLERATED_DETOUR = 1.75  # two neighbouring cities get a road of their own where the way round is longer than this

_ALONG = np.linspace(0, 1, 49)


@dataclass(frozen=True, slots=True)
class Stretch:
    """A road's two carriageways from one junction to the next."""

    road: int
    start: int
    end: int
    line: Floats
    ring: bool = False


@dataclass(frozen=True, slots=True)
class Layout:
    cities: Floats
    sizes: Floats  # the capital's is 1
    junctions: Floats
    borders: list[int]  # the junctions at which a road leaves the province
    stretches: list[Stretch]

    def population(self, places: Floats) -> Floats:
        """How many people live around each place, on a scale where the capital's centre has about 1."""
        reach = 6 + 16 * np.sqrt(self.sizes)
        distance = np.linalg.norm(places[:, None] - self.cities, axis=2)
        people: Floats = 0.006 + np.exp(-((distance / reach) ** 2) / 2) @ self.sizes**0.8
        return people


def draw_layout(rng: np.random.Generator, stations: int) -> Layout:
    cities = _scatter(rng, max(6, stations // STATIONS_PER_CITY), HALF_AXES_KM * np.sqrt(stations / 600))
    pairs = _connect(cities)
    frontier = _frontier(rng, cities, max(2, stations // STATIONS_PER_BORDER))
    outward = cities[frontier] / np.linalg.norm(cities[frontier], axis=1, keepdims=True)
    ends = np.vstack([cities, cities[frontier] + outward * rng.uniform(28, 42, (len(frontier), 1))])
    pairs += [(city, len(cities) + border) for border, city in enumerate(frontier)]

    roads = np.bincount(np.ravel(pairs))[: len(cities)]
    rank = np.argsort(np.argsort(np.where(roads < 3, 0, -(roads + rng.uniform(0, 2.5, len(cities))))))
    sizes = (rank + 1.0) ** -0.95

    junctions: list[Floats] = []
    junction_of: dict[tuple[int, int], int] = {}  # where the road from the first end to the second begins
    stretches: list[Stretch] = []
    for end, centre in enumerate(ends):
        others = [b if a == end else a for a, b in pairs if end in (a, b)]
        first = len(junctions)
        if len(others) < 3 or rank[end] >= max(1, stations // STATIONS_PER_RING):
            junctions.append(centre)
            junction_of |= {(end, other): first for other in others}
            continue
        offsets = ends[others] - centre
        radius = min(8 + 13 * np.sqrt(sizes[end]), 0.38 * np.linalg.norm(offsets, axis=1).min())
        bearings = np.arctan2(offsets[:, 1], offsets[:, 0])
        for place, arc in enumerate(_ring(rng, centre, radius, np.sort(bearings))):
            junctions.append(arc[0])
            junction_of[end, others[np.argsort(bearings)[place]]] = first + place
            stretches.append(Stretch(len(pairs) + end, first + place, first + (place + 1) % len(others), arc, True))
    for road, (a, b) in enumerate(pairs):
        start, end = junction_of[a, b], junction_of[b, a]
        stretches.append(Stretch(road, start, end, _wind(rng, junctions[start], junctions[end])))
    borders = list(range(len(junctions) - len(frontier), len(junctions)))
    return Layout(cities, sizes, np.array(junctions), borders, stretches)


def _scatter(rng: np.random.Generator, count: int, half_axes: Floats) -> Floats:
    """Places inside a lumpy ellipse, each the most remote of several candidates."""
    angle = rng.uniform(0, 2 * np.pi, (count, 12))
    outline = 1 + sum(0.1 * np.sin(lobes * angle + rng.uniform(0, 2 * np.pi)) for lobes in (2, 3, 5))
    radius = outline * np.sqrt(rng.random(angle.shape))
    candidates = np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=2) * half_axes
    places: Floats = candidates[0, :1] / 4
    for group in candidates[1:]:
        room = np.linalg.norm(group[:, None] - places, axis=2).min(axis=1)
        places = np.vstack([places, group[room.argmax()]])
    return places


def _connect(cities: Floats) -> list[tuple[int, int]]:
    """Pairs of cities with a road between them: a greedy spanner of the triangulation, so no two roads cross."""
    apart = np.linalg.norm(cities[:, None] - cities, axis=2)
    triangles = np.sort(Delaunay(cities).simplices).tolist()
    neighbours = {pair for a, b, c in triangles for pair in ((a, b), (a, c), (b, c))}
    by_road = np.where(np.eye(len(cities), dtype=bool), 0, np.inf)
    pairs = []
    for a, b in sorted(neighbours, key=lambda pair: apart[pair]):
        if by_road[a, b] > TOLERATED_DETOUR * apart[a, b]:
            pairs.append((a, b))
            through = by_road[:, a, None] + apart[a, b] + by_road[b]
            by_road = np.minimum(by_road, np.minimum(through, through.T))
    return pairs


def _frontier(rng: np.random.Generator, cities: Floats, count: int) -> list[int]:
    """The outermost city in each of `count` directions."""
    angle = 2 * np.pi * (np.arange(count) + rng.random()) / count
    reach = (cities / HALF_AXES_KM) @ np.stack([np.cos(angle), np.sin(angle)])
    return sorted(set(reach.argmax(axis=0).tolist()))


def _ring(rng: np.random.Generator, centre: Floats, radius: float, bearings: Floats) -> list[Floats]:
    """The arcs of a ring road, from each bearing to the next."""
    angle = bearings[:, None] + np.diff(bearings, append=bearings[0] + 2 * np.pi)[:, None] * _ALONG
    reach = radius * (1 + sum(0.06 * np.sin(lobes * angle + rng.uniform(0, 2 * np.pi)) for lobes in (2, 3, 4)))
    return list(centre + np.stack([reach * np.cos(angle), reach * np.sin(angle)], axis=2))


def _wind(rng: np.random.Generator, start: Floats, end: Floats) -> Floats:
    """A gently winding line between two junctions."""
    waves = np.arange(1, 6)
    sideways = np.sin(np.pi * _ALONG[:, None] * waves) @ rng.normal(0, 0.045 / waves**1.2)
    way = end - start
    line: Floats = start + _ALONG[:, None] * way + sideways[:, None] * np.array([-way[1], way[0]])
    return line
