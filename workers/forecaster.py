"""Keeps the travel forecasts fresh. A fit has a process of its own, which gives all its memory back."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from app.service.background import repeating
from app.service.runtime import Runtime
from app.service.travel.boards import Boards
from app.service.travel.fitting import due_fits, fit_due
from app.service.travel.refreshing import refresh
from workers.aside import aside

POLL_SECONDS, SLOWEST_POLL_SECONDS = 2.0, 20.0
RETRY_SECONDS = 1800.0  # at most, after a fit that failed


@contextmanager
def forecasting(runtime: Runtime, unasked: bool) -> Iterator[None]:
    """Unless it is to work `unasked`, it does nothing until somebody has asked for a travel time."""
    boards, fitter, is_fitting, ending = Boards(runtime), ExitStack(), False, threading.Lock()

    def keep_forecasts() -> None:
        nonlocal is_fitting
        if unasked or runtime.travel_forecasts.describe():
            is_due = bool(due_fits(runtime))
            with ending:
                if is_due and not is_fitting:
                    fitter.enter_context(aside(runtime.settings, _fit, "fits travel times", RETRY_SECONDS))
                elif not is_due:
                    fitter.close()
            is_fitting = is_due
            refresh(boards)

    try:
        with repeating(keep_forecasts, POLL_SECONDS, SLOWEST_POLL_SECONDS, patience=1):
            yield
    finally:
        ending.acquire()  # for good: a run that outlasts our patience must start no process
        fitter.close()


def _fit(runtime: Runtime, nudges: Iterator[bytes]) -> None:
    def fit_travel_times() -> None:
        fit_due(runtime)

    os.nice(10)  # reads and answers come first
    with repeating(fit_travel_times, 0.5, RETRY_SECONDS, patience=0):
        for _ in nudges:
            pass
