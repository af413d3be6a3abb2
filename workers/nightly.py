"""The worker that rebuilds on schedule, runs queued jobs, forecasts travel times, and enforces retention."""

import logging
import threading
import time
from collections.abc import Callable
from datetime import datetime

from app.errors import Unavailable
from app.service.background import repeating
from app.service.jobs import count_jobs
from app.service.processes import present
from app.service.retention import enforce_retention
from app.service.runtime import Runtime
from app.service.schedule import Schedule
from workers.builder import POLL_SECONDS, RETRY_SECONDS, run_job_aside, taking_track_jobs
from workers.forecaster import forecasting

RETENTION_SECONDS, RETENTION_RETRY_SECONDS = 3600, 60.0
log = logging.getLogger(__name__)


def run_nightly(runtime: Runtime, stop: threading.Event) -> None:
    """Any number of workers may run. A job that is in hand when one stops goes back to the queue."""
    schedule, zone = Schedule(runtime.settings), runtime.settings.timezone
    log.info("Taking jobs; the next scheduled rebuild is at %s", schedule.after(datetime.now(zone)))
    with (
        present(runtime, "nightly"),
        repeating(_hourly_retention(runtime), RETENTION_RETRY_SECONDS, patience=5),
        forecasting(runtime, unasked=True),
        taking_track_jobs(runtime, stop),
    ):
        while not stop.is_set():
            pause = POLL_SECONDS
            try:
                schedule.queue_due(runtime, datetime.now(zone))
                jobs = count_jobs(runtime)
                if "queued" in jobs and "running" not in jobs and not run_job_aside(runtime.settings, stop):
                    pause = RETRY_SECONDS
            except Unavailable as error:
                log.warning("%s; trying again", error)
                pause = RETRY_SECONDS
            stop.wait(pause)


def _hourly_retention(runtime: Runtime) -> Callable[[], None]:
    due = 0.0

    def retention() -> None:
        nonlocal due
        if time.monotonic() >= due:
            enforce_retention(runtime)
            due = time.monotonic() + RETENTION_SECONDS

    return retention
