"""Where the admin key is kept, and how a command on the server's machine comes by it."""

import logging
import os
import secrets
import shlex
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock, Timeout

from grouptalk.data_folder import ADMIN_KEY_FILE, make_private

# For a host in a command's address: where to connect, and the addresses whose listener answers there.
_LOCAL_HOSTS = {
    "localhost": [("127.0.0.1", "127.0.0.1"), ("127.0.0.1", "0.0.0.0"), ("::1", "::1"), ("::1", "::")],
    "127.0.0.1": [("127.0.0.1", "127.0.0.1"), ("127.0.0.1", "0.0.0.0")],
    "::1": [("::1", "::1"), ("::1", "::")],
}

log = logging.getLogger(__name__)


def kept_admin_key(home: Path) -> str:
    """The key in the data folder. The first replica to start makes it, and the others read it."""
    path, fresh = home / ADMIN_KEY_FILE, secrets.token_urlsafe(32)
    try:
        if not read_admin_key(home):
            make_private(home)
            with FileLock(path.with_suffix(".lock")):
                if not read_admin_key(home):
                    draft = path.with_suffix(".new")
                    with open(draft, "w", opener=partial(os.open, mode=0o600)) as file:
                        print(fresh, file=file)
                    draft.replace(path)
        key = read_admin_key(home)
    except OSError as error:
        log.warning("No admin key can be kept in %s (%s). Set GROUPTALK_ADMIN_KEY.", home, error.strerror)
        return fresh
    log.info("Retraining needs the admin key. Read it with: cat %s", shlex.quote(str(path)))
    return key


def read_admin_key(home: Path) -> str:
    path = home / ADMIN_KEY_FILE
    return path.read_text().strip() if path.exists() else ""


@contextmanager
def marked_as_listening(home: Path, address: str, port: int) -> Iterator[None]:
    """Tell commands that this data folder's server has the port. The mark is a lock, so a kill ends it."""
    with ExitStack() as stack:
        with suppress(OSError):  # commands then need GROUPTALK_KEY
            mark = _mark(make_private(home), address, port)
            stack.enter_context(FileLock(mark, timeout=5))
            stack.callback(mark.unlink, missing_ok=True)
        yield


def own_server_address(home: Path, host: str, port: int) -> str | None:
    """The IP address behind `host`, if this data folder's server listens there.

    Any other listener must not get the key, even on this machine: it may be a tunnel, or another user's.
    """
    for address, listener in _LOCAL_HOSTS.get(host, [(host, host)]):
        mark = _mark(home, listener, port)
        with suppress(OSError):
            try:
                if mark.exists():
                    with FileLock(mark, blocking=False):
                        pass
            except Timeout:
                return address
    return None


def _mark(home: Path, address: str, port: int) -> Path:
    """Named after the machine too, since several may share the data folder."""
    return home / "servers" / quote(f"{socket.gethostname()}-{address}-{port}.lock", safe="")
