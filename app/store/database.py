"""Connections to Postgres, migrations, locks, and frames in and out in bulk."""

import io
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from typing import Any

import polars as pl
import psycopg2
from psycopg2.errors import DeadlockDetected, IdleInTransactionSessionTimeout, LockNotAvailable, ReadOnlySqlTransaction
from sqlalchemy import Connection, CursorResult, create_engine, event, make_url, text
from sqlalchemy.exc import ArgumentError, DisconnectionError, OperationalError, ProgrammingError
from sqlalchemy.exc import TimeoutError as PoolTimeout

import migrations
from app.errors import BadInput, Unavailable

MIGRATIONS = Path(migrations.__file__).parent
TRUSTED_SECONDS = 0.2  # a connection that worked this lately is not tried before use
LOCK_WAIT_MS, LOCK_PAUSE_SECONDS, LOCK_TRIES = 400, 1.0, 10
_LOCK_SPACE = 0x67636173  # keeps our advisory locks apart from other programs'

# By default either end takes up to hours to give up a host that died, and Postgres keeps that host's locks.
_KEEPALIVES = {"keepalives_idle": "5", "keepalives_interval": "5", "keepalives_count": "3"}
_UNACKNOWLEDGED_MS = "20000"
_CONNECT = _KEEPALIVES | {
    "tcp_user_timeout": _UNACKNOWLEDGED_MS,
    "connect_timeout": "10",
    "application_name": "gantrycast",
}
# Our statements are short, so compiling them never pays. Offsets move on a commit, so it must have reached the disk.
_SESSION = f"""
    SET jit = off; SET timezone = 'UTC'; SET tcp_user_timeout = {_UNACKNOWLEDGED_MS};
    {"".join(f"SET tcp_{name} = {value};" for name, value in _KEEPALIVES.items())}
    SELECT set_config('synchronous_commit', 'local', false) WHERE current_setting('synchronous_commit') = 'off'"""

Transaction = Connection  # for services, which only hand it from one store to another


class Lock(IntEnum):
    MIGRATE = 1
    PARTITION = 2
    SETTLE = 3
    JOB = 4
    INSPECT = 5
    OPERATIONS = 6
    ALERTS = 7
    POINTS = 8
    RETENTION = 20
    AUDIT = 21
    TRAVEL_SERIES = 30
    TRAVEL_IMPORT = 31
    TRAVEL_FIT = 32
    TRAVEL_BULLETIN = 33
    TRACK_JOB = 40
    TRACK_QUEUE = 41
    MAPS = 42


class Database:
    def __init__(self, url: str) -> None:
        try:
            parsed = make_url(url)
        except (ArgumentError, ValueError):
            parsed = None
        if parsed is None or parsed.get_backend_name() not in ("postgresql", "postgres"):
            raise BadInput("GANTRYCAST_DATABASE_URL must look like postgresql://user:password@host:5432/name")
        self._engine = create_engine(
            parsed.set(drivername="postgresql+psycopg2", query={**_CONNECT, **parsed.query}),
            client_encoding="utf8",
            pool_size=8,
            max_overflow=8,
            pool_use_lifo=True,  # the connection that was last used needs no ping
            hide_parameters=True,
        )
        event.listen(self._engine, "connect", _set_up_connection)
        event.listen(self._engine, "checkout", _ping_if_idle)
        self._at_once = self._engine.execution_options(isolation_level="AUTOCOMMIT")

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def transaction(self, lock: Lock | None = None, idle_seconds: float = 0) -> Iterator[Connection]:
        """A lock is waited for, and held until the transaction ends or its process dies.

        Where others wait for its locks, `idle_seconds` has Postgres end it if this process hangs.
        """
        with self._reaching(), self._engine.begin() as connection:
            if idle_seconds:
                run(connection, f"SET LOCAL idle_in_transaction_session_timeout = {1000 * idle_seconds:.0f}")
            if lock:
                take_lock(connection, lock)
            yield connection

    @contextmanager
    def statement(self) -> Iterator[Connection]:
        """For a single statement, which saves the trips to the server that begin and end a transaction."""
        with self._reaching(), self._at_once.connect() as connection:
            yield connection

    @contextmanager
    def holding(self, lock: Lock, wait: bool = True) -> Iterator[bool]:
        """Hold a lock through long work, with no transaction open to keep vacuum waiting. Says whether it is held."""
        sql = (
            "SELECT true FROM pg_advisory_lock(:space, :lock)" if wait else "SELECT pg_try_advisory_lock(:space, :lock)"
        )
        with self.transaction() as connection:
            raw: Any = connection.connection.dbapi_connection
            try:
                held = run(connection, sql, space=_LOCK_SPACE, lock=int(lock)).scalar_one()
                raw.commit()
                yield held
            except BaseException:
                connection.invalidate()
                raise
            run(connection, "SELECT pg_advisory_unlock_all()")

    def rows(self, sql: str, **parameters: object) -> list[dict[str, Any]]:
        with self.statement() as connection:
            result = run(connection, sql, **parameters)
            return [dict(row) for row in result.mappings()] if result.returns_rows else []

    def value(self, sql: str, **parameters: object) -> Any:
        with self.statement() as connection:
            return run(connection, sql, **parameters).scalar()

    def instance(self) -> str:
        """This database's own random name."""
        return str(self.value("SELECT id FROM instance"))

    def migrate(self) -> None:
        """Bring the schema up to date. Alembic is slow to import, so it is asked only when there is work for it."""
        newest = max(revisions())
        with self.transaction(Lock.MIGRATE) as connection:
            if (encoding := run(connection, "SHOW server_encoding").scalar()) != "UTF8":
                raise BadInput(f"the database's encoding is {encoding}: create it with ENCODING 'UTF8'")
            exists = run(connection, "SELECT to_regclass('alembic_version')").scalar()
            current = run(connection, "SELECT version_num FROM alembic_version").scalar_one() if exists else ""
            if current > newest:
                raise BadInput(f"the database has schema {current}, from a newer Gantrycast: upgrade this one")
            if current < newest:
                upgrade(connection, newest)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if isinstance(error, Unavailable) or not is_outage(error):
                raise
            cause = getattr(error, "orig", error)
            if isinstance(cause, ReadOnlySqlTransaction):  # after a failover, new connections find the new primary
                self._engine.pool.dispose()
            raise Unavailable("Postgres: " + str(cause).strip().partition("\n")[0]) from None


