"""Jobs on tracks. They have their own turn, so none holds back a rebuild."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import msgspec

from app.errors import BadInput, GantrycastError, NotFound, Unavailable
from app.service import jobs
from app.service.audit.subjects import Subject
from app.service.progress import Cancelled, tracking
from app.service.runtime import Runtime
from app.service.tracks.tasks import KINDS, Task, kind_of, names_vehicles
from app.store.jobs import KEPT_HOURS, REBUILD
from app.store.keys import Holder
from app.store.track_jobs import TrackJobs

MOST_OPEN, MOST_OPEN_OF_A_KEY = 20, 5
MOST_STORED_BYTES = 4 * 1024**3


class Busy(GantrycastError):
    code = "too_many_jobs"


class NoResult(GantrycastError):
    code = "no_result"


class Result(NamedTuple):
    size: int
    parts: Iterator[bytes]
    subjects: list[Subject]


def queue_task(runtime: Runtime, task: Task, body: bytes, key_id: int) -> jobs.Job:
    def admit(waiting: int, own: int, stored: int) -> None:
        if own >= MOST_OPEN_OF_A_KEY or waiting >= MOST_OPEN:
            limit = f"{MOST_OPEN_OF_A_KEY} unfinished jobs for a key, or {MOST_OPEN} in all"
            raise Busy(f"the limit of {limit}, is reached: wait or cancel one; `gantrycast nightly` runs them")
        if stored + len(body) > MOST_STORED_BYTES:
            raise Busy(f"jobs hold the limit of {MOST_STORED_BYTES >> 30} GiB: delete some, or wait until they expire")

    jobs.free_lost_jobs(runtime)
    try:
        files = {"task": task.model_dump_json(exclude_unset=True).encode(), "body": body}
    except ValueError:
        raise BadInput("the request holds invalid text, or is nested too deeply") from None
    return jobs.job_view(runtime, TrackJobs(runtime.database).add(kind_of(task), key_id, files, admit))


def own_jobs(runtime: Runtime, held: Holder, limit: int, before: int | None) -> list[jobs.Job]:
    """An operator's are all."""
    return jobs.list_jobs(runtime, limit, before, [*KINDS], None if held.role == "operator" else held.id)


def own_job(runtime: Runtime, held: Holder, job: int) -> jobs.Job:
    jobs.free_lost_jobs(runtime)
    row = runtime.jobs.get(job)
    if not row or row["kind"] == REBUILD or (held.role != "operator" and row["key_id"] != held.id):
        raise NotFound(f"this key has no job {job} on tracks; one is kept for {KEPT_HOURS} hours")
    return jobs.job_view(runtime, row)


def remove_job(runtime: Runtime, job: jobs.Job) -> jobs.Job:
    ended = jobs.cancel_job(runtime, job["id"]) if job["state"] in ("queued", "running") else job
    TrackJobs(runtime.database).remove(job["id"])
    return ended


def result_of(runtime: Runtime, job: jobs.Job, format: str) -> Result:
    store, number = TrackJobs(runtime.database), job["id"]
    if job["state"] != "done":
        raise NoResult(f"job {number} is {job['state']}, and has no result" + f": {job['error']}" * bool(job["error"]))
    if (size := store.size(number, format)) is None:
        raise BadInput(f"the result of a job of the kind {job['kind']} has no format {format}")
    named = b"".join(store.parts(number, "subjects")) if names_vehicles(job["kind"], format) else b"[]"
    return Result(size, store.parts(number, format), msgspec.json.decode(named, type=list[Subject]))


def run_next_track_job(runtime: Runtime, interrupt: Callable[[], None] = lambda: None) -> bool:
    """As `run_next_job`. The text of an error may hold a plate, so it is stored with the job and never logged."""
    from app.service.tracks.work import perform

    store = TrackJobs(runtime.database)
    with jobs.job_turn(runtime, "tracks"):
        if not (job := runtime.jobs.take("tracks")):
            return False
        with jobs.logged(job["id"], tells_cause=False):
            try:
                task, body = (b"".join(store.parts(job["id"], name)) for name in ("task", "body"))
                with tracking(runtime.jobs, job, interrupt) as tell:
                    answer = perform(runtime, KINDS[job["kind"]].model_validate_json(task), body, tell)
                files = answer.files | {"subjects": msgspec.json.encode(answer.subjects)}
                if not store.finish(job, answer.summary, files, answer.mentions):
                    raise Cancelled
            except (Unavailable, Cancelled):
                raise
            except Exception as error:
                runtime.jobs.finish(job, error=jobs.cause_of(error))
                raise
        jobs.free_lost_jobs(runtime)
    return True
