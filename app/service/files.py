"""Files into the database: as history, or as if they were a live feed."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from app.feed.files import expand
from app.feed.mapping import Mapping
from app.feed.parser import Parser
from app.feed.read import READ_SCHEMA, Batch, Reject
from app.feed.registry import read_registry
from app.service import live
from app.service.alerts.operations import check_feed
from app.service.alerts.watch import watching
from app.service.background import repeating
from app.service.ingest import Counts, Ingest
from app.service.pacing import Pace
from app.service.runtime import Runtime

WRITERS = 2
IMPORT_BATCH = 50_000
REPLAY_BATCH = 10_000


@dataclass
class Progress(Counts):
    first_reject: Reject | None = None
    any_read: bool = False


Report = Callable[[Progress], None]


def import_files(
    runtime: Runtime, paths: Sequence[Path], mapping: Mapping, feed: str | None, report: Report
) -> Progress:
    return import_batches(runtime, _batches(runtime, paths, mapping, IMPORT_BATCH), feed, report)


def import_batches(
    runtime: Runtime, batches: Iterable[Batch], feed: str | None, report: Report = lambda _: None
) -> Progress:
    """Store history. Redis only forgets what it knew of these trips, and loads them again when they are asked for."""
    ingest = Ingest(runtime, "history")

    def store(batch: Batch) -> Counts:
        receipt = ingest.store(batch, feed)
        live.forget(runtime, receipt.reads)
        return receipt

    return _run(runtime, batches, store, report)


def replay_files(
    runtime: Runtime, paths: Sequence[Path], mapping: Mapping, feed: str | None, speed: float | None, report: Report
) -> Progress:
    """Feed files through the live path in their own order, at full speed or `speed` times as fast as it happened."""
    ingest, pace = Ingest(runtime, "replay"), Pace(speed)
    batches = (
        Batch(reads, [] if part else batch.rejects)
        for batch in _batches(runtime, paths, mapping, REPLAY_BATCH)
        for part, reads in enumerate(pace.release(batch.reads, "time"))
    )
    with watching(runtime) as watch:
        progress = _run(runtime, batches, lambda batch: ingest.take(batch, feed, behind=speed is None), report)
        watch.catch_up(regardless=True)
    check_feed(runtime)
    return progress


def read_files(runtime: Runtime, paths: Sequence[Path], mapping: Mapping) -> Batch:
    """All the files' records at once."""
    batches = [Batch(READ_SCHEMA.to_frame()), *_batches(runtime, paths, mapping, 4 * IMPORT_BATCH)]
    return Batch(pl.concat(batch.reads for batch in batches), [one for batch in batches for one in batch.rejects])


def import_network(runtime: Runtime, paths: Sequence[Path], mapping: Mapping) -> dict[str, int]:
    registries = [read_registry(path, mapping) for path in expand(paths)]
    runtime.registry.add(registries)
    kinds = pl.concat(registry.points for registry in registries)["kind"]
    return {
        "gantries": int((kinds == "gantry").sum()),
        "stations": int((kinds == "station").sum()),
        "segments": sum(len(registry.segments) for registry in registries),
    }


def _batches(runtime: Runtime, paths: Sequence[Path], mapping: Mapping, size: int) -> Iterator[Batch]:
    parser = Parser(mapping, runtime.settings.timezone)
    for path in expand(paths):
        yield from parser.file(path, size)


def _run(runtime: Runtime, batches: Iterable[Batch], store: Callable[[Batch], Counts], report: Report) -> Progress:
    """Parse, store and settle at the same time, with a bounded number of batches in memory."""
    progress = Progress()
    storing: deque[Future[Counts]] = deque()

    def collect(leave: int) -> None:
        while len(storing) > leave or (storing and storing[0].done()):
            progress.add(storing.popleft().result())
            report(progress)

    with repeating(runtime.settler.settle, 0.1), ThreadPoolExecutor(WRITERS) as pool:
        for batch in batches:
            progress.first_reject = progress.first_reject or next(iter(batch.rejects), None)
            progress.any_read |= not batch.reads.is_empty()
            storing.append(pool.submit(store, batch))
            collect(leave=WRITERS)
        collect(leave=0)
    runtime.settler.settle()
    runtime.habits.warm()
    return progress
