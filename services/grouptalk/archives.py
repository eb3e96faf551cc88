"""Unpacks zip and tar archives within limits, and never outside the destination."""

import bz2
import errno
import gzip
import io
import lzma
import re
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, Literal

from grouptalk.errors import InvalidDataset, UnsupportedFormat
from grouptalk.limits import MIB, Limits
from grouptalk.problems import Problem, ProblemLog, quoted

_ACCEPTED = "Send a zip or a tar archive (.tar, .tar.gz, .tar.bz2 or .tar.xz)."
_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_OTHER_ARCHIVES = {b"7z\xbc\xaf": "7-Zip", b"Rar!": "RAR", b"\x28\xb5\x2f\xfd": "Zstandard"}
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, OSError, ValueError)
_MALFORMED = (NotImplementedError, RecursionError, OverflowError, IndexError)
_CHUNK = MIB
_ANY_RATIO_BELOW = 64 * MIB
_MAX_DEPTH = 32
_ZIP_DIRECTORY_BYTES_PER_ENTRY = 400
_ZIP_ENCRYPTED, _ZIP_UTF8_NAME = 0x1, 0x800


@dataclass(frozen=True)
class _Entry:
    name: str
    kind: Literal["file", "folder", "hard link", "link"]
    size: int
    open: Callable[[], IO[bytes] | None]
    target: str = ""  # of a hard link


def unpack_archive(archive: Path, destination: Path, *, limits: Limits | None = None) -> list[Problem]:
    """Unpack into `destination`, replacing files of the same name. Returns the entries that were left out.

    The bytes decide the format. Raises UnsupportedFormat, InvalidDataset (code `invalid_archive`) or
    LimitExceeded; the caller then removes what was unpacked so far.
    """
    limits = limits or Limits()
    size = archive.stat().st_size
    if size > limits.max_archive_bytes:
        raise limits.exceeded("max_archive_bytes", "The archive is too large", "Send it in parts")
    with archive.open("rb") as file:
        head = file.read(8)
    destination.mkdir(parents=True, exist_ok=True)
    writer = _Writer(destination, size, limits)
    for entry in _zip_entries(archive, limits) if head.startswith(b"PK") else _tar_entries(archive, head):
        writer.write(entry)
    return writer.problems.listed


def check_unpacked_size(unpacked: int, packed: int, limits: Limits) -> None:
    if unpacked > limits.max_unpacked_bytes:
        raise limits.exceeded("max_unpacked_bytes", "The unpacked files are too large", "Send them in parts")
    if unpacked > max(_ANY_RATIO_BELOW, packed * limits.max_compression_ratio):
        what = f"The file unpacks to over {unpacked // max(packed, 1):,} times its size"
        raise limits.exceeded("max_compression_ratio", what, "Send it without compression")


def check_entry_count(entries: int, limits: Limits) -> None:
    if entries > limits.max_entries:
        raise limits.exceeded("max_entries", "There are too many files and folders", "Leave some out")


def is_absolute(name: str) -> bool:
    """On any system; `name` has forward slashes."""
    return bool(re.match(r"/|[A-Za-z]:/", name))


def _invalid(message: str) -> InvalidDataset:
    return InvalidDataset(message, code="invalid_archive")


@contextmanager
def _reading() -> Iterator[None]:
    """Only reads go in here, so that a full disk is not blamed on the archive."""
    try:
        yield
    except (*_DAMAGE, *_MALFORMED) as error:
        raise _invalid(
            f"The archive is damaged or incomplete ({error!s:.200}). Pack and send it again."
        ) from error


class _Writer:
    def __init__(self, destination: Path, archive_size: int, limits: Limits) -> None:
        self.problems = ProblemLog()
        self._destination = destination
        self._archive_size = archive_size
        self._limits = limits
        self._entries = self._bytes = 0
        self._files: set[str] = set()
        self._folders: set[str] = set()

    def write(self, entry: _Entry) -> None:
        name = _inside(entry.name)
        linked = _inside(entry.target) if entry.kind == "hard link" else None
        if linked in self._files and linked != name:  # how tar stores a second name of one file
            source = self._destination / linked
            entry = _Entry(entry.name, "file", source.stat().st_size, lambda: source.open("rb"))
        self._entries += 1
        self._bytes += entry.size
        check_entry_count(self._entries, self._limits)
        check_unpacked_size(self._bytes, self._archive_size, self._limits)
        if entry.kind == "folder":
            return
        if name is None:
            self._leave_out(
                "outside_dataset", entry, "points outside the archive. Pack it by a relative path"
            )
        elif entry.kind != "file":
            self._leave_out("outside_dataset", entry, "is a link or a device. Pack the file itself")
        elif not name or "\0" in name or name.count("/") > _MAX_DEPTH:
            self._leave_out("bad_entry", entry, "has a name that no file can have. Rename it")
        else:
            self._store(entry, name)

    def _store(self, entry: _Entry, name: str) -> None:
        path = self._destination / name
        try:
            self._make_folder(name.rpartition("/")[0])
            path.unlink(missing_ok=True)  # never write through a link, hard or symbolic
            with path.open("xb") as file:
                for chunk in _chunks(entry):
                    file.write(chunk)
        except OSError as error:
            if error.errno not in (
                errno.ENAMETOOLONG,
                errno.EEXIST,
                errno.EISDIR,
                errno.ENOTDIR,
                errno.EILSEQ,
            ):
                raise
            self._leave_out("bad_entry", entry, f"cannot be stored ({error.strerror}). Rename it")
            return
        if name in self._files:
            self.problems.add(
                "duplicate_entry", name, None, "The archive holds it twice; the later one was used."
            )
        self._files.add(name)
        check_entry_count(len(self._files) + len(self._folders), self._limits)  # folders need no entry

    def _make_folder(self, name: str) -> None:
        if name and name not in self._folders:
            self._make_folder(name.rpartition("/")[0])
            path = self._destination / name
            if path.is_symlink():
                raise NotADirectoryError(errno.ENOTDIR, "its folder is a link")
            path.mkdir(exist_ok=True)
            self._folders.add(name)

    def _leave_out(self, code: str, entry: _Entry, reason: str) -> None:
        self.problems.add(code, entry.name, None, f"Left out: the entry {quoted(entry.name)} {reason}.")


