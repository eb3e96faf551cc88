"""Connections and transactions that behave alike on SQLite and PostgreSQL."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock
from sqlalchemy import URL, Engine, create_engine, event, exc, make_url, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from grouptalk.errors import InvalidOptions, Unavailable
from grouptalk_store.home import is_out_of_space, out_of_space
from grouptalk_store.migrations import migrate
from grouptalk_store.tables import Table

_CLOCKS = {
    "sqlite": "SELECT (julianday('now') - 2440587.5) * 86400",
    "postgresql": "SELECT extract(epoch FROM clock_timestamp())",
}


class Database:
    def __init__(self, url: str | None, home: Path) -> None:
        self._url = _parse(url) if url else URL.create("sqlite", database=str(home / "grouptalk.db"))
        self._file = Path(self._url.database or "") if self._url.get_backend_name() == "sqlite" else None
        self._engine = _sqlite_engine(self._url) if self._file else _postgresql_engine(self._url)
        self._migrated = False
        self._migrating = threading.Lock()

    def exists(self) -> bool:
        return self._file is None or self._file.exists()

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def write(self) -> Iterator[Session]:
        """One transaction. Rows selected `with_for_update` stay locked until it ends."""
        with self.read() as session:
            if self._file:
                session.execute(text("BEGIN IMMEDIATE"))  # SQLite has no row locks
            yield session
            session.commit()

    @contextmanager
    def read(self) -> Iterator[Session]:
        try:
            if not self._migrated:
                self._migrate()
            with Session(self._engine, expire_on_commit=False) as session:
                yield session
        except (exc.OperationalError, exc.InterfaceError, exc.InternalError, exc.TimeoutError) as error:
            if is_out_of_space(error):
                raise out_of_space() from error
            raise unreachable() from error

    def _migrate(self) -> None:
        if not self._migrating.acquire(timeout=30):
            raise unreachable()
        try:
            if self._file:
                self._file.parent.mkdir(parents=True, exist_ok=True)
                # SQLite does not wait for other processes when it changes the journal's mode.
                with FileLock(f"{self._file}.lock"), self._engine.begin() as connection:
                    connection.execute(text("PRAGMA journal_mode = WAL"))
                    connection.execute(text("BEGIN IMMEDIATE"))
                    migrate(connection)
            else:
                with self._engine.begin() as connection:
                    connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = '2min'"))
                    connection.execute(text("SET LOCAL lock_timeout = 0"))
                    connection.execute(text("SELECT pg_advisory_xact_lock(hashtext('grouptalk.migrate'))"))
                    migrate(connection)
            self._migrated = True
        except OSError as error:
            raise Unavailable(
                f"The database cannot be opened: {error.strerror}. Make GROUPTALK_HOME writable.",
                code="database_unavailable",
            ) from error
        finally:
            self._migrating.release()


def unreachable() -> Unavailable:
    return Unavailable(
        "The database does not answer. Try again shortly; if this lasts, check GROUPTALK_DATABASE_URL.",
        code="database_unavailable",
    )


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
