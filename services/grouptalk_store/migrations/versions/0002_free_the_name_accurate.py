"""A shipped model takes the name `accurate`, so a trained one of that name becomes `accurate-own`."""

import logging
from itertools import count

from alembic import op
from sqlalchemy import JSON, Connection, column, func, insert, literal, select, table, union, update

revision = "0002"
down_revision = "0001"

log = logging.getLogger("grouptalk_store.migrations")

_MODELS = table("models", column("name"), column("last_version"), column("live_version"))
_VERSIONS = table("model_versions", column("name"))
_JOBS = table("jobs", column("id"), column("name"), column("base_model"), column("model", JSON))


def upgrade() -> None:
    connection = op.get_bind()
    # A job that has made no version yet holds its name too.
    names = sorted(connection.scalars(union(select(_MODELS.c.name), select(_JOBS.c.name))), reverse=True)
    taken = {name.lower() for name in names}  # some file systems ignore case
    for old in (name for name in names if name.lower() == "accurate"):
        candidates = (f"{old}-own" if number == 1 else f"{old}-own-{number}" for number in count(1))
        new = next(name for name in candidates if name.lower() not in taken)
        taken.add(new.lower())
        _rename_model(connection, old, new)
        _rename_in_jobs(connection, old, new)
        log.warning(
            "Your model %s is now called %s, since a shipped model has its name. Change it in your "
            "requests, and in GROUPTALK_DEFAULT_MODEL.",
            old,
            new,
        )


def _rename_model(connection: Connection, old: str, new: str) -> None:
    """By way of a copy, since the versions' foreign key does not follow an update."""
    copy = select(literal(new), _MODELS.c.last_version, _MODELS.c.live_version).where(_MODELS.c.name == old)
    connection.execute(insert(_MODELS).from_select(list(_MODELS.c), copy))
    connection.execute(update(_VERSIONS).where(_VERSIONS.c.name == old).values(name=new))
    connection.execute(_MODELS.delete().where(_MODELS.c.name == old))


def _rename_in_jobs(connection: Connection, old: str, new: str) -> None:
    for job, made in connection.execute(select(_JOBS.c.id, _JOBS.c.model).where(_JOBS.c.name == old)).all():
        changes = {"name": new} | ({"model": made | {"name": new}} if made else {})
        connection.execute(update(_JOBS).where(_JOBS.c.id == job).values(changes))
    base = _JOBS.c.base_model
    starts_from_it = func.substr(base, 1, len(old) + 1) == f"{old}:"  # SQLite's LIKE ignores case
    renamed = literal(new).concat(func.substr(base, len(old) + 1))
    connection.execute(update(_JOBS).where(starts_from_it).values(base_model=renamed))
