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
    """Levels of nesting in a JSON file or body."""

    max_body_bytes: ByteSize = Field(ByteSize(96 * MIB), gt=0)
    """A request with one image: room for the largest one as base64."""
    max_batch_bytes: ByteSize = Field(ByteSize(256 * MIB), gt=0)
    """A request with several images."""
    max_fields_bytes: ByteSize = Field(ByteSize(2 * MIB), gt=0)
    """What a request holds beside its images: options, texts, or a JSON body without an image."""
    max_batch_images: PositiveInt = 128
    max_rank_texts: PositiveInt = 1000
    max_text_chars: PositiveInt = 1000
    """One text sent to be ranked."""
    max_queue_photos: PositiveInt = 128
    """Photos that wait or are in work in one gateway. To a single photo, a batch counts as one."""
    max_wait_seconds: PositiveInt = 15
    """How long a request waits for its model to load and for its turn."""
    max_queue_bytes: ByteSize = Field(ByteSize(256 * MIB), gt=0)
    """Uploads that one gateway holds in memory."""
    max_requests_per_minute: PositiveInt = 12_000
    """For each API key, in one gateway."""
    client_timeout_seconds: PositiveInt = 30
    """How long a client may stall while it sends or reads, and how long an idle connection is kept."""

    def check(self, limit: str, amount: int, what: str, remedy: str) -> None:
        if amount > getattr(self, limit):
            raise self.exceeded(limit, what, remedy)

    def exceeded(self, limit: str, what: str, remedy: str) -> LimitExceeded:
        """The error for an input past the field `limit`; it names the setting that raises the limit."""
        value = getattr(self, limit)
        shown = value.human_readable(separator=" ") if isinstance(value, ByteSize) else f"{value:,}"
        return LimitExceeded(f"{what}; the limit is {shown}. {remedy}, or raise GROUPTALK_{limit.upper()}.")
