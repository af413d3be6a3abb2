"""One command's claim on a server: while any lease is held, the server's keeper keeps it running."""

import fcntl
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

from app.errors import Unavailable
from app.store.embedded.locks import GATE, KEEPER, USERS, lock_file, locked, try_lock
from app.store.embedded.server import Server

START_TIMEOUT_SECONDS = 600  # after a crash, Postgres may have gigabytes of log to replay
PLAIN_PATH = re.compile(r"[A-Za-z0-9_./-]{1,80}")
IMPORT_ROOT = Path(__file__).parents[3]


class Lease:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._started_keeper = False

    def __enter__(self) -> Self:
        folder = self._server.folder
        self._server.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        folder.chmod(0o700)
        with ExitStack() as stack:
            self._short_folder = stack.enter_context(_short_path(folder))
            users = stack.enter_context(lock_file(folder / USERS))
            with locked(folder / GATE):
                fcntl.flock(users, fcntl.LOCK_SH)
            stack.callback(self._leave, users)
            self._ensure_keeper()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def wait_for_url(self) -> str:
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while not self._server.is_ready(self._short_folder):
            if time.monotonic() > deadline:
                raise self._failure()
            time.sleep(0.005)
            self._ensure_keeper()
        return self._server.url(self._short_folder)

    def _ensure_keeper(self) -> None:
        server = self._server
        with lock_file(server.folder / KEEPER) as lock:
            if not try_lock(lock):
                return
            if self._started_keeper:
                raise self._failure()
            self._started_keeper = True
            with suppress(FileNotFoundError):
                server.log.replace(server.log.with_suffix(".previous"))
            with server.log.open("ab") as log:
                subprocess.run(
                    [sys.executable, "-m", "app.store.embedded.keeper", server.name, server.home],
                    cwd=IMPORT_ROOT,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[lock],  # held from now on by the keeper
                    start_new_session=True,  # out of reach of this terminal's Ctrl-C
                    check=False,
                )

    def _leave(self, users: int) -> None:
        """Give up the lease and, if it was the last, wait until the server has stopped."""
        folder = self._server.folder
        with suppress(FileNotFoundError), locked(folder / GATE):  # the folder may have been deleted meanwhile
            was_last = try_lock(users)
            if not was_last:
                # Either others remain, or the keeper was quicker and holds this until the server is gone.
                fcntl.flock(users, fcntl.LOCK_SH)
            fcntl.flock(users, fcntl.LOCK_UN)
            if was_last:
                with lock_file(folder / KEEPER) as keeper:
                    fcntl.flock(keeper, fcntl.LOCK_EX)

    def _failure(self) -> Unavailable:
        lines = self._server.log.read_text(errors="replace").strip().splitlines() or ["it gave no reason"]
        cause = next((line for line in lines if re.search("FATAL|PANIC|error:", line)), lines[-1])
        return Unavailable(f"the embedded {self._server.name} did not start: {cause.strip()} (see {self._server.log})")


@contextmanager
def _short_path(folder: Path) -> Iterator[Path]:
    """A path to the folder that fits a socket address (about 100 bytes) and needs no quoting in a URL."""
    if PLAIN_PATH.fullmatch(str(folder)):
        yield folder
    elif sys.platform == "linux":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            yield Path("/proc/self/fd").resolve() / str(descriptor)
        finally:
            os.close(descriptor)
    else:
        with tempfile.TemporaryDirectory(prefix="gantrycast-", dir="/tmp") as private:
            link = Path(private, "server")
            link.symlink_to(folder)
            yield link
