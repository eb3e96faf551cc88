"""Decodes a JPEG at a reduced size, and rescues one whose end is missing or wrong."""

import re
import struct
from collections.abc import Iterator
from io import BytesIO
from itertools import islice
from typing import NamedTuple

import numpy as np
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from grouptalk.errors import UnreadableImage
from grouptalk.images.cropping import Extent
from grouptalk.images.formats import unsupported

_MARKER = re.compile(rb"\xff([\xc0-\xcf\xd9-\xfe])")
_ANY_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # but a restart, which lies within a scan
_BETWEEN_SCANS = b"\xc4\xcc\xda\xdb\xdd"  # tables, and the next scan
_START_OF_FRAME = b"\xc0\xc1\xc2\xc3\xc5\xc6\xc7\xc9\xca\xcb\xcd\xce\xcf"
_HUFFMAN_FRAMES, _ARITHMETIC_FRAMES = b"\xc0\xc1\xc2", b"\xc9\xca"
_START_OF_SCAN = b"\xda"
_END_OF_IMAGE = b"\xd9"
_MAX_SCANS = 100  # encoders write about ten; each one costs a pass over the whole image
_LAST_COEFFICIENT = 63
_BLOCK_ROWS = 17  # 16, and one that colour bleeds into


class Reduced(NamedTuple):
    image: Image.Image
    extent: Extent  # of the whole picture: the size of `image` was rounded up, and it may lack rows
    truncated: bool


class Frame(NamedTuple):
    marker: bytes
    bits: int
    pixels: int

    @property
    def is_read(self) -> bool:
        return self.bits == 8 and self.marker in _HUFFMAN_FRAMES + _ARITHMETIC_FRAMES


class _Scan(NamedTuple):
    components: bytes
    last_coefficient: int
    start: int


def frame_of(data: bytes, max_segments: int | None = None) -> Frame | None:
    for marker, start, stop in islice(_segments(data), max_segments):
        if marker in _START_OF_FRAME and stop - start > 8 and stop - start == 8 + 3 * data[start + 7]:
            bits, height, width = struct.unpack_from(">BHH", data, start + 2)
            return Frame(marker, bits, width * height)
    return None


def open_jpeg(data: bytes) -> JpegImageFile:
    """Read the header alone. An MPO is read as a JPEG."""
    frame = frame_of(data)
    if frame and not frame.is_read:
        raise unsupported(
            f"a {frame.bits}-bit JPEG" if frame.bits != 8 else "a lossless or hierarchical JPEG"
        )
    image = JpegImageFile(BytesIO(data))
    if frame and frame.marker in _ARITHMETIC_FRAMES:
        image.decodermaxblock = len(data)  # libjpeg cannot pause in these
    return image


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
    drafted = image.draft(None, (size, size))
    extent = drafted[1][2:] if drafted else image.size
    try:
        image.load()
    except OSError:
        end = _end_of_scans(data, several=buffered_bytes(image, data) > 0)
        image.close()  # frees the decoder's buffers before the second try
        rescued, has_all_rows = _rescue(data[:end], size, scans)
        # Samsung's panoramas have a trailer in place of the end marker.
        return Reduced(rescued, extent, truncated=not (has_all_rows and data.endswith(b"SEFT")))
    return Reduced(image, extent, truncated=False)


def _end_of_scans(data: bytes, *, several: bool) -> int:
    """Where the first marker stands that cannot belong to the picture."""
    position = next((scan.start for scan in _scans(data)), len(data))
    while marker := _ANY_MARKER.search(data, position):
        if not several or marker[0][1] not in _BETWEEN_SCANS:
            return marker.start()
        position = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
    return len(data)


def _rescue(data: bytes, size: int, scans: list[_Scan]) -> tuple[Image.Image, bool]:
    """The rows that are there, and whether that is all of them."""
    # Given an end marker, libjpeg paints what is missing a flat grey.
    image = open_jpeg(data + b"\xff" + _END_OF_IMAGE)
    full_height = image.height
    image.draft(None, (size, size))
    image.load()
    rows = np.asarray(image).reshape(image.height, -1)
    painted = np.flatnonzero((rows.min(axis=1) < 127) | (rows.max(axis=1) > 128))
    height = int(painted[-1]) + 1 if painted.size else 0
    # A progressive file that ends early covers the whole frame, but with a blur.
    brightness = image.layer[0][0]
    has_detail = any(
        brightness in scan.components
        and scan.last_coefficient == _LAST_COEFFICIENT
        and scan.start < len(data)
        for scan in scans
    )
    if height < image.height / 2 or (scans and not has_detail):
        raise UnreadableImage(
            "The JPEG is truncated or damaged, and most of the picture is missing. Send the whole file."
        )
    if height < image.height:  # the last row of blocks is grey in part
        height = max(1, height - _BLOCK_ROWS * image.height // full_height)
    return image.crop((0, 0, image.width, height)), height == image.height


def _scans(data: bytes) -> Iterator[_Scan]:
    for marker, start, stop in _segments(data):
        if marker == _START_OF_SCAN and start + 8 <= stop:
            yield _Scan(
                components=data[start + 3 : stop - 3 : 2], last_coefficient=data[stop - 2], start=stop
            )


def _segments(data: bytes) -> Iterator[tuple[bytes, int, int]]:
    """Each marker, with the range of its length and contents."""
    position = 2
    while (marker := _MARKER.search(data, position)) and marker[1] != _END_OF_IMAGE:
        start = marker.end()
        position = start + int.from_bytes(data[start : start + 2])
        if position <= len(data):
            yield marker[1], start, position
