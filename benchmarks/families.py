"""Route families on simulated tracks: how well planted ones are recovered, ART1 beside artlib's, and speed."""

import json
import resource
import time
from collections import Counter
from pathlib import Path
from statistics import fmean
from zoneinfo import ZoneInfo

import numpy as np
import shapely
from sklearn.metrics import adjusted_rand_score

from app.service.corridors.options import TrackOptions
from app.service.corridors.tracks import families_of_tracks
from app.simulation.planted_routes import Planted, Scene, plant_routes
from app.tracks.clean import clean_tracks
from app.tracks.corridors.art1 import CHOICE, art1
from app.tracks.corridors.grid import Grid
from app.tracks.corridors.patterns import Patterns, distinct
from app.tracks.corridors.runs import cut_runs
from benchmarks.common import Figures, command, new_home

SEEDS = range(100, 103)  # the defaults were chosen on seeds below 10
SHAPES = ("fan", "forks", "borders")
CONDITIONS = {
    "30 s, 15 m of noise": {},
    "300 m of noise": {"noise_m": 300, "seconds": (60,)},
    "4 min": {"seconds": (240,), "noise_m": 50},
    "8 min": {"seconds": (480,), "noise_m": 50},
    "15 s to 4 min, a tenth with detours": {"seconds": (15, 60, 120, 240), "noise_m": 30, "detours": 0.1},
    "short forks, 2 to 4 km apart": {"seconds": (60,), "fork_share": 0.3, "apart": 0.03},
    "a city: 15 km, 4 families": {"km": 15, "apart": 0.12, "families": 4, "seconds": (15, 30, 60)},
    "30 runs": {"runs": 30, "families": 4, "seconds": (120,)},
    "250 km, 16 families": {"km": 250, "families": 16, "runs": 1200, "seconds": (60, 120)},
}
PAPER_VIGILANCES = (0.5, 0.6, 0.7, 0.8, 0.94)


def planted() -> Figures:
    """Adjusted Rand index with the defaults, rows shuffled; and of plain ART1 at each case's best vigilance."""
    figures: Figures = {}
    with new_home() as home:
        for name, condition in CONDITIONS.items():
            ours, plain, runs = [], [], Counter()
            for case in (plant_routes(Scene(shape, **condition), seed) for shape in SHAPES for seed in SEEDS):
                case.points.sample(fraction=1, shuffle=True, seed=0).write_parquet(path := home / "tracks.parquet")
                ends = map(shapely.geometry.shape, case.regions)
                found = families_of_tracks(path, *ends, ZoneInfo("UTC"), TrackOptions()).runs
                ours.append(adjusted_rand_score(case.families[found["track_id"].cast(int)], found["corridor"]))
                runs.update(found=len(found), planted=len(case.families))
                truth, lines = _lines(case)
                plain.append(max(adjusted_rand_score(truth, art1(lines, level)[0]) for level in PAPER_VIGILANCES))
            figures[name] = (
                f"mean {fmean(ours):.3f}, least {min(ours):.3f} (plain ART1: {fmean(plain):.3f}, {min(plain):.3f}); "
                f"{runs['found'] / runs['planted']:.1%} of runs cut out"
            )
    return figures


def against_artlib() -> Figures:
    """On gridded runs, as they are and complement-coded. artlib's vigilance is a share of all the grid's cells.

    Its Python form breaks exact ties by float32 rounding, and from there on differs from its own C++ form.
    """
    from artlib import ART1
    from artlib.optimized.backends.cpp.ART1 import ART1 as CompiledART1

    _, lines = _lines(plant_routes(Scene("forks", runs=2000, seconds=(30, 120), noise_m=50), SEEDS[0]))
    plain = lines.matrix(distinct(lines.codes)).toarray().astype(np.int16)
    ART1(0.1, CHOICE).fit(plain[:50])  # compiles its kernels
    figures: Figures = {"runs, cells": f"{plain.shape[0]:,}, {plain.shape[1]:,}"}
    for coding, bits, levels in (("plain", plain, (0.6, 0.8)), ("complement", np.hstack([plain, 1 - plain]), (0.94,))):
        patterns, width = Patterns(np.append(0, bits.sum(axis=1).cumsum()), bits.nonzero()[1]), bits.shape[1]
        for level in levels:
            vigilance = level * float(np.median(patterns.sizes)) / width
            began = time.process_time()
            ours = art1(patterns, vigilance, width=width)[0]
            told = [f"{ours.max() + 1} clusters in {time.process_time() - began:.2f} s"]
            for name, peer in (("C++", CompiledART1), ("Python", ART1)):
                began = time.process_time()
                labels = peer(vigilance, CHOICE).fit(bits).labels_
                told.append(
                    f"artlib's {name}: {(labels == ours).mean():.1%} equal, {time.process_time() - began:.2f} s"
                )
            figures[f"{coding}, vigilance {vigilance:.3f}"] = "; ".join(told)
    return figures


def at_scale() -> Figures:
    """The whole command on 100,000 runs of 100 km, from Parquet to JSON."""
    case = plant_routes(Scene("forks", families=16, runs=100_000, seconds=(30, 60, 120), detours=0.05), SEEDS[0])
    figures: Figures = {"points": len(case.points)}
    clean_tracks(case.points.head(100))  # compiles
    began = time.process_time()
    clean_tracks(case.points)
    figures["points cleaned a CPU second"] = len(case.points) / (time.process_time() - began)
    with new_home() as home:
        arguments = _write(case, home)
        for method in ("best", "paper"):
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            seconds, runs = command(home, "corridors", *arguments, "--method", method)
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            corridors = [run["corridor"] for run in runs]
            score = adjusted_rand_score(case.families[[int(run["track_id"]) for run in runs]], corridors)
            figures[method] = (
                f"{seconds:.1f} s, {sum(after[:2]) - sum(before[:2]):.1f} CPU s, {len(runs):,} runs, "
                f"{max(corridors):,} families, adjusted Rand index {score:.3f}"
            )
    return figures


def _lines(case: Planted) -> tuple[np.ndarray, Patterns]:
    runs = cut_runs(clean_tracks(case.points).points, *map(shapely.geometry.shape, case.regions))
    return case.families[runs.table["track_id"].cast(int)], Grid(runs, 0.01).lines(np.arange(len(runs.table)))


def _write(case: Planted, folder: Path) -> list[object]:
    case.points.write_parquet(folder / "tracks.parquet")
    for name, region in zip("ab", case.regions, strict=True):
        (folder / f"{name}.geojson").write_text(json.dumps(region))
    return ["--tracks", folder / "tracks.parquet", "--from", folder / "a.geojson", "--to", folder / "b.geojson"]