def _inside(name: str) -> str | None:
    """The entry's path below the destination, or None when it points elsewhere."""
    name = name.replace("\\", "/")
    parts = [part for part in name.split("/") if part not in ("", ".")]
    return None if is_absolute(name) or ".." in parts else "/".join(parts)


def _chunks(entry: _Entry) -> Iterator[bytes]:
    with _reading(), entry.open() or io.BytesIO() as source:
        while chunk := source.read(_CHUNK):
            yield chunk


class _ZipFileGuard(io.FileIO):
    """zipfile reads the whole directory in one call and builds an object per entry: count them first."""

    def __init__(self, path: Path, limits: Limits) -> None:
        super().__init__(path)
        self.limits: Limits | None = limits

    def read(self, size: int | None = -1) -> bytes:
        if self.limits is None:
            return super().read(size)
        check_entry_count(((size or 0) - MIB) // _ZIP_DIRECTORY_BYTES_PER_ENTRY, self.limits)
        data = super().read(size)
        if data.startswith(b"PK\x01\x02"):
            check_entry_count(data.count(b"PK\x01\x02"), self.limits)
        return data


def _zip_entries(path: Path, limits: Limits) -> Iterator[_Entry]:
    with _reading(), _ZipFileGuard(path, limits) as file, zipfile.ZipFile(file) as archive:
        file.limits = None
        members = archive.infolist()
        check_unpacked_size(sum(member.file_size for member in members), path.stat().st_size, limits)
        if "xl/workbook.xml" in archive.NameToInfo:
            raise UnsupportedFormat(
                "This is an Excel workbook. Save it as CSV, and zip that with the images."
            )
        for member in members:
            if member.flag_bits & _ZIP_ENCRYPTED:
                raise _invalid("The zip is protected by a password. Pack it again without one.")
            # zipfile inflates the other methods without a bound on memory.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                method = zipfile.compressor_names.get(member.compress_type, "an unknown method")  # type: ignore[attr-defined]
                raise UnsupportedFormat(
                    f"The zip is compressed with {method}. Use Deflate, or send a tar archive."
                )
            name = member.filename
            if not member.flag_bits & _ZIP_UTF8_NAME:
                name = _decode_name(name.encode("cp437", "replace"), "cp437", decoded=name)
            is_link = stat.S_ISLNK(member.external_attr >> 16)
            kind: Any = "folder" if name.endswith(("/", "\\")) else "link" if is_link else "file"
            yield _Entry(name, kind, member.file_size, partial(archive.open, member))


def _decode_name(raw: bytes, legacy: str, *, decoded: str | None = None) -> str:
    """macOS and Linux write UTF-8 names without saying so; Windows writes its legacy code page."""
    try:
        name = raw.decode()
    except UnicodeDecodeError:
        return raw.decode(legacy)
    return decoded if decoded is not None and name.isascii() else name


class _TarHeaderGuard:
    """tarfile reads an extended header in one call, however long it says it is."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.seek, self.tell, self.seekable = stream.seek, stream.tell, stream.seekable

    def read(self, size: int) -> bytes:
        if not 0 <= size <= 2 * _CHUNK:
            raise tarfile.ReadError("a header is too long")
        return self._stream.read(size)


def _tar_entries(path: Path, head: bytes) -> Iterator[_Entry]:
    for signature, name in _OTHER_ARCHIVES.items():
        if head.startswith(signature):
            raise UnsupportedFormat(f"This is a {name} archive. {_ACCEPTED}")
    opener = next(
        (opener for signature, opener in _DECOMPRESSORS.items() if head.startswith(signature)), open
    )
    with _reading(), opener(path, "rb") as stream:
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
            if stream.tell() < archive.offset + tarfile.BLOCKSIZE or stream.read(_CHUNK).strip(b"\0"):
                raise tarfile.ReadError("it ends in the middle")


def _tar_entry(archive: tarfile.TarFile, member: tarfile.TarInfo) -> _Entry:
    name, target = (
        _decode_name(text.encode(errors="surrogateescape"), "latin-1")
        for text in (member.name, member.linkname)
    )
    kind: Any = (
        "file"
        if member.isreg()
        else "folder"
        if member.isdir()
        else "hard link"
        if member.islnk()
        else "link"
    )
    return _Entry(name, kind, member.size, partial(archive.extractfile, member), target)
