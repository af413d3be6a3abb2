"""A running job's progress, and how it learns that it was cancelled."""

import _thread
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, Protocol

from app.errors import GantrycastError
from app.service.background import repeating
from app.store.jobs import Jobs, Row

Step = Literal["loading", "learning", "checking", "publishing"]
TrackStep = Literal["reading", "cleaning", "cutting", "clustering", "matching", "learning", "publishing"]
Tell = Callable[[TrackStep, float], None]  # the step, and the share of all the work that is done
SPANS: dict[Step, tuple[float, float]] = {
    "loading": (0, 0.15),
    "learning": (0.15, 0.8),
    "checking": (0.8, 0.95),
    "publishing": (0.95, 1),
}
TICK_SECONDS = 0.25
FIRST_GUESS_SECONDS = 30


class Cancelled(GantrycastError):
    code = "cancelled"

    def __init__(self, message: str = "the rebuild was cancelled, and nothing was published") -> None:
        super().__init__(message)


class Begin(Protocol):
    def __call__(self, step: Step | TrackStep, share: float | None = None, /) -> None:
        """Without the `share` of the work that is done, it is estimated."""


def progress_in(step: Step, elapsed: float, usual_seconds: float) -> float:
    """A step gives no count of its own, so it goes by the last job's time, and slows down when that has passed.

    >>> [progress_in("learning", seconds, 100) for seconds in (0, 65, 650)]
    [0.15, 0.67, 0.787]
    """
    first, last = SPANS[step]
    share = elapsed / ((last - first) * usual_seconds)
    return round(first + (last - first) * (0.8 * share if share < 1 else 1 - 0.2 / share), 4)


@contextmanager
def tracking(jobs: Jobs, job: Row, interrupt: Callable[[], None]) -> Iterator[Begin]:
    """Gives the function that begins a step. For a cancelled job it raises; within a step, `interrupt` is called."""
    usual, writing = jobs.usual_seconds() or FIRST_GUESS_SECONDS, threading.Lock()
    current: tuple[Step | TrackStep, float, float | None] | None = None

    def advance(step: Any, began: float, share: float | None) -> bool:
        nonlocal current
        done = progress_in(step, time.monotonic() - began, usual) if share is None else round(share, 4)
        is_ours = jobs.advance(job, step, done)
        current = (step, began, share) if is_ours else None
        return is_ours

    def begin(step: Step | TrackStep, share: float | None = None) -> None:
        with writing:
            if not advance(step, time.monotonic(), share):
                raise Cancelled

    def note_progress() -> None:
        with writing:
            if current and not advance(*current):
                interrupt()

    with repeating(note_progress, TICK_SECONDS):
        yield begin


@contextmanager
def interruptible() -> Iterator[Callable[[], None]]:
    """Gives a function that raises Cancelled in the block, as Ctrl-C would. Only the main thread can be reached so."""
    if threading.current_thread() is not threading.main_thread():
        yield lambda: None
        return

    def handle(*_: object) -> None:
        raise Cancelled

    before = signal.signal(signal.SIGUSR1, handle)
    try:
        yield lambda: _thread.interrupt_main(signal.SIGUSR1)
    finally:
        signal.signal(signal.SIGUSR1, before)
