"""Where a partition is read from when no offset is committed for it."""

from collections.abc import Collection
from datetime import datetime

from kafka import KafkaConsumer, TopicPartition, errors

from app.errors import BadInput
from app.settings import Settings

LOOKUP_TIMEOUT_MS = 8000


def starting_time(settings: Settings, topic: str, override: datetime | None) -> datetime | None:
    start = override or (settings.feeds[topic].start if topic in settings.feeds else None)
    return start.replace(tzinfo=settings.timezone) if start and start.tzinfo is None else start


def starting_offsets(
    consumer: KafkaConsumer, partitions: Collection[TopicPartition], start: datetime | None
) -> dict[TopicPartition, int]:
    """The first message that Kafka stamped at `start` or later; with no `start`, the oldest that it still has."""
    if start is None:
        return dict(consumer.beginning_offsets(partitions, LOOKUP_TIMEOUT_MS))
    # Ends first: a message that arrives between the two questions is then not skipped.
    ends = consumer.end_offsets(partitions, LOOKUP_TIMEOUT_MS)
    milliseconds = max(0, int(start.timestamp() * 1000))
    try:
        found = consumer.offsets_for_times(dict.fromkeys(partitions, milliseconds), LOOKUP_TIMEOUT_MS)
    except (errors.IncompatibleBrokerVersion, errors.UnsupportedVersionError) as error:
        raise BadInput("this Kafka cannot find messages by time: leave out the starting time") from error
    return {partition: first.offset if first else ends[partition] for partition, first in found.items()}