def revisions() -> list[str]:
    return [path.name[:4] for path in (MIGRATIONS / "versions").glob("[0-9]*.py")]


def upgrade(connection: Connection, revision: str) -> None:
    from alembic import command, config

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    try:
        command.upgrade(settings, revision)
    except ProgrammingError as error:
        raise BadInput(f"cannot create the tables: {str(error.orig).splitlines()[0]}") from None


def is_outage(error: Exception) -> bool:
    """Whether a server is at fault, and not the work. A connection that is cut may give a bare DatabaseError."""
    cause = getattr(error, "orig", error)
    lost = (psycopg2.OperationalError, psycopg2.InterfaceError, IdleInTransactionSessionTimeout, ReadOnlySqlTransaction)
    return isinstance(cause, (Unavailable, PoolTimeout, *lost)) or type(cause) is psycopg2.DatabaseError


def _ping_if_idle(connection: Any, record: Any, _proxy: object) -> None:
    """The pool replaces a connection that the server has dropped."""
    last, record.info["used"] = record.info.get("used"), time.monotonic()
    if last and record.info["used"] - last > TRUSTED_SECONDS:
        try:
            with connection, connection.cursor() as cursor:
                cursor.execute("SELECT 1")
        except psycopg2.Error as error:
            raise DisconnectionError from error


def _set_up_connection(connection: Any, _record: object) -> None:
    with connection, connection.cursor() as cursor:
        cursor.execute(_SESSION)


def run(connection: Connection, sql: str, **parameters: object) -> CursorResult[Any]:
    return connection.execute(text(sql), parameters)


def where_given(wanted: object, conditions: dict[str, str]) -> str:
    """SQL that joins the conditions of those fields of a filter that are not None."""
    return " AND ".join(sql for name, sql in conditions.items() if getattr(wanted, name) is not None) or "true"


def take_lock(connection: Connection, lock: Lock) -> None:
    run(connection, "SELECT pg_advisory_xact_lock(:space, :lock)", space=_LOCK_SPACE, lock=int(lock))


def is_held(*locks: Lock) -> str:
    """SQL that says whether any process has one of these."""
    return f"""EXISTS (
        SELECT FROM pg_locks WHERE locktype = 'advisory' AND classid = {_LOCK_SPACE} AND granted
            AND objid IN ({", ".join(str(int(lock)) for lock in locks)})
            AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))"""


def lock_tables(connection: Connection, tables: Sequence[str]) -> bool:
    """Have them alone, or give up. All others queue behind whoever waits for this, so each wait is short."""
    names = ", ".join(f"ONLY {table}" for table in tables)
    for tried in range(LOCK_TRIES):
        time.sleep(LOCK_PAUSE_SECONDS if tried else 0)
        try:
            with connection.begin_nested():
                run(
                    connection,
                    f"SET LOCAL lock_timeout = {LOCK_WAIT_MS}; LOCK {names}; SET LOCAL lock_timeout = DEFAULT",
                )
            return True
        except OperationalError as error:
            if not isinstance(error.orig, LockNotAvailable | DeadlockDetected):
                raise
    return False


def copy_in(connection: Connection, table: str, frame: pl.DataFrame) -> None:
    frame.write_csv(data := io.BytesIO(), include_header=False, datetime_format="%Y-%m-%d %H:%M:%S%.6f")
    data.seek(0)
    cursor: Any = connection.connection.cursor()
    with cursor:
        cursor.copy_expert(f"COPY {table} ({', '.join(frame.columns)}) FROM STDIN (FORMAT csv)", data, 1 << 24)


def frame_of(
    connection: Connection, columns: dict[str, tuple[str, Any]], rest: str, **parameters: object
) -> pl.DataFrame:
    """`SELECT columns rest`, where each column is named with its SQL and its type.

    The rows travel as one value: psycopg2 takes the interpreter lock again for each row of a COPY, which crawls
    beside a busy thread. Stored text holds no tabs or line ends.
    """
    line = "concat(" + ", E'\\t', ".join(sql for sql, _ in columns.values()) + ")"
    lines = run(connection, f"SELECT string_agg({line}, E'\\n') {rest}", **parameters).scalar()
    return read_lines(lines or "", {name: dtype for name, (_, dtype) in columns.items()})


def read_lines(lines: str, schema: dict[str, Any]) -> pl.DataFrame:
    if not lines:
        return pl.DataFrame(schema=schema)
    return pl.read_csv(lines.encode(), has_header=False, separator="\t", quote_char=None, schema=schema)


def as_time(micros: str) -> pl.Expr:
    return pl.col(micros).cast(pl.Datetime("us"))
