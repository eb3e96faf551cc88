"""Writes an archive's entries below a folder."""

import errno
import io
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from grouptalk.datasets.archives.entries import (
    CHUNK_BYTES,
    Entry,
    check_entry_count,
    check_unpacked_size,
    reading,
)
from grouptalk.datasets.archives.tar_reader import tar_entries
from grouptalk.datasets.archives.zip_reader import zip_entries
from grouptalk.datasets.charsets import explain_guess
from grouptalk.datasets.problems import ProblemLog, quoted
from grouptalk.errors import InvalidDataset, UnsupportedFormat
from grouptalk.limits import Limits

_MAX_DEPTH = 32
_FAULTS_OF_THE_NAME = (errno.ENAMETOOLONG, errno.EEXIST, errno.EISDIR, errno.ENOTDIR, errno.EILSEQ)


def unpack_archive(archive: Path, destination: Path, *, limits: Limits | None = None) -> ProblemLog:
    """Unpack into `destination`, replacing files of the same name. Returns the entries' problems.

    The bytes decide the format. Raises UnsupportedFormat, InvalidDataset (code `invalid_archive`) or
    LimitExceeded; the caller then removes what was unpacked so far.
    """
    limits = limits or Limits()
    size = archive.stat().st_size
    limits.check("max_archive_bytes", size, "The archive is too large", "Send it in parts")
    destination.mkdir(parents=True, exist_ok=True)
    writer = _Writer(destination, size, limits)
    for entry in _entries(archive, limits):
        writer.write(entry)
    return writer.problems


def unpack_archives(
    folders: Mapping[Path, str], destination: Path, packed_size: int, limits: Limits
) -> ProblemLog:
    """Unpack each archive into its folder below `destination`. The limits hold for all together."""
    writer = _Writer(destination, packed_size, limits)
    for archive, folder in folders.items():
        try:
            for entry in _entries(archive, limits):
                writer.write(entry, f"{folder}/")
        except (InvalidDataset, UnsupportedFormat) as error:
            raise type(error)(f"{quoted(archive.name)}: {error.message}", code=error.code) from error
    return writer.problems


def _entries(archive: Path, limits: Limits) -> Iterator[Entry]:
    with archive.open("rb") as file:
        head = file.read(8)
    is_zip = head.startswith((b"PK\x03\x04", b"PK\x05\x06"))
    return zip_entries(archive, limits) if is_zip else tar_entries(archive, head)


def is_absolute(name: str) -> bool:
    """On any system; `name` has forward slashes."""
    return bool(re.match(r"/|[A-Za-z]:/", name))


class _Writer:
    def __init__(self, destination: Path, archive_size: int, limits: Limits) -> None:
        self.problems = ProblemLog()
        self._destination = destination
        self._archive_size = archive_size
        self._limits = limits
        self._entries = self._bytes = 0
        self._files: set[str] = set()
        self._folders: set[str] = set()

    def write(self, entry: Entry, folder: str = "") -> None:
        name = _inside(entry.name.text, folder)
        linked = _inside(entry.target, folder) if entry.kind == "hard link" else None
        if linked in self._files and linked != name:  # how tar stores a second name of one file
            source = self._destination / linked
            entry = Entry(entry.name, "file", source.stat().st_size, lambda: source.open("rb"))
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

    def _store(self, entry: Entry, name: str) -> None:
        path = self._destination / name
        try:
            self._make_folder(name.rpartition("/")[0])
            path.unlink(missing_ok=True)  # never write through a link, hard or symbolic
            with path.open("xb") as file:
                for chunk in _chunks(entry):
                    file.write(chunk)
        except OSError as error:
            if error.errno not in _FAULTS_OF_THE_NAME:
                raise
            self._leave_out("bad_entry", entry, f"cannot be stored ({error.strerror}). Rename it")
            return
        if name in self._files:
            self.problems.add(
                "duplicate_entry", name, None, "The archive holds it twice; the later one was used."
            )
        if entry.name.is_guess:
            self.problems.add("guessed_encoding", name, None, explain_guess("Its name", entry.name.encoding))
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

    def _leave_out(self, code: str, entry: Entry, reason: str) -> None:
        name = entry.name.text
        self.problems.add(code, name, None, f"Left out: the entry {quoted(name)} {reason}.")


def _inside(name: str, folder: str) -> str | None:
    """The entry's path below the destination, or None when it points elsewhere."""
    name = name.replace("\\", "/")
    parts = [part for part in name.split("/") if part not in ("", ".")]
    return None if is_absolute(name) or ".." in parts else folder + "/".join(parts)


def _chunks(entry: Entry) -> Iterator[bytes]:
    with reading(), entry.open() or io.BytesIO() as source:
        while chunk := source.read(CHUNK_BYTES):
            yield chunk
