"""The queue of jobs. A job is queued, running, done or failed."""

import json
from datetime import datetime
from typing import Any

from app.store.database import Database

MAX_ATTEMPTS = 3  # a job that keeps killing its worker is given up


class Jobs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, kind: str, arguments: dict[str, Any], scheduled: datetime | None) -> dict[str, Any]:
        """The new job, or the one that another worker has queued for that scheduled time."""
        return self._database.rows(
            """INSERT INTO jobs (kind, arguments, scheduled) VALUES (:kind, :arguments, :scheduled)
               ON CONFLICT (scheduled) DO UPDATE SET scheduled = excluded.scheduled RETURNING *""",
            kind=kind,
            arguments=json.dumps(arguments),
            scheduled=scheduled,
        )[0]

    def get(self, job: int) -> dict[str, Any] | None:
        return next(iter(self._database.rows("SELECT * FROM jobs WHERE id = :job", job=job)), None)

    def any_open(self) -> bool:
        return bool(self._database.value("SELECT EXISTS (SELECT FROM jobs WHERE state IN ('queued', 'running'))"))

    def take(self) -> dict[str, Any] | None:
        """Start the oldest open job. The caller holds the job lock, so one that is running has lost its worker."""
        self._database.rows(
            """UPDATE jobs SET state = 'failed', finished = now(), error = 'its worker died each time it ran'
               WHERE state = 'running' AND attempts >= :most""",
            most=MAX_ATTEMPTS,
        )
        rows = self._database.rows(
            """UPDATE jobs SET state = 'running', started = now(), attempts = attempts + 1
               WHERE id = (SELECT min(id) FROM jobs WHERE state IN ('queued', 'running')) RETURNING *"""
        )
        return rows[0] if rows else None

    def finish(self, job: int, result: dict[str, Any] | None = None, error: str | None = None) -> None:
        self._database.rows(
            "UPDATE jobs SET state = :state, finished = now(), result = :result, error = :error WHERE id = :job",
            job=job,
            state="failed" if error else "done",
            result=json.dumps(result),
            error=error,
        )
