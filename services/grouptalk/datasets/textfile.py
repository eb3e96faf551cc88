"""Caption files as text, whatever tool saved them."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from grouptalk.datasets.archives import check_unpacked_size
from grouptalk.datasets.charsets import decode
from grouptalk.errors import InvalidDataset
from grouptalk.limits import Limits

MAX_LINE_CHARS = 2**17
MAX_JSON_CHARS = 2**22  # of a line or a value: records may hold embeddings or a thumbnail
_SAMPLE_BYTES = 2**22
# A sample must not end inside a character. An ASCII byte at a multiple of four ends one.
_WHOLE_CHARACTERS = re.compile(rb"(?s)(?:....)*...[\0-\x7f]")


class BrokenFile(InvalidDataset):
    """A caption file cannot be read beyond `line`."""

    code = "unreadable_file"

    def __init__(self, message: str, line: int | None = None, *, code: str | None = None) -> None:
        super().__init__(message, code=code)
        self.line = line


class TextFile:
    """A text file, gzipped or not, that is read in bounded pieces."""

    def __init__(self, path: Path, limits: Limits) -> None:
        self._path = path
        self._limits = limits
        self._encoding: str | None = None
        self.guessed_encoding: str | None = None
        self.fault: BrokenFile | None = None

    def pieces(self, size: int) -> Iterator[tuple[int, str]]:
        """Each line with its number and its end; one of more than `size` characters comes in pieces."""
        number, unpacked = 1, 0
        try:
            with self._path.open("rb") as file:
                packed = self._path.stat().st_size if file.peek(2).startswith(b"\x1f\x8b") else None
                with self._decoded(file if packed is None else gzip.GzipFile(fileobj=file)) as text:  # type: ignore[arg-type]
                    while piece := text.readline(size):
                        if packed is not None:
                            unpacked += len(piece) + 64  # empty lines take time too
                            check_unpacked_size(unpacked, packed, self._limits)
                        yield number, piece.lstrip("\ufeff")  # invisible, and first in each joined file
                        number += piece.endswith("\n")
        except UnicodeError as error:
            message = "From about this line on, the file has another encoding. Save all of it as UTF-8."
            raise BrokenFile(message, number) from error
        except (OSError, EOFError, zlib.error) as error:
            reason = getattr(error, "strerror", None) or error
            raise BrokenFile(f"Cannot read the file: {reason}. Save it again.", number) from error

    def lines(self, max_chars: int = MAX_LINE_CHARS) -> Iterator[tuple[int, str]]:
        """Each line with its number, without its end.

        A fault ends the lines and is kept in `fault`, so that a reader that looks ahead loses no rows to it.
        """
        try:
            for number, piece in self.pieces(max_chars + 1):
                if len(line := piece.removesuffix("\n")) > max_chars:
                    message = (
                        f"The line has over {max_chars:,} characters; the rest of the file was not read."
                    )
                    raise BrokenFile(message, number)
                yield number, line
        except BrokenFile as error:
            self.fault = error

    def _decoded(self, file: IO[bytes]) -> io.TextIOWrapper:
        if self._encoding is None:
            decoded = decode(_sample(file))
            if decoded is None:
                raise BrokenFile("The file is not text. Save the captions as CSV in UTF-8.")
            self._encoding = decoded.encoding
            self.guessed_encoding = decoded.encoding if decoded.is_guess else None
        return io.TextIOWrapper(file, self._encoding)


def _sample(file: IO[bytes]) -> bytes:
    sample = file.read(_SAMPLE_BYTES)
    file.seek(0)
    end = _WHOLE_CHARACTERS.match(sample, _SAMPLE_BYTES - 2**14) if len(sample) == _SAMPLE_BYTES else None
    return sample[: end.end()] if end else sample
