"""Work that a long-running process repeats beside its main job."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from app.errors import Unavailable
from app.service.runtime import Runtime

SETTLE_SECONDS = 2.0
log = logging.getLogger(__name__)


@contextmanager
def repeating(work: Callable[[], None], seconds: float) -> Iterator[None]:
    """Run `work` on a thread, with a pause between runs. A failure is logged, and the next run tries again."""
    stop = threading.Event()

    def loop() -> None:
        failing = False
        while not stop.wait(seconds):
            try:
                work()
                failing = False
            except Exception as error:
                if not failing:
                    known = isinstance(error, Unavailable)
                    log.warning(
                        "%s failed, and will be tried again: %s", work.__name__, error if known else type(error)
                    )
                failing = True

    thread = threading.Thread(target=loop, name=work.__name__, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def settling(runtime: Runtime, seconds: float = SETTLE_SECONDS) -> AbstractContextManager[None]:
    """Keep the trips table close behind the reads, so that whoever needs it has little left to settle."""
    return repeating(runtime.settler.settle, seconds)
