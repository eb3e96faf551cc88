"""Where things lie in the data folder, and how they get there whole."""

import errno
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from grouptalk.data_folder import make_private
from grouptalk.errors import Unavailable

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_SECONDS_TO_TAKE_LOCK = 60
_DISCARDED = ".deleted"


class Home:
    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self.jobs = self.root / "jobs"
        self._scratch = self.root / "tmp"

    def dataset(self, dataset_id: str) -> Path:
        return self.root / "datasets" / dataset_id

    def model(self, name: str) -> Path:
        return self.root / "models" / name

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """An empty folder on the data folder's disk, removed afterwards. Disk errors raise Unavailable."""
        folder = self._scratch / secrets.token_hex(8)
        try:
            with explained_disk_errors():
                make_private(self.root)
                (folder / "files").mkdir(parents=True)
                with FileLock(folder / "lock", thread_local=False):
                    yield folder / "files"
        finally:
            remove_tree(folder)

    def remove_abandoned_scratch(self) -> None:
        """A killed process leaves what it was deleting, and its scratch folders without their locks."""
        for pattern in ("datasets/*", "models/*/*"):
            for folder in self.root.glob(pattern + _DISCARDED):
                remove_tree(folder)
        for folder in self._scratch.glob("*"):
            with suppress(OSError):  # also the time-out of a lock that is held
                if time.time() - folder.stat().st_mtime > _SECONDS_TO_TAKE_LOCK:
                    with FileLock(folder / "lock", blocking=False):
                        remove_tree(folder)


@contextmanager
def explained_disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if is_out_of_space(error):
            raise out_of_space() from error
        raise Unavailable(
            f"The data folder cannot be used: {error.strerror}. Check that GROUPTALK_HOME is writable.",
            code="storage_error",
        ) from error


def is_out_of_space(error: BaseException | None) -> bool:
    """Goes by the text, as safetensors, torch and SQLite report a full disk in errors of their own."""
    signs = [*map(os.strerror, _NO_ROOM), "disk is full"]
    while error is not None:
        if any(sign in str(error) for sign in signs):
            return True
        error = error.__cause__ or error.__context__
    return False


def out_of_space() -> Unavailable:
    return Unavailable(
        "The data folder's disk is full. Delete old datasets or model versions, or give GROUPTALK_HOME "
        "more room, and try again.",
        code="out_of_space",
    )


def remove_tree(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)


def discard(folder: Path) -> None:
    """Remove a stored folder so that whoever still finds it, such as a back-up, has found it whole."""
    with suppress(OSError):
        folder = folder.rename(folder.with_name(folder.name + _DISCARDED))
    remove_tree(folder)


def flush_to_disk(*paths: Path) -> None:
    """So that a power cut cannot leave a committed row with empty files."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
