"""What the readers of both archive formats give, and the limits that they share."""

import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Literal

from grouptalk.datasets.charsets import Decoded, decode
from grouptalk.errors import InvalidDataset
from grouptalk.limits import MIB, Limits

_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, OSError, ValueError)
_MALFORMED = (NotImplementedError, RecursionError, OverflowError, IndexError)
CHUNK_BYTES = MIB
_ANY_RATIO_BELOW = 64 * MIB

Kind = Literal["file", "folder", "hard link", "link"]


@dataclass(frozen=True)
class Entry:
    name: Decoded
    kind: Kind
    size: int
    open: Callable[[], IO[bytes] | None]
    target: str = ""  # of a hard link


def decode_name(name: bytes, legacy_encoding: str) -> Decoded:
    """A name is too short to tell code pages apart, so each format names its one alternative to UTF-8."""
    return decode(name, [legacy_encoding]) or Decoded(name.decode(errors="replace"), "utf_8", is_guess=False)


def check_unpacked_size(unpacked: int, packed: int, limits: Limits) -> None:
    limits.check("max_unpacked_bytes", unpacked, "The unpacked files are too large", "Send them in parts")
    if unpacked > max(_ANY_RATIO_BELOW, packed * limits.max_compression_ratio):
        what = f"The file unpacks to over {unpacked // max(packed, 1):,} times its size"
        raise limits.exceeded("max_compression_ratio", what, "Send it without compression")


def check_entry_count(entries: int, limits: Limits) -> None:
    limits.check("max_entries", entries, "There are too many files and folders", "Leave some out")


def invalid_archive(message: str) -> InvalidDataset:
    return InvalidDataset(message, code="invalid_archive")


@contextmanager
def reading() -> Iterator[None]:
    """Only reads go in here, so that a full disk is not blamed on the archive."""
    try:
        yield
    except (*_DAMAGE, *_MALFORMED) as error:
        raise invalid_archive(
            f"The archive is damaged or incomplete ({error!s:.200}). Pack and send it again."
        ) from error
