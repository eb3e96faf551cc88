"""Reading and replacing a user's files, so that no kind of stop leaves half of one."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout

from grouptalk.errors import Conflict


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` when the block ends well."""
    # One name per target, so that the next run takes away what a killed one left.
    draft = path.with_name(f".grouptalk-{digest(path.name)}.tmp")
    try:
        draft.unlink(missing_ok=True)
        with draft.open("xb") as file:
            yield file
            if path.exists():
                shutil.copymode(path, draft)
                file.flush()
                os.fsync(file.fileno())  # the old content may be the only copy of someone's work
        draft.replace(path)
    except OSError as error:
        if error.filename == str(draft):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        if os.path.lexists(draft):
            draft.unlink()


def read_if_present(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""


def absolute(path: Path) -> Path:
    """Without `..`, and with its links as they are."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def digest(value: object) -> str:
    """A name for a file or folder that stands for `value`."""
    return hashlib.sha256(json.dumps(value, default=str, sort_keys=True).encode()).hexdigest()[:32]


@contextmanager
def locked(path: Path, refusal: str) -> Iterator[None]:
    """Keeps a second command from doing the same work at once."""
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(path, timeout=0))
        except Timeout:
            raise Conflict(refusal) from None
        yield
