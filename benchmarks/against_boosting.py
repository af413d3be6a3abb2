"""`best` beside LightGBM, from frames of reads to exit probabilities. Needs the `bench` extra."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from app.feed.mapping import Mapping
from app.feed.parser import Parser
from app.feed.registry import POINT_SCHEMA, SEGMENT_SCHEMA, Registry
from app.prediction.answer import Options
from app.prediction.best.destination import CHUNK
from app.prediction.calendar import Calendar
from app.prediction.history import prepare
from app.prediction.predictor import Predictor
from app.prediction.train import train
from app.service.predict import trips_in
from app.trips.past import past_from_trips
from app.trips.trip import HOUR
from benchmarks.boosting import Boosting
from benchmarks.common import Figures

T = TypeVar("T")


def run(history_file: Path, queries_file: Path, answers_file: Path) -> Figures:
    """Times are CPU seconds, on all threads together. Our fit includes repair, `single`, `paper` and the ETAs."""
    calendar, registry = Calendar("Asia/Shanghai"), Registry(POINT_SCHEMA.to_frame(), SEGMENT_SCHEMA.to_frame())
    parser = Parser(Mapping(), calendar.zone)
    history, asked = (pl.concat(batch.reads for batch in parser.file(file)) for file in (history_file, queries_file))

    def fit() -> tuple[pl.DataFrame, Predictor]:
        stored = trips_in(history, HOUR)
        return stored, Predictor(train(prepare(stored, registry, calendar)).model, 0, calendar.zone)

    def exits() -> tuple[list[str], list[str], np.ndarray]:
        trips = trips_in(asked, HOUR)
        queries, past = predictor.queries_in(trips), past_from_trips(stored, trips)
        parts = [slice(at, at + CHUNK) for at in range(0, len(trips), CHUNK)]
        chances = [predictor.forecaster.believe("best", queries[part], past.of(part)).exits for part in parts]
        codes = [[*predictor.network.codes, ""][node] for node in predictor.roads.exits]
        return trips["trip_id"].to_list(), codes, np.concatenate(chances)

    def whole_answers() -> int:
        trips = trips_in(asked, HOUR)
        past, traffic = past_from_trips(stored, trips), predictor.forecaster.traffic(trips)
        return len(predictor.predict(predictor.queries_in(trips), Options(), past, traffic))

    our_fit, (stored, predictor) = _cpu(fit)
    their_fit, peer = _cpu(lambda: Boosting(history))
    with threadpool_limits(1):
        ours, theirs, whole = (
            min((_cpu(work) for _ in range(3)), key=lambda timed: timed[0])
            for work in (exits, lambda: peer.predict(asked), whole_answers)
        )
    answers, trips = pl.read_parquet(answers_file), whole[1]
    return {
        "exit top-1 and top-3, best": _accuracy(answers, *ours[1]),
        "exit top-1 and top-3, LightGBM": _accuracy(answers, *theirs[1]),
        "fit, CPU s: best, LightGBM": f"{our_fit:.1f}, {their_fit:.1f} ({our_fit / their_fit:.2f})",
        "exits, trips a CPU s: best, LightGBM": f"{trips / ours[0]:,.0f}, {trips / theirs[0]:,.0f}",
        "times as fast": theirs[0] / ours[0],
        "whole answers with routes and ETAs, trips a CPU s": trips / whole[0],
    }


def _cpu(work: Callable[[], T]) -> tuple[float, T]:
    began = time.process_time()
    result = work()
    return time.process_time() - began, result


def _accuracy(answers: pl.DataFrame, trips: list[str], codes: list[str], chances: np.ndarray) -> str:
    truth = pl.DataFrame({"trip_id": trips}).join(answers, on="trip_id", maintain_order="left")
    hits = np.array(codes)[(-chances).argsort(axis=1)[:, :3]] == truth["last_gantry"].to_numpy()[:, None]
    return ", ".join(f"{100 * np.average(hits[:, :top].any(axis=1), weights=truth['weight']):.2f}" for top in (1, 3))
