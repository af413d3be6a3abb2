"""A simulated stand-in for the corridor's files."""

from datetime import date, timedelta
from pathlib import Path

import polars as pl

from app.feed.read import GANTRY, KINDS
from app.simulation.province import build_province
from app.simulation.simulator import Simulator


def write_sample(folder: Path, seed: int = 11) -> None:
    """`history.parquet`, and the next day's trips cut at a random read as `queries.parquet` and `answers.parquet`."""
    simulator = Simulator(build_province(seed, 30), seed, 45_000)
    *history, last = (simulator.day(date(2024, 5, 13) + timedelta(number), False) for number in range(5))
    kind = pl.col("kind").replace_strict(range(len(KINDS)), KINDS)
    pl.concat(day.reads for day in history).with_columns(kind).drop("arrival", "place").write_parquet(
        folder / "history.parquet"
    )
    reads = last.reads.filter(pl.col("kind") <= GANTRY).join(last.trips, on="trip_id", how="semi")
    cut = pl.col("time").shuffle(seed).first().over("trip_id")
    reads.filter(pl.col("time") <= cut).with_columns(kind).drop("arrival", "place").write_parquet(
        folder / "queries.parquet"
    )
    answers = reads.group_by("trip_id").len("weight").join(last.trips.select("trip_id", "last_gantry"), on="trip_id")
    answers.write_parquet(folder / "answers.parquet")
