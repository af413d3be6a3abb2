"""The stored forecasts, kept in a process for as long as they are the latest."""

import threading
import time
from functools import partial
from typing import NamedTuple

import msgspec

from app.service.runtime import Runtime
from app.service.travel.speeds import load_grid
from app.travel.board import Board
from app.travel.bulletin import Bulletin, Fit
from app.travel.forecast.model import Method

RECENT_SECONDS = 0.25


class _Held(NamedTuple):
    fit_id: str
    bulletin_id: str
    board: Board


class Boards:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self._held: dict[Method, _Held] = {}
        self._asked: dict[Method, float] = {}
        self._loading = threading.Lock()

    def recent(self, method: Method) -> Board | None:
        """For those who ask all the time."""
        if time.monotonic() > self._asked.get(method, 0) + RECENT_SECONDS:
            self.stored(method)
            self._asked[method] = time.monotonic()
        return held.board if (held := self._held.get(method)) else None

    def stored(self, method: Method) -> Board | None:
        with self._loading:
            held = self._held.get(method)
            row = self.runtime.travel_forecasts.newer(method, *(held[:2] if held else (None, None)))
            if row is None:
                self._held.pop(method, None)
                return None
            if held and row["bulletin"] is None:
                return held.board
            try:
                fit = held.board.fit if held and row["fit"] is None else Fit.from_bytes(row["fit"])
                board = board_of(self.runtime, fit, Bulletin.from_bytes(row["bulletin"]))
            except msgspec.ValidationError:  # another version of Gantrycast made it, and this one will fit its own
                self.runtime.travel_forecasts.remove(row["fit_id"])
                return None
            self._held[method] = _Held(row["fit_id"], row["bulletin_id"], board)
            return board


def board_of(runtime: Runtime, fit: Fit, bulletin: Bulletin) -> Board:
    return Board(fit, bulletin, partial(load_grid, runtime, fit.spans))
