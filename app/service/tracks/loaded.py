"""What a process has made of the maps that it last used."""

import io
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np

from app.service.runtime import Runtime
from app.service.tracks.catalog import find_map, the_map
from app.store.road_maps import RoadMaps

T = TypeVar("T")
KEPT = 3


class Loaded(Generic[T]):
    """`make` takes the arrays of the roads, the library's file if there is one, and any options."""

    def __init__(self, make: Callable[..., T]) -> None:
        self._make, self._lock = make, threading.Lock()
        self._kept: dict[tuple[Any, ...], T] = {}

    def get(self, runtime: Runtime, name: str, *options: object) -> T:
        key = (find_map(runtime, name)["version"], *options)
        with self._lock:
            if (made := self._kept.pop(key, None)) is None:
                row = the_map(RoadMaps(runtime.database).load(name), name)
                made = self._make(np.load(io.BytesIO(row["roads"])), row["library"], *options)
            self._kept = dict([*self._kept.items(), (key, made)][-KEPT:])
        return made
