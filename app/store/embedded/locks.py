"""The file locks in a server's folder. The kernel frees them when their holder dies, however it dies."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

GATE = "gate.lock"  # held by a command while it joins or leaves
USERS = "users.lock"  # shared by the commands; the keeper gets it alone once none is left
KEEPER = "keeper.lock"  # held by the keeper for its whole life
PROCESSES = "processes.lock"  # inherited by every process of the server


@contextmanager
def lock_file(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def locked(path: Path) -> Iterator[int]:
    """Wait to hold the lock alone. A child process that inherits the descriptor keeps holding it."""
    with lock_file(path) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield descriptor


def try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
