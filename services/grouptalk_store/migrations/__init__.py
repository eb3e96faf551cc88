"""Alembic migrations. Every process runs them, under a lock, before its first query."""

import threading
from pathlib import Path

from sqlalchemy import Connection, inspect, text

from grouptalk.errors import Unavailable

_FOLDER = Path(__file__).parent
_ALEMBIC_IN_USE = threading.Lock()  # it keeps its context in a global


def migrate(connection: Connection) -> None:
    # A file's name starts with its revision. Reading the names spares most starts the import of Alembic.
    known = sorted(file.name.split("_")[0] for file in _FOLDER.glob("versions/[0-9]*.py"))
    current = None
    if inspect(connection).has_table("alembic_version"):
        current = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if current == known[-1]:
        return
    if current is not None and current not in known:
        raise Unavailable(
            f"The database is at revision {current!r}, which this release does not know. Upgrade GroupTalk, "
            "or give it a database of its own.",
            code="database_too_new",
        )

    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    with _ALEMBIC_IN_USE:
        command.upgrade(config, "head")
