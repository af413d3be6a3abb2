"""Work in a second process, where sharing an interpreter would slow both."""

import gc
import logging
import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from app.service.background import repeating
from app.service.runtime import Runtime, open_runtime
from app.settings import Settings
from workers.cli.common import COLLECT_AFTER, start_logging
from workers.logs import logging_a_crash

RESTART_SECONDS = 2.0
EXIT_SECONDS = 2.0  # what it has not committed by then waits in Postgres
log = logging.getLogger(__name__)

Work = Callable[[Runtime, Iterator[bytes]], None]  # is given the nudges, which end when the first process does


@contextmanager
def aside(
    settings: Settings, work: Work, purpose: str, restart_seconds: float = RESTART_SECONDS
) -> Iterator[Callable[[], None]]:
    """Gives a function that nudges it. It is started again if it dies, and ends when this one does, even by SIGKILL."""
    process, pipe = _start(settings, work)

    def nudge() -> None:
        with suppress(OSError):  # it is full, or has lost its reader
            os.write(pipe.fileno(), b"!")

    def restart() -> None:
        nonlocal process, pipe
        if not process.is_alive():
            log.warning("The process that %s ended with status %s; starting it again", purpose, process.exitcode)
            process, pipe = _start(settings, work)

    try:
        with repeating(restart, restart_seconds):
            yield nudge
    finally:
        pipe.close()
        process.join(EXIT_SECONDS)
        process.kill()


def _start(settings: Settings, work: Work) -> tuple[BaseProcess, Connection]:
    context = multiprocessing.get_context("spawn")
    theirs, ours = context.Pipe(duplex=False)
    process = context.Process(target=_run, args=(settings, work, theirs))
    with theirs:
        process.start()
    os.set_blocking(ours.fileno(), False)
    return process, ours


def _run(settings: Settings, work: Work, pipe: Connection) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)  # the first process finishes first
    gc.set_threshold(*COLLECT_AFTER)
    start_logging()
    with logging_a_crash(), open_runtime(settings) as runtime:
        work(runtime, iter(lambda: os.read(pipe.fileno(), 65_536), b""))
