"""Loads a backup in one transaction.

The migrations build its tables in a schema of their own, where they are filled and brought up to date. Then they take
the place of the database's empty ones. So nothing in the file is run as SQL, and running processes wait only a moment.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZipFile

import psycopg2
from psycopg2.errors import QueryCanceled
from sqlalchemy import Connection
from sqlalchemy.exc import InternalError, ProgrammingError

from app.errors import BadInput, Unavailable
from app.store.backup import catalog
from app.store.backup.archive import Manifest
from app.store.database import Database, Lock, lock_tables, revisions, run, upgrade
from app.store.reads import make_partition, partition_name, partitions

DRAFT = "gantrycast_restoring"

# The other tables fill by themselves beside a running process, or follow from these.
_DATA = {
    "reads": "reads",
    "rejects": "rejects",
    "models": "models",
    "keys": "API keys",
    "registry_points": "a network",
    "registry_segments": "a network",
    "listed_vehicles": "listed vehicles",
    "closures": "closures",
    "road_maps": "road maps",
    "travel_speeds": "imported speeds",
}
_THE_TARGETS_OWN = ("instance", "processes")

# Clients and the alert topic may have seen events that came after the backup, so their numbers are not used again.
_SKIP_EVENT_IDS = """
    UPDATE alert_feed SET reached = greatest(reached, (SELECT max(id) FROM alert_events), micros(now()) / 1000);
    SELECT setval(pg_get_serial_sequence('alert_events', 'id'), reached) FROM alert_feed"""


@contextmanager
def loading(database: Database, path: Path, manifest: Manifest, report: Callable[[str], None]) -> Iterator[Connection]:
    """Gives the transaction with everything in its place, just before it commits."""
    try:
        with database.transaction(Lock.RETENTION) as connection:
            _require_empty(connection)
            home = run(connection, "SELECT quote_ident(current_schema())").scalar_one()
            run(connection, f"{catalog.SET_UP}; CREATE SCHEMA {DRAFT}; SET LOCAL search_path = {DRAFT}")
            upgrade(connection, manifest.revision)
            _fill(connection, path, manifest, report)
            report("Finishing")
            upgrade(connection, max(revisions()))
            run(connection, _SKIP_EVENT_IDS)
            _move_in(connection, home)
            yield connection
    except (
        ProgrammingError,
        InternalError,
        psycopg2.DataError,
        psycopg2.IntegrityError,
        psycopg2.ProgrammingError,
    ) as error:
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        raise BadInput(f"cannot restore {path}, and nothing was changed: {cause}") from None


def _require_empty(connection: Connection) -> None:
    for table, meaning in _DATA.items():
        if run(connection, f"SELECT EXISTS (SELECT FROM {table})").scalar():
            raise BadInput(
                f"this database already holds {meaning}, and is never overwritten: "
                "restore to a new GANTRYCAST_HOME, or to an empty database in GANTRYCAST_DATABASE_URL"
            )


def _fill(connection: Connection, path: Path, manifest: Manifest, report: Callable[[str], None]) -> None:
    """A table that the migrations do not make was somebody else's, and is left in the file."""
    ours = [name for name in catalog.tables(connection) if name != "alembic_version"]
    run(connection, f"TRUNCATE {', '.join(ours)}")
    with ZipFile(path) as archive:
        for table in manifest.tables:
            if table.day is not None:
                make_partition(connection, table.day)
            elif table.name not in ours:
                continue
            name = table.name if table.day is None else partition_name(table.day)
            report(f"Loading {name}")
            with archive.open(table.member) as file:
                try:
                    catalog.copy(connection, name, table.columns, "FROM STDIN", file)
                except QueryCanceled:  # which is also what Ctrl-C becomes in there
                    raise Unavailable("the restore was interrupted, and nothing was changed") from None
    for name, value in manifest.sequences.items():
        run(connection, "SELECT setval(to_regclass(quote_ident(:name)), :value)", name=name, value=value)
    run(connection, f"ANALYZE {', '.join(ours)}")


def _move_in(connection: Connection, home: str) -> None:
    tables, days = catalog.tables(connection), partitions(connection)
    sql = f"SELECT CAST(CAST(oid AS regprocedure) AS text) FROM pg_proc WHERE pronamespace = {catalog.IN_THIS_SCHEMA}"
    functions = list(run(connection, sql).scalars())
    run(connection, f"SET LOCAL search_path = {home}")
    if not lock_tables(connection, list(tables)):
        raise Unavailable("other processes keep this database busy, and nothing was restored: stop them and try again")
    _require_empty(connection)
    audit = ", ".join(name for name in tables["audit"] if name not in ("id", "fold"))
    steps = [
        *(f"DELETE FROM {DRAFT}.{name}; INSERT INTO {DRAFT}.{name} TABLE {name}" for name in _THE_TARGETS_OWN),
        f"INSERT INTO {DRAFT}.audit ({audit}) SELECT {audit} FROM audit",
        f"DROP TABLE {', '.join(tables)}",
        *(f"DROP FUNCTION {name}; ALTER FUNCTION {DRAFT}.{name} SET SCHEMA {home}" for name in functions),
        *(f"ALTER TABLE {DRAFT}.{name} SET SCHEMA {home}" for name in (*tables, *map(partition_name, days))),
        f"DROP SCHEMA {DRAFT}",
    ]
    run(connection, "; ".join(steps))
