"""Whether two tracks are one vehicle: our scorers and two baselines, on pairs that none was trained on."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from app.tracks.datum import METRES_A_DEGREE
from benchmarks.common import Figures, command, new_home

SWS_METRES = (500, 1000, 1500)


def run(city: Path) -> Figures:
    """The folder has history.parquet, and in `test` and `fit` the tracks.parquet and labels.csv of labelled pairs.

    Only the baselines use `fit`, for their thresholds.
    """
    figures, test = _baselines(city), city / "test"
    same = pl.read_csv(test / "labels.csv")["same"].to_numpy()
    with new_home() as home:

        def train(*options: str) -> float:
            return command(home, "link", "train", city / "history.parquet", "--out", home / "model", *options)[0]

        def score(scorer: str) -> str:
            files = test / "tracks.parquet", test / "labels.csv", "--model", home / "model"
            seconds, rows = command(home, "link", "score", *files, "--scorer", scorer)
            chances = np.array([row["probability"] for row in rows])
            bins = np.minimum(chances * 10 // 1, 9).astype(int)
            off = np.abs(np.bincount(bins, chances - same)).sum() / len(same)
            return f"{np.mean((chances > 0.5) == same):.1%} right, calibration error {off:.1%}, in {seconds:.1f} s"

        figures |= {"pairs": f"{len(same):,}", "training, s": train()}
        figures |= {scorer: score(scorer) for scorer in ("best", "evidence", "paper")}
        train("--no-pretrain")
        return figures | {"paper, without pre-training": score("paper")}


def _baselines(city: Path) -> Figures:
    (fit, fit_same), (test, same) = _distances(city / "fit"), _distances(city / "test")

    def accuracy(similarity: Callable[[np.ndarray, np.ndarray], float]) -> str:
        known, asked = (np.array([similarity(*pair) for pair in pairs]) for pairs in (fit, test))
        cut = max(np.unique(known), key=lambda cut: np.mean((known >= cut) == fit_same))
        return f"{np.mean((asked >= cut) == same):.1%} right"

    figures: Figures = {"median distance at equal times": accuracy(lambda apart, _: -np.median(apart))}
    for metres in SWS_METRES:
        figures[f"SWS within {metres} m"] = accuracy(
            lambda apart, length, metres=metres: np.average(np.maximum(1 - apart / metres, 0), weights=length + 1e-9)
        )
    return figures


def _distances(folder: Path) -> tuple[list[tuple[np.ndarray, np.ndarray]], np.ndarray]:
    """For each point of a pair: the metres to the other track at that time, and the length that it stands for."""
    points = pl.read_parquet(folder / "tracks.parquet")
    points = points.select(
        "track_id",
        pl.col("time").dt.epoch("s"),
        pl.col("lon") * np.cos(np.radians(points["lat"].median())) * METRES_A_DEGREE,
        pl.col("lat") * METRES_A_DEGREE,
    )
    tracks = {name: its.drop("track_id").to_numpy() for (name,), its in points.group_by("track_id")}

    def one_way(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        apart = np.hypot(*(np.interp(a[:, 0], b[:, 0], b[:, axis]) - a[:, axis] for axis in (1, 2)))
        steps = np.hypot(*np.diff(a[:, 1:], axis=0).T)
        return apart, np.minimum(np.append(steps, steps[-1:]), np.append(steps[:1], steps))

    labels = pl.read_csv(folder / "labels.csv")
    pairs = [
        tuple(map(np.concatenate, zip(one_way(tracks[a], tracks[b]), one_way(tracks[b], tracks[a]), strict=True)))
        for a, b in labels.select("a", "b").iter_rows()
    ]
    return pairs, labels["same"].to_numpy()
