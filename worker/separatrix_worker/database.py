"""Connections to the record, and all that differs between SQLite and PostgreSQL."""

import fcntl
import logging
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from sqlalchemy import URL, Connection, Double, create_engine, event, exc, func, make_url, select
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from separatrix_worker.errors import Unavailable
from separatrix_worker.settings import Settings

log = logging.getLogger(__name__)

CONNECT_SECONDS = 2
LOCK_SECONDS = 10
START_SECONDS = 60
"""How long a starting process waits for a database that may be starting too."""
_ADVISORY_LOCK = int.from_bytes(b"separatr")


class Now(FunctionElement[float]):
    """Seconds since 1970, by the database's clock."""

    type = Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400)"


@compiles(Now, "postgresql")
def _postgresql_now(*_: Any, **__: Any) -> str:
    return "date_part('epoch', statement_timestamp())"


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.executescript(
        "PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 67108864"
    )


class Database:
    """A pool of connections, safe to share between threads. Making one opens nothing."""

    def __init__(self, settings: Settings) -> None:
        self._file = None if settings.database_url else settings.data_dir.expanduser().resolve() / "record.sqlite"
        self._writer = threading.Lock()
        arguments: dict[str, Any]
        if settings.database_url:
            url = make_url(settings.database_url.get_secret_value()).set(drivername="postgresql+psycopg")
            lease = round(1000 * settings.lease_seconds)
            arguments = {
                "connect_timeout": CONNECT_SECONDS,
                # Without these, a cut link leaves a query waiting for hours.
                "keepalives_idle": 2,
                "keepalives_interval": 1,
                "tcp_user_timeout": lease,
                # A frozen worker must lose its row locks with its lease.
                "options": f"-c idle_in_transaction_session_timeout={lease} -c lock_timeout={LOCK_SECONDS}s",
            }
        else:
            url, arguments = URL.create("sqlite", database=str(self._file)), {"timeout": LOCK_SECONDS}
        # A read is one statement and needs no transaction; `write` begins its own.
        self._engine = create_engine(
            url,
            connect_args=arguments,
            isolation_level="AUTOCOMMIT",
            pool_pre_ping=not self._file,
            pool_size=10,
            max_overflow=40 if self._file else 10,
            pool_timeout=CONNECT_SECONDS,
            hide_parameters=True,
        )
        if self._file:
            event.listen(self._engine, "connect", _configure_sqlite)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A connection outside any transaction. It never waits for a writer."""
        try:
            with self._engine.connect() as connection:
                yield connection
        except exc.TimeoutError as error:
            raise Unavailable("The database is busy.") from error
        except exc.DBAPIError as error:
            if isinstance(error, exc.OperationalError) or error.connection_invalidated:
                raise Unavailable("The database is away or out of space.") from error.orig
            raise

    @contextmanager
    def write(self, *, alone: bool = False) -> Iterator[Connection]:
        """A transaction. Those that ask to be `alone` run one after another, across all processes."""
        with self._sole_writer(), self.read() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self._file else "BEGIN")
            if alone and not self._file:
                connection.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
            yield connection
            connection.commit()

    @contextmanager
    def _sole_writer(self) -> Iterator[None]:
        """Hold a file lock round each SQLite transaction.

        Before SQLite 3.51.3, a commit that races another connection's checkpoint can corrupt a database in WAL
        mode. Checkpoints run inside COMMIT, after SQLite has dropped its own lock but while this one is held.
        """
        if not self._file:
            yield
            return
        deadline = time.monotonic() + LOCK_SECONDS
        with ExitStack() as stack:
            if not self._writer.acquire(timeout=LOCK_SECONDS):
                raise Unavailable("The database is busy.")
            stack.callback(self._writer.release)
            try:
                file = stack.enter_context(self._file.with_suffix(".lock").open("ab"))
            except OSError as error:
                raise Unavailable("The database is away or out of space.") from error
            while True:
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    if time.monotonic() > deadline:
                        raise Unavailable("The database is busy.") from None
                    time.sleep(0.001)
            yield

    def upgrade(self) -> None:
        """Create the schema or bring it up to date. Any number of processes may do so at once."""
        from separatrix_worker import migrations  # Only a starting service or worker pays for Alembic.

        if self._file:
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        deadline = time.monotonic() + START_SECONDS
        while True:
            try:
                with self.write(alone=True) as connection:
                    migrations.upgrade(connection)
                break
            except Unavailable as error:
                if time.monotonic() > deadline:
                    raise
                log.warning("Waiting for the database: %s", error.__cause__ or error)
                time.sleep(1)
        if self._file:
            with self._sole_writer(), self.read() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")

    def close(self) -> None:
        self._engine.dispose()
