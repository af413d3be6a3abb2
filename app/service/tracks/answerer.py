"""Small tasks are answered at once, by a process of their own: here they would keep predictions waiting."""

import asyncio
import multiprocessing
import signal
import tempfile
from contextlib import ExitStack, suppress
from multiprocessing.pool import Pool

from app.extras import require
from app.service.audit.subjects import Subject
from app.service.jobs import Job
from app.service.runtime import Runtime, open_runtime
from app.service.tracks.catalog import find_map
from app.service.tracks.queue import queue_task
from app.service.tracks.tasks import MatchTask, RoutesTask, Task, TripCorridorsTask, kind_of, names_vehicles
from app.settings import Settings

SMALL_BYTES = 1024 * 1024
TURN_SECONDS, PATIENCE_SECONDS = 10.0, 45.0  # together below a proxy's usual minute

Answered = tuple[bytes, list[Subject]]


class Answerer:
    """Its process starts with the first task, and keeps the maps that it has used."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._turn, self._stack = runtime, asyncio.Lock(), ExitStack()
        self._pool: Pool | None = None
        self._scratch = ""

    async def answer(self, task: Task, body: bytes, format: str, key_id: int, as_job: bool) -> Answered | Job:
        """What is large, or turns out to be slow, becomes a job."""
        if not isinstance(task, TripCorridorsTask):
            require("gps")
        if isinstance(task, MatchTask | RoutesTask):
            await asyncio.to_thread(find_map, self._runtime, task.map)
        if not as_job and len(body) <= SMALL_BYTES:
            with suppress(TimeoutError, multiprocessing.TimeoutError):
                await asyncio.wait_for(self._turn.acquire(), TURN_SECONDS)
                try:
                    return await asyncio.to_thread(self._ask, task, body, format)
                finally:
                    self._turn.release()
        return await asyncio.to_thread(queue_task, self._runtime, task, body, key_id)

    def close(self) -> None:
        """Ends the process, whatever it is doing, and removes any upload that it had."""
        self._pool = None
        self._stack.close()

    def _ask(self, task: Task, body: bytes, format: str) -> Answered:
        if not self._pool:
            self._scratch = self._stack.enter_context(tempfile.TemporaryDirectory(prefix="gantrycast-uploads-"))
            self._pool = self._stack.enter_context(multiprocessing.get_context("spawn").Pool(1, _begin))
        try:
            asked = self._pool.apply_async(_answer, [self._runtime.settings, self._scratch, task, body, format])
            return asked.get(PATIENCE_SECONDS)
        except multiprocessing.TimeoutError:
            self.close()
            raise


def _begin() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C stops the API, which ends this process


def _answer(settings: Settings, scratch: str, task: Task, body: bytes, format: str) -> Answered:
    from app.service.tracks.work import perform

    with open_runtime(settings) as runtime:
        tempfile.tempdir = scratch
        answer = perform(runtime, task, body, lambda *_: None)
    return answer.files[format], answer.subjects if names_vehicles(kind_of(task), format) else []
