"""The consumer's second process, which settles trips and raises alerts. Sharing an interpreter would slow both."""

import gc
import logging
import multiprocessing
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from app.errors import Unavailable
from app.service.background import repeating
from app.service.runtime import Runtime, open_runtime
from app.settings import Settings
from workers.cli.common import COLLECT_AFTER, start_logging

RESTART_SECONDS = 2.0
EXIT_SECONDS = 2.0  # what it has not committed by then waits in Postgres
log = logging.getLogger(__name__)


@contextmanager
def watched_aside(runtime: Runtime) -> Iterator[None]:
    """The process is started again if it dies, and ends when this one does, even by SIGKILL."""
    process, pipe = _start(runtime.settings)

    def stir() -> None:
        if runtime.stirred.wait(0.1):
            runtime.stirred.clear()
            with suppress(OSError):  # it is full, or has lost its reader
                os.write(pipe.fileno(), b"!")

    def restart() -> None:
        nonlocal process, pipe
        if not process.is_alive():
            log.warning("The process that raises alerts ended with status %s; starting it again", process.exitcode)
            process, pipe = _start(runtime.settings)

    try:
        with repeating(stir, 0), repeating(restart, RESTART_SECONDS):
            yield
    finally:
        pipe.close()
        process.join(EXIT_SECONDS)
        process.kill()


def _start(settings: Settings) -> tuple[BaseProcess, Connection]:
    context = multiprocessing.get_context("spawn")
    theirs, ours = context.Pipe(duplex=False)
    process = context.Process(target=_watch, args=(settings, theirs))
    with theirs:
        process.start()
    os.set_blocking(ours.fileno(), False)
    return process, ours


def _watch(settings: Settings, pipe: Connection) -> None:
    from app.service.alerts.watch import watching

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)  # the consumer finishes first
    gc.set_threshold(*COLLECT_AFTER)
    sys.setswitchinterval(0.001)
    start_logging()
    try:
        with open_runtime(settings) as runtime, watching(runtime) as watch:
            watch.prepare()
            gc.freeze()
            while os.read(pipe.fileno(), 65_536):
                runtime.stirred.set()
    except Unavailable as error:
        sys.exit(str(error))
