"""Adds runs to a set of families, by either method."""

from collections.abc import Callable

import numpy as np
import polars as pl
import xxhash
from msgspec.structs import replace

from app.ragged import Array
from app.tracks.corridors.art1 import NONE, art1
from app.tracks.corridors.families import Evidence, learn
from app.tracks.corridors.saved import Family, FamilySet, Route, family_of

RUN_SCHEMA = pl.Schema({"key": pl.Int64, "corridor": pl.Int64, "vehicle_class": pl.String, "seconds": pl.Int64})
_CANDIDATES = 500  # for a family's typical run


def code_of(text: str) -> int:
    return xxhash.xxh3_64_intdigest(text.encode()) >> 1


def add_runs(
    saved: FamilySet,
    runs: pl.DataFrame,
    evidence: Evidence,
    route_of: Callable[[int], Route],
    progress: Callable[[float], None] = lambda _: None,
) -> tuple[Array, FamilySet]:
    """Each run's corridor (0 for none) and the larger set. `runs` has `key`, `vehicle_class` and `seconds`.

    Families keep their numbers, and a run that the set holds already keeps its corridor and is counted once.
    """
    before, old = pl.DataFrame(saved.runs, RUN_SCHEMA, orient="row").unique("key", maintain_order=True), saved.families
    corridors = runs.join(before, on="key", how="left", maintain_order="left")["corridor"].fill_null(-1)
    labels = corridors.to_numpy(writable=True) - 1
    new = np.flatnonzero(corridors < 0)
    if not len(new):
        return labels + 1, saved
    if saved.method == "paper":
        labels[new], templates = art1(evidence.lines(new), saved.vigilance, saved.templates())
        routes = [family.route for family in old]
        routes += [route_of(_typical(evidence, labels == at)) for at in range(len(old), len(templates))]
        cells = np.split(templates.codes, templates.starts[1:-1])
        families = [Family(route, its.tolist()) for route, its in zip(routes, cells, strict=True)]
    else:
        sizes = np.bincount(before["corridor"], minlength=len(old) + 1)[1:]
        found, profiles = learn(evidence, new, saved.vigilance, saved.profiles(), sizes, progress)
        counts = np.bincount(found[found != NONE], minlength=len(profiles))
        added = [at for at in np.argsort(-counts, kind="stable") if at >= len(old) and counts[at]]
        numbers = np.append(np.arange(len(profiles)), NONE)
        numbers[added] = len(old) + np.arange(len(added))
        labels[new] = numbers[found]
        families = old + [family_of(profiles, at, route_of(_typical(evidence, labels == numbers[at]))) for at in added]
    rows = runs.with_columns(corridor=labels + 1)[new].select(*RUN_SCHEMA).rows()
    return labels + 1, replace(saved, families=families, runs=saved.runs + rows)


def _typical(evidence: Evidence, members: Array) -> int:
    """Of the quarter of the members that keep best to where the others went, the one that was seen most often."""
    rows = np.flatnonzero(members)
    if len(rows) <= 2:
        return int(rows[evidence.sightings.sizes[rows].argmax()])
    rows = rows[:: 1 + len(rows) // _CANDIDATES]
    lines = evidence.lines(rows)
    _, cells, counts = np.unique(lines.codes, return_inverse=True, return_counts=True)
    usual = np.add.reduceat(counts[cells], lines.starts[:-1]) / lines.sizes
    rows = rows[usual >= np.quantile(usual, 0.75)]
    return int(rows[evidence.sightings.sizes[rows].argmax()])
