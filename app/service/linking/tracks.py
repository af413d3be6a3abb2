"""Links tracks with each other."""

from collections.abc import Callable, Iterator
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from app.feed.mapping import Mapping
from app.ragged import Array
from app.service.linking.candidates import links_of
from app.service.linking.views import Links, Score
from app.tracks.coverage import off_map
from app.tracks.linking.assignment import assign
from app.tracks.linking.bundle import Bundle, bundle_of, joined
from app.tracks.linking.index import Index
from app.tracks.linking.model import Model, Scorer
from app.tracks.linking.pair_files import read_pairs

SHORTLIST = 10  # of each track's neighbours are scored, or `top` if that is more
MARGIN_M = 50_000


def score_pairs(model: Model, points: pl.DataFrame, path: Path, mapping: Mapping, scorer: Scorer) -> Iterator[Score]:
    """In the order of the file."""
    ids, tracks = bundle_of(points)
    a, b = read_pairs(path, mapping, ids)
    scores = model.score(tracks, a, b, scorer)
    columns = a, b, scores.probability.round(6), scores.offset_s.round(1) + 0.0
    for first, second, probability, offset in zip(*(column.tolist() for column in columns), strict=True):
        yield {
            "a": ids[first],
            "b": ids[second],
            "probability": probability,
            "offset_s": None if np.isnan(offset) else offset,
        }


def search_tracks(
    model: Model,
    points: pl.DataFrame,
    among: pl.DataFrame | None,
    top: int,
    zone: ZoneInfo,
    scorer: Scorer = "best",
    progress: Callable[[float], None] = lambda _: None,
) -> list[Links]:
    """With no `among`, the tracks are searched among themselves."""
    ids, queries = bundle_of(points)
    if among is not None:
        low, high = among.select("lon", "lat").min().row(0), among.select("lon", "lat").max().row(0)
        off_map(points, (*low, *high), "those to search among", MARGIN_M)
    names, others = (ids, queries) if among is None else bundle_of(among)
    a, b = _neighbours(queries, others, model.about.clock_s, max(top, SHORTLIST) + (among is None), progress)
    if among is None:
        tracks, (a, b) = queries, np.unique(np.sort([a[a != b], b[a != b]], axis=0), axis=1)
    else:
        tracks, b = joined(queries, others), b + len(queries)
    found = pl.DataFrame({"query": a, "other": b, **model.score(tracks, a, b, scorer)._asdict()}).drop_nans("offset_s")
    found = found.with_columns(end=pl.max_horizontal("begin", "end"))
    found = found.with_columns(assigned=assign(*(column.to_numpy() for column in found.drop("offset_s"))))
    if among is None:
        found = pl.concat([found, found.with_columns(query="other", other="query", offset_s=-pl.col("offset_s"))])
    label = pl.col("vehicle_id", "vehicle_class").drop_nulls().first()
    labels = (points if among is None else among).group_by("track_id").agg(label)
    found = found.with_columns(track_id=pl.Series(names).gather(found["other"] - (len(tracks) - len(others))))
    return links_of(ids, found.join(labels, on="track_id", maintain_order="left"), top, zone)


def _neighbours(
    queries: Bundle, others: Bundle, clock_s: float, most: int, progress: Callable[[float], None]
) -> tuple[Array, Array]:
    index, found = Index(others, clock_s), []
    for query in range(len(queries)):
        found.append(index.near(queries.take(np.array([query])), most))
        progress((query + 1) / len(queries))
    return np.arange(len(queries)).repeat(list(map(len, found))), np.concatenate(found)
