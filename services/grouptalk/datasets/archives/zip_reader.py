"""The entries of a zip."""

import io
import stat
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from grouptalk.datasets.archives.entries import (
    Entry,
    Kind,
    check_entry_count,
    check_unpacked_size,
    decode_name,
    invalid_archive,
    reading,
)
from grouptalk.errors import UnsupportedFormat
from grouptalk.limits import MIB, Limits

_ZIP_DIRECTORY_BYTES_PER_ENTRY = 400
_ZIP_ENCRYPTED, _ZIP_UTF8_NAME = 0x1, 0x800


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


def zip_entries(path: Path, limits: Limits) -> Iterator[Entry]:
    with reading(), _ZipFileGuard(path, limits) as file, zipfile.ZipFile(file) as archive:
        file.limits = None
        members = archive.infolist()
        check_unpacked_size(sum(member.file_size for member in members), path.stat().st_size, limits)
        if "xl/workbook.xml" in archive.NameToInfo:
            raise UnsupportedFormat(
                "This is an Excel workbook. Save it as CSV, and zip that with the images."
            )
        for member in members:
            if member.flag_bits & _ZIP_ENCRYPTED:
                raise invalid_archive("The zip is protected by a password. Pack it again without one.")
            # zipfile inflates the other methods without a bound on memory.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                method = zipfile.compressor_names.get(member.compress_type, "an unknown method")  # type: ignore[attr-defined]
                raise UnsupportedFormat(
                    f"The zip is compressed with {method}. Use Deflate, or send a tar archive."
                )
            # macOS and Linux write UTF-8 names without saying so, and zipfile then takes them for cp437.
            taken_for = "utf-8" if member.flag_bits & _ZIP_UTF8_NAME else "cp437"
            name = decode_name(member.filename.encode(taken_for), "cp437")
            is_link = stat.S_ISLNK(member.external_attr >> 16)
            kind: Kind = "folder" if name.text.endswith(("/", "\\")) else "link" if is_link else "file"
            yield Entry(name, kind, member.file_size, partial(archive.open, member))
