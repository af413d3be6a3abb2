"""Map matching beside fastmm, on folders of `roads`, full-rate `tracks`, their `routes` and perhaps a `history`.

Each matcher runs in a process of its own, so that its memory can be told. Times are CPU seconds.
"""

import multiprocessing
import os
import re
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import mean
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from app.tracks.plane import Plane
from app.tracks.roads.files import read_roads
from app.tracks.roads.roads import Roads
from benchmarks.common import Figures, new_home

MINUTES = (1, 2, 4, 8, 16)
TIMED_POINTS = 10_000  # a rate is taken on so many, from copies of the tracks: neither matcher remembers one
PEER_REACH_M = 5000.0  # the longest path in fastmm's table
Found = dict[str, list[int]]
Match = Callable[[pl.DataFrame], Found]


def run(folder: Path) -> Figures:
    """Accuracy, speed, set-up and memory on one city."""
    thinned = {minutes: points for minutes in MINUTES if (points := thin(folder, minutes)).height}
    figures: Figures = {"tracks": " / ".join(str(points["track_id"].n_unique()) for points in thinned.values())}
    figures["minutes"] = " / ".join(map(str, thinned))
    for name, set_up in {"ours": ours, "paper's reward": paper, "no history": without_history, "fastmm": peer}.items():
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            seconds, megabytes, results = pool.submit(_measure, set_up, folder, list(thinned.values())).result()
        scores = [score(folder, points, found) for points, (found, _) in zip(thinned.values(), results, strict=True)]
        figures[f"{name}: accuracy, %"] = " / ".join(f"{value:.1f}" for value in scores)
        figures[f"{name}: points a second"] = " / ".join(f"{rate:,.0f}" for _, rate in results)
        figures |= {f"{name}: set-up, s": seconds, f"{name}: peak memory, MB": megabytes}
    return figures


def separate_maps(folder: Path) -> Figures:
    """Accuracy on tracks that each have a folder and a map of their own."""
    scores: dict[int, list[float]] = {minutes: [] for minutes in MINUTES}
    for one in sorted(path.parent for path in folder.glob("*/routes.parquet")):
        match = without_history(one, one)
        for minutes in MINUTES:
            if (points := thin(one, minutes)).height:
                scores[minutes].append(score(one, points, match(points)))
    return {f"accuracy at {minutes} min ({len(of)} tracks), %": mean(of) for minutes, of in scores.items() if of}


def thin(folder: Path, minutes: float) -> pl.DataFrame:
    """The first point of each interval and the last of all, of the tracks that have a route and last that long."""
    tracks = pl.read_parquet(folder / "tracks.parquet")
    tracks = tracks.filter(pl.col("track_id").is_in(pl.read_parquet(folder / "routes.parquet")["track_id"].implode()))
    interval = (pl.col("time") - pl.min("time")).dt.total_seconds() // (60 * minutes)
    kept = (interval.is_first_distinct() | (pl.col("time") == pl.max("time"))) & (interval.max() >= 1)
    return tracks.filter(kept.over("track_id"))


def score(folder: Path, points: pl.DataFrame, found: Found) -> float:
    """The length common to the matched and the true route over that of the longer, averaged over tracks."""
    from app.tracks.matching.graph import Graph

    graph = Graph(_roads(folder))
    length = dict(zip(graph.roads.ids, graph.length, strict=True))
    shares = []
    for track, route in pl.read_parquet(folder / "routes.parquet").join(points, on="track_id", how="semi").rows():
        true, matched = Counter(route), Counter(found[track])
        common, *each = (sum(length[edge] for edge in edges.elements()) for edges in (true & matched, true, matched))
        shares.append(common / max(each))
    return float(100 * np.mean(shares))


def ours(folder: Path, _: Path, reward: str = "best", history: bool = True) -> Match:
    from app.service.matching.history import learn_routes
    from app.service.matching.match import match_tracks
    from app.tracks.matching.graph import Graph
    from app.tracks.matching.matcher import Matcher

    graph, zone = Graph(_roads(folder)), ZoneInfo("UTC")
    library = learn_routes(graph, pl.read_parquet(folder / "history.parquet")).library if history else None
    matcher = Matcher(graph, library, reward)
    return lambda points: {match["track_id"]: match["edges"] for match in match_tracks(matcher, points, zone)}


def paper(folder: Path, scratch: Path) -> Match:
    return ours(folder, scratch, reward="paper")


def without_history(folder: Path, scratch: Path) -> Match:
    return ours(folder, scratch, history=False)


def peer(folder: Path, scratch: Path) -> Match:
    import fastmm

    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # it logs there
    roads, network = _roads(folder), fastmm.Network()
    plane = Plane.around(roads.bounds)
    vertices = list(zip(*plane.metres(roads.lon, roads.lat), strict=True))
    for at, name in enumerate(roads.ids):
        line = vertices[roads.first[at] : roads.first[at + 1]]
        network.add_edge(name, source=int(roads.source[at]), target=int(roads.target[at]), geom=line)
    network.finalize()
    matcher = fastmm.FastMapMatch(
        network, fastmm.TransitionMode.SHORTEST, max_distance_between_candidates=PEER_REACH_M, cache_dir=scratch
    )

    def match(points: pl.DataFrame, _: object = network) -> Found:  # the matcher does not keep its network alive
        x, y = plane.metres(points["lon"].to_numpy(), points["lat"].to_numpy())
        found: Found = {}
        for track, xs, ys in points.with_columns(x=x, y=y).group_by("track_id").agg("x", "y").rows():
            trajectory = fastmm.Trajectory.from_xy_tuples(list(zip(xs, ys, strict=True)))
            result = matcher.match(trajectory, max_candidates=8, candidate_search_radius=100, gps_error=20)
            edges = [edge.edge_id for part in result.subtrajectories for step in part.segments for edge in step.edges]
            found[track] = [edge for edge, before in zip(edges, [None, *edges], strict=False) if edge != before]
        return found

    return match


def _roads(folder: Path) -> Roads:
    return read_roads(next(folder.glob("roads.*")))


def _measure(
    set_up: Callable[[Path, Path], Match], folder: Path, thinned: list[pl.DataFrame]
) -> tuple[float, float, list[tuple[Found, float]]]:
    """Set-up is from the files to the first answer: imports, the map, the library or the peer's table."""
    with new_home() as scratch:
        began = time.process_time()
        match = set_up(folder, scratch)
        match(thinned[0])
        seconds, results = time.process_time() - began, []
        for points in thinned:
            copies = range(-(-TIMED_POINTS // points.height))
            many = pl.concat(points.with_columns(pl.col("track_id") + f"/{copy}") for copy in copies)
            began = time.process_time()
            match(many)
            rate = many.height / (time.process_time() - began)
            results.append((match(points), rate))
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return seconds, int(kilobytes) / 1024, results
