"""Unpacks zip and tar archives within limits, and never outside the destination."""

from grouptalk.datasets.archives.entries import check_entry_count, check_unpacked_size
from grouptalk.datasets.archives.unpack import is_absolute, unpack_archive, unpack_archives

__all__ = ["check_entry_count", "check_unpacked_size", "is_absolute", "unpack_archive", "unpack_archives"]
