"""Jobs: queued by the API or the schedule, and run one at a time across all workers."""

import logging
from datetime import datetime
from typing import Any, Literal

from typing_extensions import TypedDict

from app.errors import GantrycastError, NotFound, Unavailable
from app.service.runtime import Runtime
from app.service.times import iso
from app.store.database import Lock

log = logging.getLogger(__name__)


class Job(TypedDict):
    """A queued job waits for a `gantrycast nightly` process."""

    id: int
    kind: str
    state: Literal["queued", "running", "done", "failed"]
    created: str | None
    started: str | None
    finished: str | None
    result: dict[str, Any] | None
    error: str | None


def queue_rebuild(runtime: Runtime, days: int | None = None, scheduled: datetime | None = None) -> Job:
    """Each scheduled time has one job, however many workers ask for it."""
    return _view(runtime, runtime.jobs.add("rebuild", {"days": days}, scheduled))


def get_job(runtime: Runtime, job: int) -> Job:
    if row := runtime.jobs.get(job):
        return _view(runtime, row)
    raise NotFound(f"there is no job {job}")


def run_next_job(runtime: Runtime) -> bool:
    """Say whether there was one. A job that loses a server stays open, and is run again."""
    from app.service.rebuild import build

    if not runtime.jobs.any_open():
        return False
    with runtime.database.holding(Lock.JOB):
        if not (job := runtime.jobs.take()):
            return False
        try:
            result = build(runtime, job["arguments"]["days"])
        except Unavailable:
            raise
        except Exception as error:
            known = isinstance(error, GantrycastError)
            log.error("job %d failed: %s", job["id"], error if known else type(error), exc_info=not known)
            runtime.jobs.finish(job["id"], error=str(error) if known else repr(error))
        else:
            outcome = f"held back, since {result['held_back']}" if result["held_back"] else "published"
            log.info("job %d built model %d: %s", job["id"], result["version"], outcome)
            runtime.jobs.finish(job["id"], dict(result))
    return True


def _view(runtime: Runtime, row: dict[str, Any]) -> Job:
    zone = runtime.settings.timezone
    return {
        "id": row["id"],
        "kind": row["kind"],
        "state": row["state"],
        "created": iso(row["created"], zone),
        "started": iso(row["started"], zone),
        "finished": iso(row["finished"], zone),
        "result": row["result"],
        "error": row["error"],
    }
