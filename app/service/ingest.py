"""The batch path that Kafka, HTTP and files share."""

from dataclasses import dataclass, field

import polars as pl

from app.feed.read import Batch
from app.service import live
from app.service.runtime import Runtime
from app.trips.assemble import distinct
from app.trips.identity import with_owners


@dataclass
class Counts:
    """Every record is in exactly one of these."""

    stored: int = 0
    duplicates: int = 0
    rejected: int = 0

    def add(self, other: "Counts") -> None:
        self.stored += other.stored
        self.duplicates += other.duplicates
        self.rejected += other.rejected


@dataclass
class Receipt(Counts):
    reads: pl.DataFrame = field(default_factory=pl.DataFrame)  # all of them: Redis is written for duplicates too


class Ingest:
    """Both steps may be repeated, and called from several threads. They raise Unavailable when a server is down."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def store(self, batch: Batch, feed: str | None, replaces: list[int] | None = None) -> Receipt:
        """Commit the reads and rejects to Postgres together, in place of the rejects that they were retried from."""
        runtime = self._runtime
        reads = runtime.reads.prepare(distinct(with_owners(batch.reads)))
        records = len(batch.reads) + len(batch.rejects)
        with runtime.database.transaction() as connection:
            if replaces:
                runtime.rejects.remove(connection, replaces)
            rejected = runtime.rejects.insert(connection, batch.rejects, feed)
            changed = runtime.reads.write(connection, reads)
            stored = int(changed["reads"].sum())
            if len(changed):
                runtime.settler.note(connection, reads, all_new=stored == len(reads))
            runtime.reads.count(connection, reads, changed, duplicates=records - stored - rejected)
        return Receipt(stored, records - stored - rejected, rejected, reads)

    def publish(self, receipt: Receipt) -> None:
        live.publish(self._runtime, receipt.reads)

    def take(self, batch: Batch, feed: str | None, replaces: list[int] | None = None) -> Receipt:
        receipt = self.store(batch, feed, replaces)
        self.publish(receipt)
        return receipt
