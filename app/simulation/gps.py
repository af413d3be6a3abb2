"""GPS tracks of some of a day's trips, the roads that they follow, and two regions with several routes between."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from app.simulation.arrays import Bools, Floats, Ints
from app.simulation.graph import LINE_POINTS, Graph
from app.simulation.province import Province, coordinates_of, seeded
from app.simulation.simulator import Day
from app.simulation.traffic import RAMP_SECONDS

DENSE_SECONDS, SPARSE_SECONDS = 15, 120
DENSE_TRACKS, SPARSE_TRACKS = 600, 300
TWICE_SEEN, SECOND_DEVICE_SECONDS, SECOND_CLOCK_SECONDS = 50, 45, 20
NOISE_KM, JUMP_KM, JUMP_SHARE = 0.01, 20.0, 0.001
REGION_KM = 6.0
CRUISE_KMH, CRAWL_KMH = 85, 45  # a drive that is a rest longer than at a crawl is taken to have had one
SHORTEST_REST = 600
_SAMPLED_TRIPS = 20_000


@dataclass(frozen=True, slots=True)
class Gps:
    """history, tracks: track_id, time, lon, lat, vehicle_id, vehicle_class; dense and sparse, of different trips
    devices: some of `tracks`, and each of those as a second device logs it; pairs: a, b, same
    truth: track_id, trip_id, edges, gantries
    """

    history: pl.DataFrame
    tracks: pl.DataFrame
    devices: pl.DataFrame
    pairs: pl.DataFrame
    truth: pl.DataFrame
    regions: tuple[dict[str, Any], dict[str, Any]]  # GeoJSON


def edge_table(province: Province) -> pl.DataFrame:
    """edge_id, source, target, geometry (WKT). Edge i passes under the i-th physical gantry."""
    graph = province.graph
    shapes = [", ".join(f"{lon} {lat}" for lon, lat in _positions(line)) for line in graph.lines]
    edges = pl.DataFrame({"source": graph.tail, "target": graph.head, "geometry": shapes})
    return edges.with_columns(geometry=pl.format("LINESTRING ({})", "geometry")).with_row_index("edge_id")


def sample_gps(province: Province, day: Day, dense: int = DENSE_TRACKS, sparse: int = SPARSE_TRACKS) -> Gps:
    """Up to half of the tracks run from the first region to the second."""
    rng, graph = seeded(day.date.toordinal()), province.graph
    link = pl.col("point_id").replace_strict(province.gantries["point_id"], range(len(province.gantries)))
    passages = day.passages.group_by("trip_id").agg(
        edges=link, gantries="point_id", passed=pl.col("time").dt.epoch("s")
    )
    trips = day.trips.drop("gantries").join(passages, on="trip_id", maintain_order="left")
    trips = trips[rng.permutation(len(trips))[:_SAMPLED_TRIPS]]
    centres, between = _regions(graph, trips["edges"])
    favoured = between & (between.cumsum() <= (dense + sparse) // 2)
    trips = trips[rng.permutation(np.argsort(~favoured, kind="stable")[: dense + sparse])]
    trips = trips.with_columns(track_id=pl.format("T{}", (pl.int_range(pl.len()) + 1).cast(pl.String).str.zfill(4)))
    cut = len(trips) * dense // (dense + sparse)
    history, tracks = (
        track_points(rng, graph, part, seconds)
        for part, seconds in ((trips[:cut], DENSE_SECONDS), (trips[cut:], SPARSE_SECONDS))
    )
    truth = trips.select("track_id", "trip_id", "edges", "gantries")
    devices, pairs = _twice_seen(rng, graph, trips[cut:].head(TWICE_SEEN), tracks)
    return Gps(history, tracks, devices, pairs, truth, (_circle(centres[0]), _circle(centres[1])))


def _twice_seen(
    rng: np.random.Generator, graph: Graph, trips: pl.DataFrame, tracks: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each track is paired with its own second log, and with that of the trip that began next."""
    second = track_points(rng, graph, trips, SECOND_DEVICE_SECONDS).with_columns(
        pl.col("track_id") + "b", pl.col("time") + pl.duration(seconds=SECOND_CLOCK_SECONDS)
    )
    devices = pl.concat([tracks.join(trips, "track_id", "semi", maintain_order="left"), second])
    own = trips.sort("entry_time", "track_id").select(a="track_id", b=pl.col("track_id") + "b", same=True)
    pairs = pl.concat([own, own.with_columns(pl.col("b").shift(-1), same=False).drop_nulls()])
    return devices.select("track_id", "time", "lon", "lat"), pairs


