"""The worker that rebuilds on schedule and runs the jobs that the API queues."""

import logging
import threading
from datetime import datetime, timedelta

from apscheduler.triggers.cron import CronTrigger

from app.errors import BadInput, Unavailable
from app.service.jobs import queue_rebuild, run_next_job
from app.service.runtime import Runtime

POLL_SECONDS = 0.5
log = logging.getLogger(__name__)


def run_nightly(runtime: Runtime, stop: threading.Event) -> None:
    """The schedule follows the wall clock. Any number of workers may run."""
    schedule, zone = runtime.settings.rebuild_schedule, runtime.settings.timezone
    try:
        trigger = CronTrigger.from_crontab(schedule, zone)
    except ValueError as error:
        raise BadInput(f"setting rebuild_schedule: {error}; write it like '30 2 * * *'") from None
    due = trigger.get_next_fire_time(None, datetime.now(zone))
    log.info("taking jobs; the next scheduled rebuild is at %s", due)
    while not stop.is_set():
        try:
            if due and due <= datetime.now(zone):
                queue_rebuild(runtime, scheduled=due)
                due = trigger.get_next_fire_time(None, datetime.now(zone) + timedelta(seconds=1))
            if not run_next_job(runtime):
                stop.wait(POLL_SECONDS)
        except Unavailable as error:
            log.warning("%s; trying again", error)
            stop.wait(10 * POLL_SECONDS)
