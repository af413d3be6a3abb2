"""One member of the consumer group. It rides out rebalances and outages, and commits only what it is told to."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from datetime import datetime

from kafka import ConsumerRebalanceListener, KafkaConsumer, OffsetAndMetadata, TopicPartition, errors
from kafka.consumer.fetcher import ConsumerRecord

from app.errors import BadInput, Unavailable
from app.settings import Settings
from app.store.kafka.clients import CLOSE_TIMEOUT_MS, REFUSALS, explain, list_topics, open_consumer
from app.store.kafka.messages import Messages
from app.store.kafka.start import starting_offsets, starting_time
from app.store.places import Offsets, Places

log = logging.getLogger(__name__)

Polled = dict[TopicPartition, list[ConsumerRecord]]

POLL_MS = 100
REBALANCE_POLL_MS = 1000
REBALANCE_LIMIT_SECONDS = 60
COMMIT_TIMEOUT_MS = 3000
RETRY_SECONDS = 1
CAUGHT_UP = 2000  # records that the brokers have and we have not


class WentBack(Exception):
    """The member reads again from the database's places. No offset of what it gave before may be committed."""


class _Rebalance(ConsumerRebalanceListener):  # type: ignore[misc]
    """Called on the client's network thread, which must not be kept waiting."""

    def __init__(self) -> None:
        self.began: float | None = time.monotonic()
        self.gained: deque[TopicPartition] = deque()

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        self.began = time.monotonic()

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self.gained.extend(assigned)
        self.began = None
        log.info("Reading %s", _names(assigned) or "no partition for now")


