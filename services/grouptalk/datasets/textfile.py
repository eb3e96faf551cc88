"""Caption files as text, whatever tool saved them."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import charset_normalizer

from grouptalk.datasets.archives import check_unpacked_size
from grouptalk.errors import InvalidDataset
from grouptalk.limits import Limits

MAX_LINE_CHARS = 2**17
MAX_JSON_CHARS = 2**22  # of a line or a value: records may hold embeddings or a thumbnail
_SAMPLE_BYTES = 256 * 1024
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
# What other code pages turn into when they are read as cp1252.
_NOT_WESTERN = re.compile(r"[À-ÿ]{4}|[a-z][Žƒˆ‰‡Ÿ\ufffd]|[a-z][¹³¿][a-z]")
_LEGACY_ENCODINGS = [
    "cp1250",
    "cp1251",
    "cp1253",
    "cp1255",
    "cp1256",
    "mac_roman",
    "cp932",
    "gb18030",
    "cp949",
]
_BINARY = re.compile(rb"[\0-\x08]")
_STRAY_BYTES = "grouptalk.cp1252"


def _as_cp1252(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeDecodeError):
        raise error
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(_STRAY_BYTES, _as_cp1252)  # rows that a Windows tool added to a UTF-8 file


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
                        yield number, piece.lstrip("\ufeff")  # joined files have a mark in the middle
                        number += piece.endswith("\n")
        except (OSError, EOFError, zlib.error, UnicodeError) as error:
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
        sample = file.read(_SAMPLE_BYTES)
        file.seek(0)
        encoding = self._encoding(sample)
        return io.TextIOWrapper(file, encoding, errors=_STRAY_BYTES if encoding == "utf-8" else "replace")

    def _encoding(self, sample: bytes) -> str:
        for mark, encoding in _MARKS.items():
            if sample.startswith(mark):
                return encoding
        even, odd = sample[::2].count(0), sample[1::2].count(0)
        if abs(even - odd) > len(sample) / 16:
            return "utf-16-be" if even > odd else "utf-16-le"
        if len(_BINARY.findall(sample[:1024].rstrip(b"\0"))) > 8:
            raise BrokenFile("The file is not text. Save the captions as CSV in UTF-8.")
        as_utf8 = sample.decode(errors="replace")
        invalid = as_utf8.count("\ufffd")
        if invalid <= len(as_utf8) - len(as_utf8.encode("ascii", "ignore")) - invalid:
            return "utf-8"
        # Detectors often take short Western text for something else, so they are asked only about the rest.
        if _NOT_WESTERN.search(sample.decode("cp1252", "replace")):
            guess = charset_normalizer.from_bytes(sample, cp_isolation=_LEGACY_ENCODINGS).best()
            self.guessed_encoding = guess.encoding if guess else "cp1252"
        return self.guessed_encoding or "cp1252"
