"""A town of two-way streets on a grid. Nodes are (column, row), and an edge is named like 00-10."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise, product
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from app.service.matching.match import match_tracks
from app.tracks.matching.graph import Graph
from app.tracks.plane import Plane
from app.tracks.roads.roads import make_roads

BLOCK, SPEED = 400, 10
PLANE = Plane(113.3, 23.1)
NOON = datetime(2024, 5, 6, 4, tzinfo=UTC)
ZONE = ZoneInfo("Asia/Shanghai")


def place(column, row):
    return PLANE.degrees(column * BLOCK, row * BLOCK)


def streets(size=7, without=()):
    nodes = [f"{column}{row}" for column, row in product(range(size), repeat=2)]
    near = [(a, b) for a, b in product(nodes, repeat=2) if abs(int(a) - int(b)) in (1, 10)]
    return [(a, b) for a, b in near if f"{a}-{b}" not in without]


def graph_of(pairs):
    edges = pl.DataFrame(
        [(f"{a}-{b}", a, b, None) for a, b in pairs], ["edge_id", "source", "target", "speed_kmh"], orient="row"
    )
    vertices = np.array([place(*map(int, node)) for pair in pairs for node in pair])
    return Graph(make_roads("town", edges, 2 * np.arange(len(pairs) + 1), vertices))


def write_roads(path, pairs):
    def line(pair):
        return ", ".join("{:.7f} {:.7f}".format(*place(*map(int, node))) for node in pair)

    rows = [f'{a}-{b},{a},{b},"LINESTRING ({line((a, b))})"\n' for a, b in pairs]
    path.write_text("edge_id,source,target,geometry\n" + "".join(rows))
    return path


def edges(way):
    return [f"{a}-{b}" for a, b in pairwise(way.split())]


def drive(name, way, every, start=NOON, noise=3.0, seed=0):
    """From the middle of the way's first edge to the middle of its last."""
    corners = np.array([list(map(int, node)) for node in way.split()], float)
    lasts = (len(corners) - 2) * BLOCK / SPEED
    seconds = np.append(np.arange(0, lasts, every), lasts)
    blocks = [np.interp(0.5 + seconds * SPEED / BLOCK, range(len(corners)), axis) for axis in corners.T]
    lon, lat = place(*(blocks + np.random.default_rng(seed).normal(0, noise / BLOCK, (2, len(seconds)))))
    return pl.DataFrame(
        {"track_id": name, "time": [start + timedelta(seconds=s) for s in seconds], "lon": lon, "lat": lat}
    )


def habit(way, times, day=1):
    starts = [NOON - timedelta(days=day, hours=number) for number in range(times)]
    return pl.concat(drive(f"{way} {start}", way, 5, start, seed=number) for number, start in enumerate(starts))


def wander(rng, steps, size=7):
    """A way that never turns back."""
    way = ["33", "34"]
    pairs = streets(size)
    while len(way) < steps:
        way.append(rng.choice([b for a, b in pairs if a == way[-1] and b != way[-2]]))
    return " ".join(way)


def matches(matcher, *tracks, **options):
    return list(match_tracks(matcher, pl.concat(tracks), ZONE, **options))
