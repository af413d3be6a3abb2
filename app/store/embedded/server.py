"""What the leases and the keeper need to know about a server."""

import signal
import socket
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar

from app.errors import Unavailable


@dataclass(frozen=True, slots=True)
class Command:
    arguments: list[str]
    descriptors: tuple[int, ...] = ()  # to stay open in the server
    options: dict[str, Any] = field(default_factory=dict)  # for subprocess.Popen


class Server(ABC):
    """One server's folder, `home/<name>/`: its locks, its log, its socket and its data."""

    name: ClassVar[str]
    socket_name: ClassVar[str]  # relative to the folder
    stop_signal: ClassVar[signal.Signals]

    def __init__(self, home: Path) -> None:
        self.home = home
        self.folder = home / self.name
        self.log = self.folder / "log"

    @abstractmethod
    def url(self, folder: Path) -> str:
        """Where clients connect, given a short and plain path to the folder."""

    @abstractmethod
    def prepared(self) -> AbstractContextManager[Command]:
        """Make the folder fit to start in. Called only while no process of this server is alive."""

    def is_ready(self, folder: Path) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(folder / self.socket_name)) == 0


def package_folder(name: str) -> Path:
    """Find a package of binaries without paying for its import."""
    spec = find_spec(name)
    if spec is None or spec.origin is None:
        raise Unavailable(f"the package {name} is not installed")
    return Path(spec.origin).parent