def track_points(rng: np.random.Generator, graph: Graph, trips: pl.DataFrame, every: int) -> pl.DataFrame:
    """Noisy points, `every` seconds apart. Trips need `track_id`, `edges`, and the second when each was `passed`."""
    ends = pl.col("entry_time").dt.epoch("s") + RAMP_SECONDS, pl.col("exit_time").dt.epoch("s") - RAMP_SECONDS
    seconds, places = [np.empty(0, np.int64)], [np.empty((0, 2))]
    for edges, passed, first, last in trips.select("edges", "passed", *ends).iter_rows():
        seconds.append(np.append(np.arange(first, last, every), last))
        places.append(_drive(graph, np.array(edges), [first, *passed, last], seconds[-1]))
    xy = np.vstack(places)
    xy += rng.normal(0, 1, xy.shape) * np.where(rng.random((len(xy), 1)) < JUMP_SHARE, JUMP_KM, NOISE_KM)
    labels = trips[np.arange(len(trips)).repeat([len(its) for its in seconds[1:]])]
    time = pl.Series(np.concatenate(seconds) * 1_000_000).cast(pl.Datetime("us", "UTC"))
    points = labels.select("track_id", "vehicle_id", "vehicle_class").with_columns(time=time, **coordinates_of(xy))
    return points.select("track_id", "time", "lon", "lat", "vehicle_id", "vehicle_class")


def _drive(graph: Graph, links: Ints, times: list[int], seconds: Ints) -> Floats:
    """Where the vehicle is at each second. `times` are those of its start, its gantries and its end."""
    nodes = np.append(0, graph.km[links].cumsum())
    gantries = (nodes[:-1] + nodes[1:]) / 2
    knots = list(zip(times, [0, *gantries, nodes[-1]], strict=True))
    for (left, start), (arrived, end), node in zip(knots[1:-1], knots[2:], nodes[1:], strict=True):
        if arrived - left > 3600 * (end - start) / CRAWL_KMH + SHORTEST_REST:
            stop, go = left + 3600 * (node - start) / CRUISE_KMH, arrived - 3600 * (end - node) / CRUISE_KMH
            knots += [(stop, node), (go, node)]
    km = np.interp(seconds, *np.array(sorted(knots)).T)
    along = (nodes[:-1, None] + graph.km[links, None] * np.linspace(0, 1, LINE_POINTS)).ravel()
    return np.column_stack([np.interp(km, along, axis) for axis in graph.lines[links].reshape(-1, 2).T])


def _regions(graph: Graph, routes: pl.Series) -> tuple[Floats, Bools]:
    """The two nodes with the most trips off the commonest route between them; and the trips between them."""
    links = routes.to_frame("link").with_row_index("trip").explode("link")
    link = links["link"].to_numpy()
    links = links.with_columns(a=graph.tail[link], b=graph.head[link], metres=(graph.km[link] * 1000).astype(int))
    links = links.with_columns(reached=pl.col("metres").cum_sum())
    starts = links.select("trip", "a", left=pl.col("reached") - pl.col("metres"))
    runs = starts.join(links.select("trip", "b", "reached"), on="trip").with_columns(
        way=pl.col("reached") - pl.col("left")
    )
    runs = runs.filter(pl.col("way") > 0)
    apart = np.linalg.norm(graph.node_xy[runs["a"].to_numpy()] - graph.node_xy[runs["b"].to_numpy()], axis=1)
    pairs = runs.with_columns(far=apart > 4 * REGION_KM).group_by("far", "a", "b")
    ranked = pairs.agg("trip", variety=pl.len() - pl.col("way").unique_counts().max(), trips=pl.len())
    a, b, trips = ranked.sort("far", "variety", "trips", "a", "b").select("a", "b", "trip").row(-1)
    return graph.node_xy[[a, b]], np.isin(np.arange(len(routes)), trips)


def _circle(centre: Floats) -> dict[str, Any]:
    angles = np.append(np.linspace(0, 2 * np.pi, 24, endpoint=False), 0)
    ring = _positions(centre + REGION_KM * np.column_stack([np.cos(angles), np.sin(angles)]))
    return {"type": "Feature", "properties": {}, "geometry": {"type": "Polygon", "coordinates": [ring]}}


def _positions(xy: Floats) -> list[tuple[float, float]]:
    degrees = coordinates_of(xy)
    return list(zip(degrees["lon"].tolist(), degrees["lat"].tolist(), strict=True))
