"""The consumer's second process, which settles trips and raises alerts."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from app.service.background import repeating
from app.service.runtime import Runtime
from workers.aside import aside


@contextmanager
def watched_aside(runtime: Runtime) -> Iterator[None]:
    def stir() -> None:
        if runtime.stirred.wait(0.1):
            runtime.stirred.clear()
            nudge()

    with aside(runtime.settings, _watch, "raises alerts") as nudge, repeating(stir, 0):
        yield


def _watch(runtime: Runtime, nudges: Iterator[bytes]) -> None:
    from app.service.alerts.watch import watching

    sys.setswitchinterval(0.001)
    with watching(runtime) as watch:
        watch.prepare()
        gc.freeze()
        for _ in nudges:
            runtime.stirred.set()
