"""Jobs: queued by the API or the schedule, or begun by a command, and run one at a time in each lane."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any, Literal

from typing_extensions import TypedDict

from app.errors import GantrycastError, NotFound, Unavailable
from app.service.alerts.operations import report_rebuild
from app.service.models import ModelView
from app.service.progress import Cancelled, Step, TrackStep, tracking
from app.service.runtime import Runtime
from app.service.times import iso
from app.store.jobs import KEPT_HOURS, LOCKS, REBUILD, Lane, Row

log = logging.getLogger(__name__)

Kind = Literal["rebuild", "match", "track_corridors", "trip_corridors", "roads", "routes", "link"]
State = Literal["queued", "running", "done", "failed", "cancelled"]
Build = Callable[[Callable[[Step], None]], ModelView]


class TooLate(GantrycastError):
    code = "too_late"


class Job(TypedDict):
    """A queued job waits for a `gantrycast nightly` process. `progress`, from 0 to 1, is an estimate.

    A job on tracks has counts as its `result`, and is removed with its whole result when it `expires`.
    """

    id: int
    kind: Kind
    origin: Literal["request", "schedule", "command"]
    state: State
    step: Step | TrackStep | None
    progress: float
    attempts: int
    created: str | None
    started: str | None
    finished: str | None
    expires: str | None
    result: dict[str, Any] | None
    error: str | None


def queue_rebuild(runtime: Runtime, days: int | None = None, scheduled: datetime | None = None) -> Job:
    """Each scheduled time has one job, however many workers ask for it."""
    return job_view(runtime, runtime.jobs.add(REBUILD, {"days": days}, scheduled))


def get_job(runtime: Runtime, job: int) -> Job:
    free_lost_jobs(runtime)
    if row := runtime.jobs.get(job):
        return job_view(runtime, row)
    raise NotFound(f"there is no job {job}")


def list_jobs(
    runtime: Runtime, limit: int, before: int | None = None, kinds: list[str] | None = None, key_id: int | None = None
) -> list[Job]:
    free_lost_jobs(runtime)
    return [job_view(runtime, row) for row in runtime.jobs.latest(limit, before, kinds, key_id)]


def cancel_job(runtime: Runtime, job: int) -> Job:
    """When this returns, the job will publish nothing."""
    free_lost_jobs(runtime)
    runtime.jobs.cancel(job)
    if (found := get_job(runtime, job))["state"] != "cancelled":
        now = "is publishing its result" if found["state"] == "running" else f"has ended as {found['state']}"
        raise TooLate(f"job {job} {now}, so it cannot be cancelled")
    return found


def count_jobs(runtime: Runtime, lane: Lane = "rebuilds") -> dict[str, Row]:
    free_lost_jobs(runtime)
    return runtime.jobs.by_state(lane)


def free_lost_jobs(runtime: Runtime, holding: Lane | None = None) -> None:
    """Whoever looks at the jobs does this first, so that none outlasts its process or its time."""
    for job in runtime.jobs.free_lost(holding):
        log.warning("Job %d lost its process, and is now %s", job["id"], job["state"], extra={"job": job["id"]})
        if job["error"] and job["kind"] == REBUILD:
            report_rebuild(runtime, failed=job["error"])
    runtime.jobs.sweep()


@contextmanager
def job_turn(runtime: Runtime, lane: Lane = "rebuilds") -> Iterator[None]:
    """Wait until no job of the lane runs anywhere, and keep it so."""
    with runtime.database.holding(LOCKS[lane]):
        free_lost_jobs(runtime, holding=lane)
        yield


def run_job(runtime: Runtime, job: Row, build: Build, interrupt: Callable[[], None]) -> ModelView:
    """Run a job in its turn, and record how it ended. One that loses a server is left to `free_lost_jobs`."""
    try:
        with tracking(runtime.jobs, job, interrupt) as begin:
            model = build(begin)
    except (Unavailable, Cancelled):
        raise
    except KeyboardInterrupt:
        runtime.jobs.cancel(job["id"])
        raise
    except Exception as error:
        if not runtime.jobs.finish(job, error=cause_of(error)):
            raise Cancelled from error
        report_rebuild(runtime, failed=cause_of(error))
        raise
    report_rebuild(runtime, held_back=model["held_back"])
    runtime.jobs.finish(job, dict(model))
    return model


def run_next_job(runtime: Runtime, interrupt: Callable[[], None] = lambda: None) -> bool:
    """Say whether there was one. Unless `interrupt` ends it sooner, a cancelled job stops at its next step."""
    from app.service.rebuild import builder

    with job_turn(runtime):
        if not (job := runtime.jobs.take()):
            return False
        with logged(job["id"]):
            model = run_job(runtime, job, builder(runtime, job["arguments"]["days"]), interrupt)
            outcome = f"held back, since {model['held_back']}" if model["held_back"] else "published"
            log.info("Job %d built model %d: %s", job["id"], model["version"], outcome, extra={"job": job["id"]})
    return True


@contextmanager
def logged(job: int, tells_cause: bool = True) -> Iterator[None]:
    log.info("Job %d began", job, extra={"job": job})
    try:
        yield
    except Unavailable:
        raise
    except Cancelled:
        log.info("Job %d was cancelled", job, extra={"job": job})
    except Exception as error:
        cause = cause_of(error) if tells_cause else type(error).__name__
        log.error("Job %d failed: %s", job, cause, exc_info=not isinstance(error, GantrycastError), extra={"job": job})


def cause_of(error: Exception) -> str:
    """The text of an unforeseen error may hold a plate."""
    return str(error) if isinstance(error, GantrycastError) else type(error).__name__


def job_view(runtime: Runtime, row: Row) -> Job:
    expires = row["finished"] + timedelta(hours=KEPT_HOURS) if row["finished"] and row["kind"] != REBUILD else None
    row = row | {"expires": expires}
    times = {name: iso(row[name], runtime.settings.timezone) for name in ("created", "started", "finished", "expires")}
    view: Any = {name: row[name] for name in Job.__annotations__} | times
    return view  # type: ignore[no-any-return]
