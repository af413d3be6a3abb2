"""A simulated stand-in for the corridor's files."""

from datetime import date, timedelta
from pathlib import Path

import polars as pl

from app.feed.read import GANTRY
from app.simulation.files import write_reads
from app.simulation.province import build_province
from app.simulation.simulator import Simulator


def write_sample(folder: Path, seed: int = 11) -> None:
    """`history` and `next_day`, and that day's trips cut at a random read as `queries` and `answers`."""
    simulator = Simulator(build_province(seed, 30), seed, 45_000)
    *history, last = (simulator.day(date(2024, 5, 13) + timedelta(number), False) for number in range(5))
    write_reads(folder / "history.parquet", pl.concat(day.reads for day in history))
    write_reads(folder / "next_day.parquet", last.reads)
    reads = last.reads.filter(pl.col("kind") <= GANTRY).join(last.trips, on="trip_id", how="semi")
    cut = pl.col("time").shuffle(seed).first().over("trip_id")
    write_reads(folder / "queries.parquet", reads.filter(pl.col("time") <= cut))
    answers = reads.group_by("trip_id").len("weight").join(last.trips.select("trip_id", "last_gantry"), on="trip_id")
    answers.write_parquet(folder / "answers.parquet")
