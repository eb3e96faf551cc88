"""Decodes a JPEG at a reduced size, and rescues one whose end is missing."""

import re
from collections.abc import Iterator
from io import BytesIO
from itertools import islice
from typing import NamedTuple

import numpy as np
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from grouptalk.errors import UnreadableImage

_MARKER = re.compile(rb"\xff([\xc0-\xcf\xd9-\xfe])")
_START_OF_SCAN = b"\xda"
_END_OF_IMAGE = b"\xd9"
_MAX_SCANS = 100  # encoders write about ten; each one costs a pass over the whole image
_LAST_COEFFICIENT = 63
_BLOCK_ROWS = 17  # 16, and one that colour bleeds into


Box = tuple[float, float, float, float]


class Reduced(NamedTuple):
    image: Image.Image
    box: Box | None  # the picture within `image`, whose size was rounded up
    truncated: bool


class _Scan(NamedTuple):
    components: bytes
    last_coefficient: int


def buffered_bytes(image: JpegImageFile, data: bytes) -> int:
    """The memory that libjpeg needs at any scale: a JPEG in several scans is held whole, as coefficients."""
    first = next(_scans(data), None)
    if first is None or (len(first.components) == image.layers and not image.info.get("progressive")):
        return 0
    samples = [across * down for _, across, down, _ in image.layer]
    return 2 * image.width * image.height * sum(samples) // max(samples)


def load_reduced(image: JpegImageFile, data: bytes, size: int) -> Reduced:
    """Decode to at least `size` pixels a side."""
    scans = list(islice(_scans(data), _MAX_SCANS + 1)) if image.info.get("progressive") else []
    if len(scans) > _MAX_SCANS:
        raise UnreadableImage(f"The JPEG has more than {_MAX_SCANS} scans. Save it again as a plain JPEG.")
    try:
        drafted = image.draft(None, (size, size))
        image.load()
    except OSError as error:
        if "truncated" not in str(error):
            raise
        image.close()  # frees the decoder's buffers before the second try
        return Reduced(_rescue(data, size, scans), None, truncated=True)
    return Reduced(image, drafted[1] if drafted else None, truncated=False)


def _rescue(data: bytes, size: int, scans: list[_Scan]) -> Image.Image:
    # Given an end marker, libjpeg paints what is missing a flat grey.
    image = JpegImageFile(BytesIO(data + b"\xff" + _END_OF_IMAGE))
    full_height = image.height
    image.draft(None, (size, size))
    image.load()
    rows = np.asarray(image).reshape(image.height, -1)
    painted = np.flatnonzero((rows.min(axis=1) < 127) | (rows.max(axis=1) > 128))
    height = int(painted[-1]) + 1 if painted.size else 0
    # A progressive file that ends early covers the whole frame, but with a blur.
    brightness = image.layer[0][0]
    has_detail = any(brightness in s.components and s.last_coefficient == _LAST_COEFFICIENT for s in scans)
    if height < image.height / 2 or (scans and not has_detail):
        raise UnreadableImage(
            "The JPEG is truncated, and most of the picture is missing. Send the whole file."
        )
    if height < image.height:  # the last row of blocks is grey in part
        height = max(1, height - _BLOCK_ROWS * image.height // full_height)
    return image.crop((0, 0, image.width, height))


def _scans(data: bytes) -> Iterator[_Scan]:
    position = 2
    while (marker := _MARKER.search(data, position)) and marker[1] != _END_OF_IMAGE:
        start = marker.end()
        position = start + int.from_bytes(data[start : start + 2])
        if marker[1] == _START_OF_SCAN and start + 8 <= position <= len(data):
            yield _Scan(components=data[start + 3 : position - 3 : 2], last_coefficient=data[position - 2])
