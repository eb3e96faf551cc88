"""Cuts a region of the upright picture out of pixels that are still as stored, and may be reduced."""

import math

from PIL import Image

from grouptalk.errors import UnreadableImage
from grouptalk.region import Region

Extent = tuple[float, float]  # width and height
Box = tuple[float, float, float, float]

# EXIF orientations, by what turns the upright picture back into the stored one.
_MIRRORED, _FLIPPED, _TRANSPOSED = (2, 3, 6, 7), (3, 4, 7, 8), (5, 6, 7, 8)


def upright_size(width: int, height: int, orientation: int) -> tuple[int, int]:
    return (height, width) if orientation in _TRANSPOSED else (width, height)


def crop(
    image: Image.Image, extent: Extent, region: Region, upright: tuple[int, int], orientation: int
) -> tuple[Image.Image, Box]:
    """The pixels that the region touches, so that no others bleed in, and its exact place among them.

    `extent` is the whole picture's size in pixels of `image`, which may lack its last rows.
    """
    region.check_within(*upright)
    width, height = upright
    x, y, across, down = region
    if orientation in _MIRRORED:
        x = width - x - across
    if orientation in _FLIPPED:
        y = height - y - down
    if orientation in _TRANSPOSED:
        x, y, across, down, width, height = y, x, down, across, height, width
    left, right = x * extent[0] / width, (x + across) * extent[0] / width
    top, bottom = y * extent[1] / height, (y + down) * extent[1] / height
    if (top + bottom) / 2 > image.height:
        raise UnreadableImage("The file's end is missing, and with it the region. Send the whole file.")
    bottom, column, row = min(bottom, image.height), math.floor(left), math.floor(top)
    part = image.crop((column, row, math.ceil(right), math.ceil(bottom)))
    return part, (left - column, top - row, right - column, bottom - row)
