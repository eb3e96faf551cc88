"""Why the database cannot be used. Any caller may read the answer, so it names no user or address."""

from sqlalchemy import exc

from grouptalk.errors import Unavailable

_CHECK_URL = "Check GROUPTALK_DATABASE_URL."
_GRANT = "Give its user USAGE and CREATE on the schema, and all rights on GroupTalk's tables."

# A refused connection has no SQLSTATE, only the server's words.
_BY_WORDS = {
    "password authentication failed": f"PostgreSQL refuses the user's name or password. {_CHECK_URL}",
    "no password supplied": f"PostgreSQL asks for a password, and none is set. {_CHECK_URL}",
    "authentication failed": f"PostgreSQL's authentication failed. {_CHECK_URL}",
    "pg_hba.conf": "PostgreSQL's pg_hba.conf does not admit this host and user. Add them there.",
    "permission denied for database": "PostgreSQL's user lacks the right to CONNECT. Grant it.",
    "not permitted to log in": "PostgreSQL's user lacks the right to LOGIN. Grant it.",
    'FATAL:  database "': f"PostgreSQL's database does not exist, or is closed. {_CHECK_URL}",
    'FATAL:  role "': f"PostgreSQL's user does not exist. {_CHECK_URL}",
    "too many c": "PostgreSQL has too many connections. Try again shortly, or raise its limit.",
    "connection slots": "PostgreSQL has too many connections. Try again shortly, or raise its limit.",
    "certificate": f"PostgreSQL's TLS certificate cannot be verified. {_CHECK_URL}",
    "does not support SSL": f"PostgreSQL does not offer the TLS that is asked for. {_CHECK_URL}",
    "resolve host": f"The database's host name is not known. {_CHECK_URL}",
    "invalid connection option": f"The database's address has an option that PostgreSQL lacks. {_CHECK_URL}",
}
_BY_SQLSTATE = {
    "42501": _GRANT,
    "3F000": _GRANT,  # a schema that the user has no right to use is passed over as missing
    "25006": "Name a database that can be written in GROUPTALK_DATABASE_URL.",
    "42P07": "Give GroupTalk a database of its own.",
}
_BY_SQLITE_NAME = {
    ("SQLITE_CORRUPT", "SQLITE_NOTADB"): "It is damaged: restore a back-up.",
    ("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_IOERR"): "Check that GROUPTALK_HOME is writable.",
}
_OUTAGES = (exc.OperationalError, exc.InterfaceError, exc.InternalError, exc.TimeoutError)


def explain(error: exc.SQLAlchemyError) -> Unavailable | None:
    """None for a fault of GroupTalk's own."""
    cause = getattr(error, "orig", None)
    state, words = getattr(cause, "sqlstate", None), str(cause)
    if state in _BY_SQLSTATE:
        return _unusable(f"PostgreSQL refuses: {words.splitlines()[0]}. {_BY_SQLSTATE[state]}")
    for names, remedy in _BY_SQLITE_NAME.items():
        if getattr(cause, "sqlite_errorname", "").startswith(names):
            return _unusable(f"The database's file cannot be used ({words}). {remedy}")
    for sign, message in _BY_WORDS.items():
        if state is None and sign in words:
            return _unusable(message)
    return unreachable() if isinstance(error, _OUTAGES) else None


def unreachable() -> Unavailable:
    return _unusable(
        "The database does not answer. Try again shortly; if this lasts, check GROUPTALK_DATABASE_URL."
    )


def _unusable(message: str) -> Unavailable:
    return Unavailable(message, code="database_unavailable")
