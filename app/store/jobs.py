"""The queue of jobs, and their history. A job runs only while its process holds the job lock."""

import json
from datetime import datetime
from typing import Any

from app.store.database import Database, Lock, is_held

MAX_ATTEMPTS = 3  # a job that keeps killing its worker is given up
LAST_STEP = "publishing"  # once it has begun, the job cannot be cancelled

Row = dict[str, Any]

_OURS = "id = :job AND attempts = :attempt AND state = 'running'"  # neither cancelled nor given to another worker
_FREE = f"""
    UPDATE jobs SET state = CASE WHEN error_now IS NULL THEN 'queued' ELSE 'failed' END, error = error_now,
        finished = CASE WHEN error_now IS NOT NULL THEN now() END, started = CASE WHEN error_now IS NOT NULL
        THEN started END, step = NULL, progress = 0
    FROM (
        SELECT id, attempts, CASE WHEN origin = 'command' THEN 'its command was killed, or lost Postgres'
            WHEN attempts >= {MAX_ATTEMPTS} THEN 'its worker died each time it ran; it may lack memory' END AS error_now
        FROM jobs WHERE state = 'running' AND (:holding OR NOT {is_held(Lock.JOB)})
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

    def take(self) -> Row | None:
        """Start the oldest queued job. The caller holds the job lock."""
        return self._one(
            """UPDATE jobs SET state = 'running', started = now(), attempts = attempts + 1
               WHERE id = (SELECT min(id) FROM jobs WHERE state = 'queued') AND state = 'queued' RETURNING *"""
        )

    def advance(self, job: Row, step: str, progress: float) -> bool:
        """False if the job is no longer this run's."""
        sql = f"UPDATE jobs SET step = :step, progress = greatest(progress, :progress) WHERE {_OURS} RETURNING id"
        return bool(self._one(sql, job=job["id"], attempt=job["attempts"], step=step, progress=progress))

    def finish(self, job: Row, result: dict[str, Any] | None = None, error: str | None = None) -> bool:
        outcome = "state = 'failed'" if error else "state = 'done', step = NULL, progress = 1"
        sql = f"""UPDATE jobs SET {outcome}, finished = now(), result = :result, error = :error
                  WHERE {_OURS} RETURNING id"""
        return bool(self._one(sql, job=job["id"], attempt=job["attempts"], result=json.dumps(result), error=error))

    def cancel(self, job: int) -> None:
        self._database.rows(
            """UPDATE jobs SET state = 'cancelled', finished = now()
               WHERE id = :job AND state IN ('queued', 'running') AND step IS DISTINCT FROM :last""",
            job=job,
            last=LAST_STEP,
        )

    def free_lost(self, holding: bool) -> list[Row]:
        """Queue again, or give up, what runs without the job lock: anything, if the caller is `holding` it."""
        return self._database.rows(_FREE, holding=holding)

    def get(self, job: int) -> Row | None:
        return self._one("SELECT * FROM jobs WHERE id = :job", job=job)

    def latest(self, limit: int, before: int | None) -> list[Row]:
        sql = "SELECT * FROM jobs WHERE coalesce(id < :before, true) ORDER BY id DESC LIMIT :limit"
        return self._database.rows(sql, limit=limit, before=before)

    def by_state(self) -> dict[str, Row]:
        """For each state, its `count` and its `first_created`, in seconds since 1970."""
        rows = self._database.rows(
            "SELECT state, count(*), date_part('epoch', min(created)) AS first_created FROM jobs GROUP BY state"
        )
        return {row["state"]: row for row in rows}

    def usual_seconds(self) -> float | None:
        """How long the last job that was done took."""
        sql = "SELECT date_part('epoch', finished - started) FROM jobs WHERE state = 'done' ORDER BY id DESC LIMIT 1"
        seconds: float | None = self._database.value(sql)
        return seconds

    def schedule_reached(self) -> datetime | None:
        reached: datetime | None = self._database.value("SELECT reached FROM schedule")
        return reached

    def reach_schedule(self, time: datetime) -> None:
        self._database.rows("UPDATE schedule SET reached = greatest(reached, :time)", time=time)

    def _one(self, sql: str, **parameters: object) -> Row | None:
        return next(iter(self._database.rows(sql, **parameters)), None)
