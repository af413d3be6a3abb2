"""Listing rejects, and trying them again after the mapping was put right."""

from collections.abc import Callable, Iterator
from itertools import groupby

import polars as pl
from typing_extensions import TypedDict

from app.feed.mapping import Mapping
from app.feed.parser import Parser
from app.feed.read import Batch
from app.service.ingest import Counts, Ingest
from app.service.runtime import Runtime
from app.service.times import iso
from app.store.rejects import StoredReject

PAGE = 500


class RejectView(TypedDict):
    """`raw` is the record; bytes that are not UTF-8 are written as \\xNN."""

    id: int
    received: str | None
    feed: str | None
    origin: str
    reason: str
    raw: str


def list_rejects(runtime: Runtime, after: int, limit: int) -> list[RejectView]:
    return [
        {
            "id": stored.id,
            "received": iso(stored.received, runtime.settings.timezone),
            "feed": stored.feed,
            "origin": stored.reject.origin,
            "reason": stored.reject.reason,
            "raw": stored.reject.raw.decode(errors="backslashreplace"),
        }
        for stored in runtime.rejects.page(after, limit)
    ]


def retry_rejects(
    runtime: Runtime, ids: list[int] | None, adjust: Callable[[Mapping], Mapping] = lambda same: same
) -> Counts:
    """Read the rejects again (all, if no ids are given), each under the present mapping of the feed that it came by."""
    counts, ingest, settings = Counts(), Ingest(runtime, "history"), runtime.settings
    for page in _pages(runtime, ids):
        for feed, group in groupby(page, lambda stored: stored.feed):
            stored = list(group)
            parser = Parser(adjust(settings.feeds.get(feed or "", Mapping())), settings.timezone)
            reasons, mended = {}, {}
            for old, batch in zip(stored, parser.retry([one.reject for one in stored]), strict=True):
                if batch.reads.is_empty():
                    reasons[old.id] = batch.rejects[0].reason if batch.rejects else old.reject.reason
                else:
                    mended[old.id] = batch
            runtime.rejects.restate(reasons)
            counts.rejected += len(reasons)
            if mended:
                reads = pl.concat(batch.reads for batch in mended.values())
                rejects = [reject for batch in mended.values() for reject in batch.rejects]
                counts.add(ingest.take(Batch(reads, rejects), feed, replaces=list(mended)))
    return counts


def _pages(runtime: Runtime, ids: list[int] | None) -> Iterator[list[StoredReject]]:
    """Rejects that arrive meanwhile are left for next time."""
    after, newest = 0, runtime.rejects.newest()
    while page := [stored for stored in runtime.rejects.page(after, PAGE, ids) if stored.id <= newest]:
        yield page
        after = page[-1].id
