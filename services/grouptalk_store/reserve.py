"""Room that is set aside beside a SQLite database, which needs some even to be read or to delete a row."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from grouptalk.limits import MIB

_SIZE = MIB


class Reserve:
    def __init__(self, database_file: Path) -> None:
        self._file = database_file.with_name(f"{database_file.name}.reserve")

    def refill(self) -> None:
        with suppress(OSError):
            if not self._file.exists() and self._free_bytes() > 2 * _SIZE:
                self._file.write_bytes(os.urandom(_SIZE))  # zeros take no room on a disk that compresses

    def release(self) -> None:
        with suppress(OSError):
            self._file.unlink()

    def disk_is_full(self) -> bool:
        with suppress(OSError):
            return self._free_bytes() < _SIZE / 16
        return False

    def _free_bytes(self) -> int:
        return shutil.disk_usage(self._file.parent).free
