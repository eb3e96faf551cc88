"""The record of an unfinished run, from which the same command goes on after any kind of stop.

It lies in the data folder and has a line per photo, written down before any output gets the caption.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from grouptalk.data_folder import make_private
from grouptalk.results import CaptionResult, ModelInfo
from grouptalk.settings import Settings
from grouptalk_cli.files import digest, locked, read_if_present
from grouptalk_cli.terminal import tell

FORMAT_VERSION = 1  # part of the file's name, so that a release never reads another's format


class Journal:
    def __init__(self, folder: Path, command: object, *, is_preview: bool) -> None:
        self._is_preview = is_preview
        self._path = folder / f"{digest(command)}.v{FORMAT_VERSION}.log"
        self._results: dict[str, CaptionResult] = {}
        self.model: ModelInfo | None = None

    def __enter__(self) -> Self:
        whole_length = self._read()
        self._file = self._path.open("ab", buffering=0)
        self._file.truncate(whole_length)
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self._file.close()
        if not self._results or (error is None and not self._is_preview):
            self._path.unlink(missing_ok=True)
        elif error is not None:
            tell("Stopped. The same command goes on from here.")

    def recall(self, photo: Path) -> CaptionResult | None:
        """The result from before the stop, unless the photo has changed since."""
        return self._results.get(_identity(photo)) if self._results else None

    def record(self, photo: Path, result: CaptionResult) -> None:
        identity = _identity(photo)
        self._file.write(f"{identity} {result.model_dump_json()}\n".encode())
        self._results[identity] = result

    def _read(self) -> int:
        """Load the whole lines and return their length: a kill can cut the last one."""
        length = 0
        for line in read_if_present(self._path).split(b"\n")[:-1]:
            identity, _, body = line.partition(b" ")
            try:
                result = CaptionResult.model_validate_json(body)
            except ValidationError:
                break
            self._results[identity.decode(errors="replace")] = result
            self.model = result.model
            length += len(line) + 1
        return length


@contextmanager
def locked_journal(
    target: object, command: object, refusal: str, *, is_preview: bool = False
) -> Iterator[Journal]:
    """`target` is what the run writes, and `command` all that decides the captions.

    A preview's results stay for the run that writes them.
    """
    folder = make_private(Settings().home) / "caption-runs"
    lock = locked(folder / f"{digest(target)}.lock", refusal)
    with lock, Journal(folder, command, is_preview=is_preview) as journal:
        yield journal


def _identity(photo: Path) -> str:
    status = photo.stat()
    return digest([photo.absolute(), status.st_size, status.st_mtime_ns])
