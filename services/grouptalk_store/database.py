"""Connections and transactions that behave alike on SQLite and PostgreSQL."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock
from sqlalchemy import URL, Engine, create_engine, event, exc, make_url, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from grouptalk.data_folder import make_private
from grouptalk.errors import InvalidOptions, Unavailable
from grouptalk_store.database_faults import explain, unreachable
from grouptalk_store.home import discard, is_out_of_space, out_of_space
from grouptalk_store.migrations import migrate
from grouptalk_store.migrations.folders import move_renamed_models
from grouptalk_store.reserve import Reserve
from grouptalk_store.tables import Table

Result = TypeVar("Result")

SQLITE_FILE = "grouptalk.db"

_CLOCKS = {
    "sqlite": "SELECT (julianday('now') - 2440587.5) * 86400",
    "postgresql": "SELECT extract(epoch FROM clock_timestamp())",
}


class Database:
    def __init__(self, url: str | None, home: Path) -> None:
        self._url = _parse(url) if url else URL.create("sqlite", database=str(home / SQLITE_FILE))
        self._file = Path(self._url.database or "") if self._url.get_backend_name() == "sqlite" else None
        self._engine = _sqlite_engine(self._url) if self._file else _postgresql_engine(self._url)
        self._home = home
        self._reserve = Reserve(self._file) if self._file else None
        self._migrated = False
        self._migrating = threading.Lock()

    def exists(self) -> bool:
        return self._file is None or self._file.exists()

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def snapshot(self) -> Iterator[Session]:
        """Every query sees the same moment, and no writer waits."""
        with self.read() as session:
            start = "BEGIN" if self._file else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            session.execute(text(start))
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """One transaction. Rows selected `with_for_update` stay locked until it ends."""
        with self.read() as session:
            if self._file:
                session.execute(text("BEGIN IMMEDIATE"))  # SQLite has no row locks
            yield session
            session.commit()

    def write_even_if_full(self, change: Callable[[Session], Result]) -> Result:
        """One transaction that may use up the reserve: for the steps by which a user frees a full disk."""

        def attempt() -> Result:
            with self.write() as session:
                return change(session)

        return self._drawing_on_reserve(attempt)

    def delete(self, delete_rows: Callable[[Session], Sequence[Path]]) -> None:
        """Delete rows, and then the folders that they named, which `delete_rows` returns."""
        try:
            folders = self.write_even_if_full(delete_rows)
        except Unavailable as error:
            if not (self._file and is_out_of_space(error)):
                raise
            with self.write() as session:  # the reserve is spent, so only the files can make room
                for folder in delete_rows(session):
                    discard(folder)
        else:
            for folder in folders:
                discard(folder)

    def refill_reserve(self) -> None:
        if self._reserve:
            self._reserve.refill()

    def _drawing_on_reserve(self, attempt: Callable[[], Result]) -> Result:
        try:
            return attempt()
        except (Unavailable, OSError) as error:
            if not (self._reserve and is_out_of_space(error)):
                raise
            self._reserve.release()
            return attempt()

    @contextmanager
    def read(self) -> Iterator[Session]:
        if not self._migrated:
            self._drawing_on_reserve(self._migrate)
        with self._explained(), Session(self._engine, expire_on_commit=False) as session:
            yield session

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except exc.SQLAlchemyError as error:
            fault = explain(error)
            if fault is None:
                raise
            # With no room for its shared memory, SQLite reports only an I/O error.
            if is_out_of_space(error) or (self._reserve and self._reserve.disk_is_full()):
                raise out_of_space() from error
            raise fault from error

    def _migrate(self) -> None:
        if not self._migrating.acquire(timeout=30):
            raise unreachable()
        try:
            if self._file:
                self._make_private_file(self._file)
                # SQLite does not wait for other processes when it changes the journal's mode.
                with self._explained(), FileLock(f"{self._file}.lock"), self._engine.begin() as connection:
                    connection.execute(text("PRAGMA journal_mode = WAL"))
                    connection.execute(text("BEGIN IMMEDIATE"))
                    migrate(connection)
                self.refill_reserve()
            else:
                with self._explained(), self._engine.begin() as connection:
                    connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = '2min'"))
                    connection.execute(text("SET LOCAL lock_timeout = 0"))
                    connection.execute(text("SELECT pg_advisory_xact_lock(hashtext('grouptalk.migrate'))"))
                    migrate(connection)
            with self._explained():
                move_renamed_models(self._engine, self._home)
            self._migrated = True
        except OSError as error:
            if is_out_of_space(error):
                raise out_of_space() from error
            raise Unavailable(
                f"The database cannot be opened: {error.strerror}. Make GROUPTALK_HOME writable.",
                code="database_unavailable",
            ) from error
        finally:
            self._migrating.release()

    def _make_private_file(self, file: Path) -> None:
        """SQLite gives its journal the file's own mode."""
        if file.is_relative_to(self._home):
            make_private(self._home)
        file.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            file.touch(0o600, exist_ok=False)
        with suppress(OSError):
            file.chmod(0o600)


def now(session: Session) -> float:
    return float(session.execute(text(_CLOCKS[session.get_bind().dialect.name])).scalar_one())


def insert_if_absent(session: Session, table: type[Table], **values: Any) -> None:
    dialect = sqlite if session.get_bind().dialect.name == "sqlite" else postgresql
    session.execute(dialect.insert(table).values(**values).on_conflict_do_nothing())


def _parse(url: str) -> URL:
    wrong = InvalidOptions(
        "GROUPTALK_DATABASE_URL must look like postgresql://user:password@host/database or sqlite:///file."
    )
    try:
        parsed = make_url(url)
    except (exc.ArgumentError, ValueError):
        raise wrong from None  # the cause would show the password
    if parsed.get_backend_name() in ("postgresql", "postgres"):
        return parsed.set(drivername="postgresql+psycopg")
    if parsed.get_backend_name() == "sqlite" and parsed.database not in (None, "", ":memory:"):
        return parsed
    raise wrong


def _sqlite_engine(url: URL) -> Engine:
    engine = create_engine(url, connect_args={"timeout": 20, "isolation_level": None})
    event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA foreign_keys = ON"))
    return engine


def _postgresql_engine(url: URL) -> Engine:
    defaults = {"connect_timeout": "5", "tcp_user_timeout": "15000"}
    engine = create_engine(
        url.update_query_dict({**defaults, **url.query}), pool_pre_ping=True, pool_timeout=5
    )

    @event.listens_for(engine, "connect")
    def bound_waits(connection: Any, _: object) -> None:
        # A process that freezes inside a transaction must not keep its locks.
        connection.execute("SET idle_in_transaction_session_timeout = '20s'; SET lock_timeout = '30s'")
        connection.commit()

    return engine
