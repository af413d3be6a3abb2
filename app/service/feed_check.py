"""Shows how a file or topic would be read. Nothing is stored or committed, and no database is needed."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from app.feed.mapping import Mapping
from app.feed.parser import Parser
from app.feed.read import KINDS, Batch
from app.service.views import ReadView, read_view
from app.settings import Settings

SAMPLES = 5


def check_file(settings: Settings, path: Path, mapping: Mapping, limit: int) -> dict[str, Any]:
    parser = Parser(mapping, settings.timezone)
    return {"source": str(path), **_summary(parser.file(path, limit), limit, settings.timezone)} | {
        "read_as": parser.explain_file(path)
    }


def check_topic(settings: Settings, topic: str, mapping: Mapping, limit: int, start: datetime | None) -> dict[str, Any]:
    from app.store.kafka import peek

    parser, sample = Parser(mapping, settings.timezone), peek(settings, topic, limit, start)
    batch = parser.messages(sample.values, topic, sample.partitions, sample.offsets)
    return {"source": topic, **_summary([batch], limit, settings.timezone)} | {
        "read_as": parser.explain_messages(sample.values)
    }


def _summary(batches: Iterable[Batch], limit: int, zone: ZoneInfo) -> dict[str, Any]:
    kinds: Counter[str] = Counter()
    reads: list[ReadView] = []
    rejects: list[dict[str, str]] = []
    for batch in batches:
        kinds.update(KINDS[kind] for kind in batch.reads["kind"])
        first = batch.reads.head(SAMPLES)
        reads += [
            read_view(row, zone) for row in first.with_columns(first["time"].dt.epoch("us")).iter_rows(named=True)
        ]
        rejects += [{"origin": reject.origin, "reason": reject.reason} for reject in batch.rejects]
        if kinds.total() + len(rejects) >= limit:
            break
    return {
        "reads": kinds.total(),
        "rejected": len(rejects),
        "kinds": dict(kinds),
        "sample": reads[:SAMPLES],
        "rejects": rejects[:SAMPLES],
    }
