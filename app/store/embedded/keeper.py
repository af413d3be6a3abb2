"""A detached process that starts one server, restarts it after a crash, and stops it when no lease is left."""

import ctypes
import fcntl
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from app.errors import GantrycastError
from app.store.embedded.locks import PROCESSES, USERS, locked
from app.store.embedded.postgres import Postgres
from app.store.embedded.server import Server
from app.store.embedded.valkey import Valkey

POLL_SECONDS = 0.02
RESTART_SECONDS = 0.5
PR_SET_PDEATHSIG = 1


def keep(server: Server) -> None:
    """The keeper's locks are never closed, so that whoever waits for them goes on only once this process is gone."""
    unused = threading.Event()
    users = os.open(server.folder / USERS, os.O_RDWR)

    def watch_leases() -> None:
        fcntl.flock(users, fcntl.LOCK_EX)
        unused.set()

    threading.Thread(target=watch_leases, daemon=True).start()
    has_run = _run(server, unused)
    while has_run and not unused.wait(RESTART_SECONDS):
        _run(server, unused)


def _run(server: Server, unused: threading.Event) -> bool:
    """Run the server until it dies or is no longer used. False if it died without ever answering."""
    with locked(server.folder / PROCESSES) as processes, server.prepared() as command:
        process = subprocess.Popen(
            command.arguments,
            pass_fds=(processes, *command.descriptors),
            preexec_fn=_stop_with_parent(server.stop_signal),
            **command.options,
        )
        has_answered = False
        try:
            while process.poll() is None and not unused.wait(POLL_SECONDS):
                has_answered = has_answered or server.is_ready(Path())
        finally:
            while process.poll() is None:
                process.send_signal(server.stop_signal)
                time.sleep(POLL_SECONDS)
        return has_answered


def _stop_with_parent(stop_signal: int) -> Callable[[], object] | None:
    """Have Linux stop the server if this keeper is killed."""
    return partial(ctypes.CDLL(None).prctl, PR_SET_PDEATHSIG, int(stop_signal)) if sys.platform == "linux" else None


def main(name: str, home: str) -> None:
    if os.fork():  # the command that started us need not outlive us
        os._exit(0)
    server = Postgres(Path(home)) if name == Postgres.name else Valkey(Path(home))
    os.chdir(server.folder)
    os.umask(0o077)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        keep(server)
    except (OSError, GantrycastError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
