"""Real Postgres and Valkey under one home folder, running for as long as any command uses them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from app.errors import BadInput
from app.store.embedded.lease import Lease
from app.store.embedded.postgres import Postgres
from app.store.embedded.valkey import Valkey

__all__ = ["ServerUrls", "embedded_servers"]


@dataclass(frozen=True, slots=True)
class ServerUrls:
    """Good in this process and in others of the same user, until the `with` block that gave them ends."""

    database_url: str | None
    redis_url: str | None


@contextmanager
def embedded_servers(home: Path, *, postgres: bool = True, redis: bool = True) -> Iterator[ServerUrls]:
    """Start the servers asked for, or join those that already run. The last user to leave stops them."""
    home = home.expanduser().absolute()
    with ExitStack() as stack:
        try:
            database = stack.enter_context(Lease(Postgres(home))) if postgres else None
            cache = stack.enter_context(Lease(Valkey(home))) if redis else None
            urls = ServerUrls(database.wait_for_url() if database else None, cache.wait_for_url() if cache else None)
        except OSError as error:
            raise BadInput(
                f"cannot keep data in {home}: {error.strerror or error}; set GANTRYCAST_HOME to a folder of yours"
            ) from error
        yield urls
