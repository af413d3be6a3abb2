"""Limits what one compressed batch may unpack to. kafka-python has no option for it, so its parts are replaced."""

import gzip
import io
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import lz4.frame
import zstandard
from kafka.record import default_records, legacy_records, memory_records

MAX_UNPACKED_BYTES = 64 * 2**20  # twice what a producer buffers in all, by default

# Snappy packs at 22 to 1 at most.
_OPENERS: dict[str, Callable[[io.BytesIO], Any]] = {
    "gzip_decode": gzip.open,
    "lz4_decode": lz4.frame.open,
    "zstd_decode": lambda packed: zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True),
}


class _Oversized(Exception):
    """Holds the packed bytes."""


def _unpack(opener: Callable[[io.BytesIO], Any], packed: bytes) -> bytes:
    unpacked = io.BytesIO()
    with opener(io.BytesIO(packed)) as stream:
        while part := stream.read(2**18):
            unpacked.write(part)
            if unpacked.tell() > MAX_UNPACKED_BYTES:
                raise _Oversized(bytes(packed))
    return unpacked.getvalue()


class _Batch(default_records.DefaultRecordBatch):  # type: ignore[misc]
    def __iter__(self) -> Iterator[Any]:
        try:
            records: Iterator[Any] = super().__iter__()
        except _Oversized as packed:
            at = self.next_offset - 1, self.max_timestamp, self.timestamp_type
            return iter([default_records.DefaultRecord(0, *at, None, packed.args[0], [])])
        return records


class _LegacyBatch(legacy_records.LegacyRecordBatch):  # type: ignore[misc]
    def __iter__(self) -> Iterator[Any]:
        try:
            yield from super().__iter__()
        except _Oversized as packed:
            at = self._offset, self._timestamp, self.timestamp_type
            yield legacy_records.LegacyRecord(self.magic, *at, None, packed.args[0], 0, b"")  # the CRC of nothing


def limit_unpacking() -> None:
    """A batch over the limit then comes as one message, still packed, which the parser keeps as a reject."""
    memory_records.DefaultRecordBatch, memory_records.LegacyRecordBatch = _Batch, _LegacyBatch
    for module in (default_records, legacy_records):
        for name, opener in _OPENERS.items():
            if hasattr(module, name):
                setattr(module, name, partial(_unpack, opener))
