"""Each job has a process of its own, which can be ended at any moment and gives all its memory back."""

import gc
import logging
import multiprocessing
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from app.errors import Unavailable
from app.service.jobs import count_jobs, run_next_job
from app.service.runtime import Runtime, open_runtime
from app.service.tracks.queue import run_next_track_job
from app.settings import Settings
from app.store.jobs import Lane
from workers.cli.common import COLLECT_AFTER, start_logging
from workers.logs import logging_a_crash

POLL_SECONDS, RETRY_SECONDS = 0.5, 5.0
log = logging.getLogger(__name__)


@contextmanager
def taking_track_jobs(runtime: Runtime, stop: threading.Event) -> Iterator[None]:
    """Beside the rebuilds. The block's end sets `stop`."""

    def take() -> None:
        while not stop.wait(POLL_SECONDS):
            try:
                jobs = count_jobs(runtime, "tracks")
                if "queued" in jobs and "running" not in jobs and not run_job_aside(runtime.settings, stop, "tracks"):
                    stop.wait(RETRY_SECONDS)
            except (Unavailable, OSError) as error:
                log.warning("%s; trying again", error)
                stop.wait(RETRY_SECONDS)

    (thread := threading.Thread(target=take, daemon=True)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join(RETRY_SECONDS)


def run_job_aside(settings: Settings, stop: threading.Event, lane: Lane = "rebuilds") -> bool:
    """Run the next job, or end it as soon as `stop` is set. False if its process failed."""
    with tempfile.TemporaryDirectory(prefix="gantrycast-job-") as scratch:  # so that an ended process leaves no upload
        process = multiprocessing.get_context("spawn").Process(target=_run, args=(settings, lane, scratch), daemon=True)
        process.start()
        try:
            while process.is_alive() and not stop.is_set():
                process.join(0.1)
        finally:
            process.kill()
            process.join()
    if process.exitcode and not stop.is_set():
        log.error("The process that runs a job ended with status %s", process.exitcode)
    return not process.exitcode


def _run(settings: Settings, lane: Lane, scratch: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C stops the worker, and does not cancel the job
    threading.Thread(target=_end_with_worker, args=(scratch,), daemon=True).start()
    os.nice(10)  # reads and answers come first
    gc.set_threshold(*COLLECT_AFTER)
    start_logging()
    with logging_a_crash(), open_runtime(settings) as runtime:
        tempfile.tempdir = scratch
        (run_next_job if lane == "rebuilds" else run_next_track_job)(runtime, _end_cancelled)


def _end_cancelled() -> None:
    log.info("The job was cancelled")
    os._exit(0)


def _end_with_worker(scratch: str) -> None:
    if worker := multiprocessing.parent_process():
        worker.join()
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(1)
