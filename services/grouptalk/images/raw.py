"""Finds the picture that a camera developed and put into its raw file."""

import re
from contextlib import suppress
from itertools import islice

from tifffile import COMPRESSION, PHOTOMETRIC, TiffPage

from grouptalk.images import jpeg, tiff
from grouptalk.images.formats import unsupported

_JPEG_START = re.compile(rb"\xff\xd8\xff[\xc0\xc4\xdb\xe0-\xef\xfe]")
_MAX_JPEGS = 64
_MAX_HEADER_BYTES = 2**20
_MAX_HEADER_SEGMENTS = 64
_PREVIEW_TYPES = (0, 1, 0x10001)  # DNG's other subfiles are masks and depth maps


def largest_preview(data: bytes) -> tuple[bytes | TiffPage, int | None]:
    """A JPEG or a page of a TIFF, and the camera's orientation if the preview's own does not hold."""
    pages = _directories(data)
    others = [page for page in pages if not _may_be_jpeg_preview(page)]
    previews: list[tuple[int, int | TiffPage]] = [
        (page.imagewidth * page.imagelength, page) for page in others if _is_preview(page)
    ]
    # Makers keep JPEGs in private places, so they are found by their first bytes.
    taken = {offset for page in others for offset in page.dataoffsets}
    starts = (match.start() for match in _JPEG_START.finditer(data) if match.start() not in taken)
    for start in islice(starts, _MAX_JPEGS):
        frame = jpeg.frame_of(data[start : start + _MAX_HEADER_BYTES], _MAX_HEADER_SEGMENTS)
        if frame and frame.is_read:
            previews.append((frame.pixels, start))
    if not previews:
        raise unsupported("a camera raw file with no preview in JPEG or RGB")
    _, best = max(previews, key=lambda preview: preview[0])
    return data[best:] if isinstance(best, int) else best, tiff.orientation(pages[0]) if pages else None


def _directories(data: bytes) -> list[TiffPage]:
    if data[4:12] == b"ftypcrx ":  # Canon's CR3 has its TIFF tags in a box
        data = data[:_MAX_HEADER_BYTES].partition(b"CMT1")[2]
    elif data.startswith((b"IIR", b"IIU", b"MMOR")):  # Olympus and Panasonic change TIFF's number
        data = (b"II*\0" if data.startswith(b"II") else b"MM\0*") + data[4:_MAX_HEADER_BYTES]
    with suppress(Exception):  # no TIFF, or one of a maker's own kind: its JPEGs are found all the same
        return tiff.directories(data)
    return []


def _may_be_jpeg_preview(page: TiffPage) -> bool:
    """One whole JPEG, and neither a mask nor the sensor's data."""
    is_jpeg = page.compression in (COMPRESSION.OJPEG, COMPRESSION.JPEG)
    is_whole = len(page.dataoffsets) <= 1 and not page.jpegtables
    is_sensor_data = page.photometric in tiff.SENSOR_DATA
    return is_jpeg and is_whole and page.subfiletype in _PREVIEW_TYPES and not is_sensor_data


def _is_preview(page: TiffPage) -> bool:
    is_developed = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR) or (
        page.photometric == PHOTOMETRIC.MINISBLACK and page.is_reduced
    )
    return (
        is_developed and page.subfiletype in _PREVIEW_TYPES and page.bitspersample == 8 and tiff.is_read(page)
    )
