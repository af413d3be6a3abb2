"""The queue of jobs, and their history. A job runs only while its process holds the lock of its lane."""

import json
from datetime import datetime
from typing import Any, Literal

from app.store.database import Database, Lock, is_held

MAX_ATTEMPTS = 3  # a job that keeps killing its worker is given up
LAST_STEP = "publishing"  # once it has begun, the job cannot be cancelled
REBUILD = "rebuild"
KEPT_HOURS = 24  # a job on tracks, from its end or while it waits

Row = dict[str, Any]
Lane = Literal["rebuilds", "tracks"]
LOCKS: dict[Lane, Lock] = {"rebuilds": Lock.JOB, "tracks": Lock.TRACK_JOB}

OPEN = "state IN ('queued', 'running')"
SWEEP = f"""
    DELETE FROM job_files WHERE job IN (SELECT id FROM jobs WHERE state IN ('failed', 'cancelled'));
    DELETE FROM jobs WHERE kind <> '{REBUILD}' AND state <> 'running'
        AND coalesce(finished, created) < now() - interval '{KEPT_HOURS} hours'"""
_LANE = f"CASE kind WHEN '{REBUILD}' THEN 'rebuilds' ELSE 'tracks' END"
OURS = "id = :job AND attempts = :attempt AND state = 'running'"  # neither cancelled nor given to another worker
_FREE = f"""
    UPDATE jobs SET state = CASE WHEN error_now IS NULL THEN 'queued' ELSE 'failed' END, error = error_now,
        finished = CASE WHEN error_now IS NOT NULL THEN now() END, started = CASE WHEN error_now IS NOT NULL
        THEN started END, step = NULL, progress = 0
    FROM (
        SELECT id, attempts, CASE WHEN origin = 'command' THEN 'its command was killed, or lost Postgres'
            WHEN attempts >= {MAX_ATTEMPTS} THEN 'its worker died each time it ran; it may lack memory' END AS error_now
        FROM jobs WHERE state = 'running' AND ({_LANE} = :holding
            OR NOT CASE kind WHEN '{REBUILD}' THEN {is_held(Lock.JOB)} ELSE {is_held(Lock.TRACK_JOB)} END)
    ) lost
    WHERE (jobs.id, jobs.attempts, jobs.state) = (lost.id, lost.attempts, 'running') RETURNING jobs.*"""


class Jobs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, kind: str, arguments: dict[str, Any], scheduled: datetime | None) -> Row:
        """The new job, or the one that another worker has queued for that scheduled time."""
        return self._database.rows(
            """INSERT INTO jobs (kind, arguments, scheduled, origin) VALUES (:kind, :arguments, :scheduled, :origin)
               ON CONFLICT (scheduled) DO UPDATE SET scheduled = excluded.scheduled RETURNING *""",
            kind=kind,
            arguments=json.dumps(arguments),
            scheduled=scheduled,
            origin="schedule" if scheduled else "request",
        )[0]

    def begin(self, kind: str, arguments: dict[str, Any]) -> Row:
        """A job that a command runs itself. The caller holds the job lock."""
        sql = """INSERT INTO jobs (kind, arguments, origin, state, started, attempts)
                 VALUES (:kind, :arguments, 'command', 'running', now(), 1) RETURNING *"""
        return self._database.rows(sql, kind=kind, arguments=json.dumps(arguments))[0]

    def take(self, lane: Lane = "rebuilds") -> Row | None:
        """Start the oldest queued job. The caller holds the lane's lock."""
        return self._one(
            f"""UPDATE jobs SET state = 'running', started = now(), attempts = attempts + 1
               WHERE id = (SELECT min(id) FROM jobs WHERE state = 'queued' AND {_LANE} = :lane) AND state = 'queued'
               RETURNING *""",
            lane=lane,
        )

    def advance(self, job: Row, step: str, progress: float) -> bool:
        """False if the job is no longer this run's."""
        sql = f"UPDATE jobs SET step = :step, progress = greatest(progress, :progress) WHERE {OURS} RETURNING id"
        return bool(self._one(sql, job=job["id"], attempt=job["attempts"], step=step, progress=progress))

    def finish(self, job: Row, result: dict[str, Any] | None = None, error: str | None = None) -> bool:
        outcome = "state = 'failed'" if error else "state = 'done', step = NULL, progress = 1"
        sql = f"""UPDATE jobs SET {outcome}, finished = now(), result = :result, error = :error
                  WHERE {OURS} RETURNING id"""
        return bool(self._one(sql, job=job["id"], attempt=job["attempts"], result=json.dumps(result), error=error))

    def cancel(self, job: int) -> None:
        self._database.rows(
            f"""UPDATE jobs SET state = 'cancelled', finished = now()
               WHERE id = :job AND {OPEN} AND step IS DISTINCT FROM :last""",
            job=job,
            last=LAST_STEP,
        )

    def free_lost(self, holding: Lane | None) -> list[Row]:
        """Queue again, or give up, what runs without its lock: anything in a lane that the caller is `holding`."""
        return self._database.rows(_FREE, holding=holding)

    def sweep(self) -> None:
        """Remove the inputs of jobs that came to nothing, and jobs on tracks that have expired."""
        self._database.rows(SWEEP)

    def get(self, job: int) -> Row | None:
        return self._one("SELECT * FROM jobs WHERE id = :job", job=job)

    def latest(self, limit: int, before: int | None, kinds: list[str] | None, key_id: int | None) -> list[Row]:
        sql = """SELECT * FROM jobs WHERE coalesce(id < :before, true) AND coalesce(kind = ANY(:kinds), true)
                     AND (:key IS NULL OR key_id = :key) ORDER BY id DESC LIMIT :limit"""
        return self._database.rows(sql, limit=limit, before=before, kinds=kinds, key=key_id)

    def by_state(self, lane: Lane) -> dict[str, Row]:
        """For each state, its `count` and its `first_created`, in seconds since 1970."""
        rows = self._database.rows(
            f"""SELECT state, count(*), date_part('epoch', min(created)) AS first_created FROM jobs
                WHERE {_LANE} = :lane GROUP BY state""",
            lane=lane,
        )
        return {row["state"]: row for row in rows}

    def usual_seconds(self) -> float | None:
        """How long the last rebuild that was done took."""
        sql = f"""SELECT date_part('epoch', finished - started) FROM jobs WHERE state = 'done' AND kind = '{REBUILD}'
                  ORDER BY id DESC LIMIT 1"""
        seconds: float | None = self._database.value(sql)
        return seconds

    def schedule_reached(self) -> datetime | None:
        reached: datetime | None = self._database.value("SELECT reached FROM schedule")
        return reached

    def reach_schedule(self, time: datetime) -> None:
        self._database.rows("UPDATE schedule SET reached = greatest(reached, :time)", time=time)

    def _one(self, sql: str, **parameters: object) -> Row | None:
        return next(iter(self._database.rows(sql, **parameters)), None)
