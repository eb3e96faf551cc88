"""Every settable limit. Each is read from `GROUPTALK_` plus its name in capitals."""

from pydantic import ByteSize, Field, PositiveInt

from grouptalk.errors import LimitExceeded
from grouptalk.settings import EnvironmentSettings

MIB = 2**20
GIB = 2**30


class Limits(EnvironmentSettings):
    """Sizes are given in bytes or with a unit, such as `64MiB`."""

    max_image_bytes: ByteSize = Field(ByteSize(64 * MIB), gt=0)
    """One image file."""
    max_pixels: PositiveInt = 80_000_000
    """Pixels of an image that has to be decoded at its full size."""
    max_jpeg_pixels: PositiveInt = 500_000_000
    """Pixels of a JPEG, which is decoded at down to an eighth of its width and height."""

    max_archive_bytes: ByteSize = Field(ByteSize(32 * GIB), gt=0)
    """An archive as it is uploaded."""
    max_unpacked_bytes: ByteSize = Field(ByteSize(64 * GIB), gt=0)
    """All the files of an archive together."""
    max_compression_ratio: PositiveInt = 200
    """How many times its own size an archive or a gzipped file may unpack to, once that is past 64 MiB."""
    max_entries: PositiveInt = 500_000
    """Files and folders in an archive or a dataset."""
    max_captions: PositiveInt = 3_000_000
    """Caption rows in a dataset."""
    max_caption_chars: PositiveInt = 1000
    """One caption in a dataset."""
    max_json_depth: PositiveInt = 32
    """Levels of nesting in a JSON file."""

    def exceeded(self, limit: str, what: str, remedy: str) -> LimitExceeded:
        """The error for an input past the field `limit`; it names the setting that raises the limit."""
        value = getattr(self, limit)
        shown = value.human_readable(separator=" ") if isinstance(value, ByteSize) else f"{value:,}"
        return LimitExceeded(f"{what}; the limit is {shown}. {remedy}, or raise GROUPTALK_{limit.upper()}.")
