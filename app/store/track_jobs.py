"""What jobs on tracks have besides their row: files, which come and go in one transaction with a change of state."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from math import ceil

from sqlalchemy import Connection

from app.errors import NotFound
from app.store.database import Database, Lock, run
from app.store.jobs import OPEN, OURS, REBUILD, Row

PART_BYTES = 1 << 20  # so that neither Postgres nor the API handles much at once
_LOAD = f"""SELECT count(*) AS open, count(*) FILTER (WHERE key_id = :key) AS own,
                (SELECT coalesce(sum(octet_length(data)), 0) FROM job_files) AS bytes
            FROM jobs WHERE kind <> '{REBUILD}' AND {OPEN}"""


class TrackJobs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, kind: str, key_id: int, files: Mapping[str, bytes], admit: Callable[[int, int, int], None]) -> Row:
        """`admit` is told the open jobs, the key's among them and the bytes of all files, and raises to refuse."""
        with self._database.transaction(Lock.TRACK_QUEUE) as connection:
            load = run(connection, _LOAD, key=key_id).one()
            admit(load.open, load.own, load.bytes)
            sql = "INSERT INTO jobs (kind, arguments, key_id) VALUES (:kind, '{}', :key) RETURNING *"
            job = dict(run(connection, sql, kind=kind, key=key_id).mappings().one())
            _write(connection, job["id"], files)
        return job

    def finish(self, job: Row, summary: Mapping[str, int], files: Mapping[str, bytes], mentions: Iterable[str]) -> bool:
        """Put the result in the place of the input. False, with nothing stored, if the job is no longer this run's."""
        sql = f"""UPDATE jobs SET state = 'done', step = NULL, progress = 1, finished = now(), result = :result
                  WHERE {OURS}"""
        with self._database.transaction() as connection:
            if not run(connection, sql, job=job["id"], attempt=job["attempts"], result=json.dumps(summary)).rowcount:
                return False
            sql = "DELETE FROM job_files WHERE job = :job; INSERT INTO job_mentions VALUES (:job, :lines)"
            run(connection, sql, job=job["id"], lines="\n".join(mentions))
            _write(connection, job["id"], files)
        return True

    def size(self, job: int, name: str) -> int | None:
        sql = "SELECT sum(octet_length(data)) FROM job_files WHERE (job, name) = (:job, :name)"
        size: int | None = self._database.value(sql, job=job, name=name)
        return size

    def parts(self, job: int, name: str) -> Iterator[bytes]:
        """No connection is held between them."""
        sql = "SELECT data FROM job_files WHERE (job, name, part) = (:job, :name, :part)"
        for part in range(ceil((self.size(job, name) or 1) / PART_BYTES)):
            if (data := self._database.value(sql, job=job, name=name, part=part)) is None:
                raise NotFound(f"job {job} was removed meanwhile")
            yield bytes(data)

    def remove(self, job: int) -> None:
        self._database.rows("DELETE FROM jobs WHERE id = :job", job=job)


def _write(connection: Connection, job: int, files: Mapping[str, bytes]) -> None:
    for name, data in files.items():
        for part, start in enumerate(range(0, len(data) or 1, PART_BYTES)):
            sql = "INSERT INTO job_files VALUES (:job, :name, :part, :data)"
            run(connection, sql, job=job, name=name, part=part, data=data[start : start + PART_BYTES])
