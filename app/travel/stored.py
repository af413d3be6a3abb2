"""Structures with arrays, as bytes. Never a pickle."""

import io
from typing import Self

import msgspec
import numpy as np


class Stored(msgspec.Struct, frozen=True):
    def to_bytes(self) -> bytes:
        def saved(array: np.ndarray) -> bytes:
            np.save(stream := io.BytesIO(), array)
            return stream.getvalue()

        return msgspec.msgpack.encode(self, enc_hook=saved)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return msgspec.msgpack.decode(data, type=cls, dec_hook=lambda _, saved: np.load(io.BytesIO(saved)))
