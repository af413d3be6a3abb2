"""The API's second process, which keeps the outlook and the travel forecasts fresh, and samples live accuracy."""

import gc
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager

from app.service.background import repeating
from app.service.runtime import Runtime
from workers.aside import aside

POLL_SECONDS, SAMPLE_SECONDS = 0.2, 5.0


def outlook_aside(runtime: Runtime) -> AbstractContextManager[object]:
    return aside(runtime.settings, _keep, "makes the outlook")


def _keep(runtime: Runtime, nudges: Iterator[bytes]) -> None:
    from threadpoolctl import threadpool_limits

    from app.service.alerts.watch import HABIT_SECONDS
    from app.service.outlook.keeper import Keeper
    from app.service.sampling import Sampler
    from workers.forecaster import forecasting

    os.nice(10)  # answers come first
    keeper = Keeper(runtime)
    gc.freeze()
    with (
        threadpool_limits(1),
        repeating(keeper.keep_outlook, POLL_SECONDS),
        repeating(Sampler(runtime).sample, SAMPLE_SECONDS),
        repeating(runtime.habits.warm, HABIT_SECONDS),  # of the trips that it happens to settle
        forecasting(runtime, unasked=False),
    ):
        for _ in nudges:
            pass
    keeper.resign()
