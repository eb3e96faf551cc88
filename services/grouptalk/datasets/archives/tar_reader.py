"""The entries of a tar archive, compressed or not."""

import bz2
import gzip
import lzma
import tarfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

from grouptalk.datasets.archives.entries import CHUNK_BYTES, Entry, Kind, decode_name, reading
from grouptalk.errors import UnsupportedFormat

_ACCEPTED = "Send a zip or a tar archive (.tar, .tar.gz, .tar.bz2 or .tar.xz)."
_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_KINDS: dict[bytes, Kind] = {tarfile.DIRTYPE: "folder", tarfile.LNKTYPE: "hard link"}
_OTHER_ARCHIVES = {b"7z\xbc\xaf": "7-Zip", b"Rar!": "RAR", b"\x28\xb5\x2f\xfd": "Zstandard"}


class _TarHeaderGuard:
    """tarfile reads an extended header in one call, however long it says it is."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.seek, self.tell, self.seekable = stream.seek, stream.tell, stream.seekable

    def read(self, size: int) -> bytes:
        if not 0 <= size <= 2 * CHUNK_BYTES:
            raise tarfile.ReadError("a header is too long")
        return self._stream.read(size)


def tar_entries(path: Path, head: bytes) -> Iterator[Entry]:
    for signature, name in _OTHER_ARCHIVES.items():
        if head.startswith(signature):
            raise UnsupportedFormat(f"This is a {name} archive. {_ACCEPTED}")
    opener = next(
        (opener for signature, opener in _DECOMPRESSORS.items() if head.startswith(signature)), open
    )
    with reading(), opener(path, "rb") as stream:
        if stream.read(tarfile.BLOCKSIZE)[257:262] != b"ustar":
            what = "not an archive" if head else "empty"
            raise UnsupportedFormat(
                f"The file is {what}. {_ACCEPTED} It holds the images and their captions."
            )
        stream.seek(0)
        guard: Any = _TarHeaderGuard(stream)
        with tarfile.open(fileobj=guard, mode="r:", encoding="utf-8") as archive:
            while member := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]  # tarfile would keep every header
                if member.size < 0:
                    raise tarfile.ReadError("an entry has a negative size")
                yield _tar_entry(archive, member)
            # tarfile takes a missing or damaged header for the end of the archive.
            if stream.tell() < archive.offset + tarfile.BLOCKSIZE or stream.read(CHUNK_BYTES).strip(b"\0"):
                raise tarfile.ReadError("it ends in the middle")


def _tar_entry(archive: tarfile.TarFile, member: tarfile.TarInfo) -> Entry:
    extract = partial(archive.extractfile, member)
    name, target = (
        decode_name(text.encode(errors="surrogateescape"), "latin_1")
        for text in (member.name, member.linkname)
    )
    kind = "file" if member.isreg() else _KINDS.get(member.type, "link")
    return Entry(name, kind, member.size, extract, target.text)