class GroupMember:
    """For use from one thread."""

    def __init__(
        self,
        settings: Settings,
        places: Places,
        topics: Sequence[str],
        stop: threading.Event,
        start: datetime | None = None,
    ) -> None:
        self._settings, self._places = settings, places
        self._topics = list(topics)
        self._stop = stop
        self._start = start
        self._uncommitted: Offsets = {}
        self._unchecked: set[TopicPartition] = set()
        self._doubted: set[TopicPartition] = set()  # what was stored of them may be gone
        self._server = places.server()
        self._next: dict[TopicPartition, int] = {}
        self._consumer, self._rebalance = self._subscribe()

    def close(self) -> None:
        """Leave the group, so that the partitions move on at once."""
        self._consumer.close(autocommit=False, timeout_ms=CLOSE_TIMEOUT_MS)

    def poll(self, limit: int) -> list[Messages]:
        """Wait briefly for up to `limit` messages. With a limit of 0, only keep our place in the group."""
        try:
            polled = self._checked(self._poll(limit))
        except REFUSALS as error:
            raise explain(error) from error
        except (errors.KafkaError, Unavailable) as error:
            log.warning("Cannot take records now, and will try again: %s", error)
            self._stop.wait(RETRY_SECONDS)
            return []
        by_topic = {partition.topic: Messages(partition.topic) for partition in polled}
        for partition, records in polled.items():
            by_topic[partition.topic].add(records)
            self._next[partition] = records[-1].offset + 1
        for messages in by_topic.values():
            messages.behind = sum(map(len, polled.values())) >= limit or self._lag() > CAUGHT_UP
        return list(by_topic.values())

    def commit(self, offsets: Offsets) -> None:
        """Offsets that cannot be committed now go with the next call, unless their partition has moved on."""
        self._uncommitted |= offsets
        owned = self._consumer.assignment()
        self._uncommitted = {key: offset for key, offset in self._uncommitted.items() if key in owned}
        if not self._uncommitted:
            return
        positions = {TopicPartition(*key): OffsetAndMetadata(at, "", -1) for key, at in self._uncommitted.items()}
        try:
            if not self._places.note(self._uncommitted, self._server):
                self._go_back()
            self._consumer.commit(positions, COMMIT_TIMEOUT_MS)
        except REFUSALS as error:
            raise explain(error) from error
        except (errors.KafkaError, Unavailable) as error:
            log.warning("Offsets were not committed, so some stored records may come again: %s", error)
        else:
            self._uncommitted = {}

    def _go_back(self) -> None:
        self._server, self._uncommitted = self._places.server(), {}
        self._doubted = set(self._consumer.assignment())
        self._unchecked |= self._doubted
        log.warning("Postgres was restarted or replaced; reading again from the places that it has")
        raise WentBack

    def _lag(self) -> int:
        with suppress(errors.IllegalStateError):  # a rebalance may take a partition at any moment
            owned = self._consumer.assignment() & self._next.keys()
            return sum((self._consumer.highwater(partition) or 0) - self._next[partition] for partition in owned)
        return 0

    def _subscribe(self) -> tuple[KafkaConsumer, _Rebalance]:
        consumer, rebalance = open_consumer(self._settings, self._settings.kafka_group), _Rebalance()
        try:
            consumer.subscribe(self._topics, listener=rebalance)
            missing = set(self._topics) - list_topics(consumer)
        except (ValueError, errors.KafkaError) as error:
            consumer.close(timeout_ms=0)
            raise (explain(error) if isinstance(error, errors.KafkaError) else BadInput(str(error))) from error
        for topic in sorted(missing):
            log.warning("Kafka has no topic %s that we may read; waiting for it", topic)
        return consumer, rebalance

    def _poll(self, limit: int) -> Polled:
        for partition in self._consumer.paused() if limit else self._consumer.assignment():
            _if_ours(self._consumer.resume if limit else self._consumer.pause, partition)
        try:
            polled = self._consumer.poll(POLL_MS if limit else 0, max_records=limit or 1)
            # The client throws away a join that completes between two polls, so stay until it is done.
            while not polled and (began := self._rebalance.began) is not None and not self._stop.is_set():
                if time.monotonic() - began > REBALANCE_LIMIT_SECONDS:
                    self._reconnect()
                polled = self._consumer.poll(REBALANCE_POLL_MS, max_records=limit or 1)
            return dict(polled)
        except errors.NoOffsetForPartitionError as error:
            self._seek_start(error.args[0])
        except errors.OffsetOutOfRangeError as error:
            log.error("Kafka no longer has our place in %s; going on from its oldest record", _names(error.args[0]))
            for partition in error.args[0]:
                _if_ours(self._consumer.seek_to_beginning, partition)
        except errors.LogTruncationError as error:
            log.error("Kafka lost the end of %s; going on from where it was cut", _names(error.divergent_offsets))
            for partition, cut in error.divergent_offsets.items():
                _if_ours(self._consumer.seek, partition, cut.offset if cut else 0)
        return {}

    def _checked(self, polled: Polled) -> Polled:
        """A new partition goes back to the database's place, if that is behind the group's: as after a restore."""
        while self._rebalance.gained:
            self._unchecked.add(self._rebalance.gained.popleft())
        if not self._unchecked:
            return polled
        try:
            noted = self._places.noted()
            for partition in self._unchecked & self._consumer.assignment():
                committed, place = (
                    self._consumer.committed(partition, timeout_ms=COMMIT_TIMEOUT_MS),
                    noted.get(partition),
                )
                if lacks := committed and (place is None or place < committed):
                    log.warning(
                        "The database lacks records that the group has read of %s; going back", _names([partition])
                    )
                if lacks or partition in self._doubted:
                    polled.pop(partition, None)
                    if place is None:
                        self._seek_start([partition])
                    else:
                        _if_ours(self._consumer.seek, partition, place)
                self._unchecked.remove(partition)
        except (errors.KafkaError, Unavailable):
            for partition, records in polled.items():  # so that they come again
                _if_ours(self._consumer.seek, partition, records[0].offset)
            raise
        self._unchecked.clear()
        self._doubted.clear()
        return polled

    def _seek_start(self, partitions: Collection[TopicPartition]) -> None:
        for topic in {partition.topic for partition in partitions}:
            start = starting_time(self._settings, topic, self._start)
            own = [partition for partition in partitions if partition.topic == topic]
            for partition, offset in starting_offsets(self._consumer, own, start).items():
                _if_ours(self._consumer.seek, partition, offset)
                if start is not None:  # so that a restart without it does not go back, even on an idle partition
                    self._uncommitted[topic, partition.partition] = offset

    def _reconnect(self) -> None:
        """A new client also finds brokers that came back at other addresses."""
        log.warning("The group has not settled in %d s; connecting again", REBALANCE_LIMIT_SECONDS)
        fresh = self._subscribe()
        self.close()
        self._consumer, self._rebalance = fresh


def _if_ours(call: Callable[..., None], partition: TopicPartition, *arguments: int) -> None:
    """The client's own thread may give a partition up at any moment, and its calls then raise one of these."""
    with suppress(KeyError, ValueError):
        call(partition, *arguments)


def _names(partitions: Collection[TopicPartition]) -> str:
    return ", ".join(f"{topic}[{number}]" for topic, number in sorted(partitions))
