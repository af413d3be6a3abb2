"""The Kafka consumer. Polling, parsing, Postgres and Redis each have a thread, so that their waits overlap."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from datetime import datetime
from functools import partial
from typing import TypeVar

from app.errors import Unavailable
from app.feed.mapping import Mapping
from app.feed.parser import Parser
from app.feed.read import Batch
from app.service.ingest import Counts, Ingest, Receipt
from app.settings import Settings
from app.store.kafka import GroupMember, Messages, WentBack
from app.store.places import Offsets

log = logging.getLogger(__name__)
T = TypeVar("T")

BATCH_RECORDS = 20_000
BATCH_BYTES = 32 * 2**20
POLL_RECORDS = 5000
BATCH_GAP_SECONDS = 0.08  # each batch has a fixed cost, so a light feed is gathered for this long
COMMIT_GAP_SECONDS = 0.25
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 0.1, 5.0


def consume(
    settings: Settings,
    ingest: Ingest,
    topics: Sequence[str],
    stop: threading.Event,
    start: datetime | None = None,
    beside: AbstractContextManager[None] | None = None,
) -> None:
    """Store the topics' records until `stop` is set. `start` overrides each feed's own starting time.

    `beside` is entered once Kafka has answered.
    """
    parsers = {topic: Parser(settings.feeds.get(topic, Mapping()), settings.timezone) for topic in topics}
    counts = Counts()
    with closing(GroupMember(settings, ingest.places, topics, stop, start)) as member, beside or nullcontext():
        while not stop.is_set():
            with suppress(WentBack), closing(Pipeline(ingest, parsers, counts)) as pipeline:
                _pump(member, pipeline, stop)
    log.info("Stopped: %d stored, %d duplicates, %d rejected", counts.stored, counts.duplicates, counts.rejected)


def _pump(member: GroupMember, pipeline: "Pipeline", stop: threading.Event) -> None:
    commit_due = 0.0
    while not stop.is_set():
        pipeline.inbox.put(member.poll(min(POLL_RECORDS, pipeline.inbox.wait_for_room())))
        if time.monotonic() >= commit_due:
            member.commit(pipeline.finished())
            commit_due = time.monotonic() + COMMIT_GAP_SECONDS
    member.commit(pipeline.drain())


class Inbox:
    """What has been polled since the last batch was taken, so that batches grow with the backlog."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._by_topic: dict[str, Messages] = {}
        self._records = self._bytes = 0
        self._closed = False

    def wait_for_room(self) -> int:
        """How many more records fit: 0 if it is still full after a moment."""
        with self._changed:
            return self._changed.wait_for(self._room, timeout=0.25)

    def put(self, polled: list[Messages]) -> None:
        with self._changed:
            for messages in polled:
                self._by_topic.setdefault(messages.topic, Messages(messages.topic)).extend(messages)
                self._records += len(messages)
                self._bytes += sum(map(len, messages.values))
            self._changed.notify_all()

    def take(self) -> list[Messages]:
        """Wait for messages and take them all. Empty only once closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._by_topic or self._closed)
            taken = list(self._by_topic.values())
            self._by_topic, self._records, self._bytes = {}, 0, 0
            self._changed.notify_all()
            return taken

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _room(self) -> int:
        return max(0, BATCH_RECORDS - self._records) if self._bytes < BATCH_BYTES else 0


class Pipeline:
    """Takes batches from the inbox through the parser, Postgres and Redis, in order, with one in each at a time."""

    def __init__(self, ingest: Ingest, parsers: dict[str, Parser], counts: Counts) -> None:
        self.inbox = Inbox()
        self._counts = counts
        self._ingest = ingest
        self._parsers = parsers
        self._finished: deque[Offsets] = deque()
        self._closing = threading.Event()
        self._threads = ThreadPoolExecutor(3, thread_name_prefix="ingest")
        self._publishing: Future[None] | None = None
        self._storing: Future[None] | None = None
        self._parsing = self._threads.submit(self._parse_batches)

    def finished(self) -> Offsets:
        """Offsets that became safe to commit since the last call. Raises whatever a stage has died of."""
        for stage in (self._parsing, self._storing, self._publishing):
            if stage is not None and stage.done():
                stage.result()
        return self._take_finished()

    def drain(self) -> Offsets:
        """Finish what was polled, unless a server is down."""
        self.close()
        try:
            return self.finished()
        except Unavailable as error:
            log.warning("Leaving unfinished records to the next consumer: %s", error)
            return self._take_finished()

    def close(self) -> None:
        self._closing.set()
        self.inbox.close()
        wait([self._parsing])
        wait([self._storing] if self._storing else [])
        self._threads.shutdown()

    def _take_finished(self) -> Offsets:
        offsets: Offsets = {}
        while self._finished:
            offsets |= self._finished.popleft()
        return offsets

    def _parse_batches(self) -> None:
        while taken := self.inbox.take():
            next_due = time.monotonic() + BATCH_GAP_SECONDS
            for messages in taken:
                topic = messages.topic
                batch = self._parsers[topic].messages(messages.values, topic, messages.partitions, messages.offsets)
                if self._storing is not None:
                    self._storing.result()
                self._storing = self._threads.submit(self._store, batch, messages)
            self._closing.wait(next_due - time.monotonic())

    def _store(self, batch: Batch, messages: Messages) -> None:
        receipt = self._persist(partial(self._ingest.store, batch, messages.topic, behind=messages.behind))
        if self._publishing is not None:
            self._publishing.result()
        self._publishing = self._threads.submit(self._publish, receipt, messages)

    def _publish(self, receipt: Receipt, messages: Messages) -> None:
        # The commit order: Postgres (the receipt), then Redis, and only then may the offsets move. A crash at
        # any point before the commit means redelivery, and both writes are idempotent.
        self._persist(partial(self._ingest.publish, receipt))
        last = dict(zip(messages.partitions, messages.offsets, strict=True))
        self._finished.append({(messages.topic, partition): offset + 1 for partition, offset in last.items()})
        self._counts.add(receipt)

    def _persist(self, step: Callable[[], T]) -> T:
        """Repeat a step for as long as its server is down, or until we are closing."""
        pause = FIRST_RETRY_SECONDS
        while True:
            try:
                result = step()
            except Unavailable as error:
                if self._closing.is_set():
                    raise
                log.warning("Trying again in %.1f s: %s", pause, error)
                self._closing.wait(pause)
                pause = min(2 * pause, LONGEST_RETRY_SECONDS)
            else:
                if pause > FIRST_RETRY_SECONDS:
                    log.info("The server is back")
                return result
