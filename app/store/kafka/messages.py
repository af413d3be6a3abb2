"""Messages as the parser takes them: parallel lists, one topic at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from kafka.consumer.fetcher import ConsumerRecord


@dataclass(slots=True)
class Messages:
    topic: str
    values: list[bytes] = field(default_factory=list)
    partitions: list[int] = field(default_factory=list)
    offsets: list[int] = field(default_factory=list)
    behind: bool = False  # whether they are part of a backlog

    def __len__(self) -> int:
        return len(self.values)

    def add(self, records: Sequence[ConsumerRecord]) -> None:
        """A message without a value (a tombstone) is kept as an empty one, so that it too is accounted for."""
        self.values += [record.value or b"" for record in records]
        self.partitions += [record.partition for record in records]
        self.offsets += [record.offset for record in records]

    def extend(self, other: "Messages") -> None:
        self.values += other.values
        self.partitions += other.partitions
        self.offsets += other.offsets
        self.behind |= other.behind
