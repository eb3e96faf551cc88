"""Files that are costly to make, shared by every process that uses the same cache folder."""

import logging
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from grouptalk.errors import EncoderUnavailable

log = logging.getLogger(__name__)


def ensure(path: Path, *, is_whole: Callable[[Path], bool], make: Callable[[Path], None]) -> Path:
    """Return `path`, after making it if it is missing or damaged. Only one process makes it.

    Nothing is written when it is whole, so a filled cache may be read-only.
    """
    try:
        if path.exists() and is_whole(path):
            return path
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f"{path.name}.lock")):
            if path.exists():
                if is_whole(path):  # made by another process while this one waited
                    return path
                log.warning("%s is damaged and is being replaced.", path)
            make(path)
    except OSError as error:
        raise EncoderUnavailable(
            f"Cannot write {path}: {error.strerror or error}. "
            "Set GROUPTALK_CACHE to a writable folder with 4 GB free."
        ) from error
    return path
