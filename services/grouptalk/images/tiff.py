"""Reads TIFF. tifffile knows every layout of samples, and Pillow the colours of faxes, JPEG and Lab."""

import logging
import math
import struct
from io import BytesIO
from itertools import islice
from typing import Literal

import numpy as np
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import TiffImageFile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from grouptalk.errors import UnreadableImage
from grouptalk.images import samples
from grouptalk.images.formats import unsupported

SENSOR_DATA = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
_MAX_DIRECTORIES = 16
_MODES: dict[int, samples.Mode] = {
    PHOTOMETRIC.MINISWHITE: "L",
    PHOTOMETRIC.MINISBLACK: "L",
    PHOTOMETRIC.RGB: "RGB",
    PHOTOMETRIC.PALETTE: "RGB",
    PHOTOMETRIC.SEPARATED: "CMYK",
}
_ALPHAS: dict[int, Literal["straight", "premultiplied"]] = {
    EXTRASAMPLE.ASSOCALPHA: "premultiplied",
    EXTRASAMPLE.UNASSALPHA: "straight",
}
# The others hold files with sizes of their own, which tifffile would decode past our limits.
_PLAIN_COMPRESSIONS = {"NONE", "LZW", "ADOBE_DEFLATE", "DEFLATE", "PACKBITS", "LZMA", "ZSTD"}
_PILLOW_COMPRESSIONS = _PLAIN_COMPRESSIONS | {"CCITTRLE", "CCITTFAX3", "CCITTFAX4", "OJPEG", "JPEG"}

logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # it reports each odd tag


def directories(data: bytes) -> list[TiffPage]:
    """The first few pages, each followed by those that hang from it."""
    file = TiffFile(BytesIO(data), is_lsm=False, is_ndpi=False, is_scanimage=False)  # these read all pages
    pages = (page.aspage() for page in islice(file.pages, _MAX_DIRECTORIES))
    found = [each.aspage() for page in pages for each in (page, *islice(page.pages or (), _MAX_DIRECTORIES))]
    if not found:
        raise ValueError("it has no pages")
    return found


def pictures(pages: list[TiffPage]) -> list[TiffPage]:
    """Without thumbnails and masks. A camera's raw file has none, only previews."""
    if any(page.photometric in SENSOR_DATA for page in pages):
        return []
    whole = [page for page in pages if page.imagewidth and not (page.is_reduced or page.is_mask)]
    if pages[0].is_dng or ExifTags.Base.Make in pages[0].tags:
        # Some makers leave their sensor's data unlabelled.
        return [page for page in whole if ExifTags.Base.PhotometricInterpretation in page.tags]
    return whole or pages[:1]


def orientation(page: TiffPage) -> int | None:
    value = page.tags.valueof(ExifTags.Base.Orientation)
    return int(value) if isinstance(value, int) else None


def is_read(page: TiffPage) -> bool:
    return _name(page.compression, COMPRESSION) in _PILLOW_COMPRESSIONS


def bytes_needed(page: TiffPage) -> int:
    """For all the samples, and for one strip or tile while it is unpacked."""
    unpacking = 0 if page.is_contiguous else math.prod(page.chunks)
    return (page.size + unpacking) * (page.dtype.itemsize if page.dtype else 1)


def load(page: TiffPage, data: bytes, size: int) -> Image.Image:
    """As it is stored, not yet upright."""
    compression = _name(page.compression, COMPRESSION)
    if not is_read(page):
        raise unsupported(f"a TIFF with the compression {compression}")
    if not page.dataoffsets or max(page.dataoffsets) >= len(data):
        raise UnreadableImage("The TIFF image is incomplete. Save or download it again.")
    mode = _MODES.get(page.photometric)
    if mode and compression in _PLAIN_COMPRESSIONS and page.dtype and page.dtype.kind in "buif":
        image = _load_samples(page, mode, size)
    else:
        image = _load_with_pillow(page, data)
    image.info["icc_profile"] = page.iccprofile
    return image


def _load_samples(page: TiffPage, mode: samples.Mode, size: int) -> Image.Image:
    planes = page.asarray(squeeze=False, maxworkers=1, buffersize=2**22)[:, 0]  # plane, row, column, sample
    values = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        palette = samples.to_8_bits(page.colormap.T, *samples.levels(page.colormap))
        return samples.to_image(palette[values[..., 0].astype(np.uint16)], "RGB", size, white=255)
    extra = values.shape[2] - len(mode)
    if extra < 0 or (mode == "CMYK" and extra > len(page.extrasamples)):
        raise unsupported(f"a TIFF with {values.shape[2]} {_name(page.photometric, PHOTOMETRIC)} channels")
    # Sensors fill part of 16 or 32 bits. Ink and other depths use their whole range.
    bits = page.bitspersample
    is_whole_range = values.dtype.kind in "bu" and (mode == "CMYK" or bits not in (16, 32, 64))
    return samples.to_image(
        values,
        mode,
        size,
        white=2**bits - 1 if is_whole_range and isinstance(bits, int) else None,
        alpha=_ALPHAS.get(next(iter(page.extrasamples), EXTRASAMPLE.UNASSALPHA)) if extra else None,
        inverted=page.photometric == PHOTOMETRIC.MINISWHITE,
    )


def _load_with_pillow(page: TiffPage, data: bytes) -> Image.Image:
    # Pillow reads only the main chain of pages, so the header is pointed at this one.
    layout, file = page.parent.tiff, BytesIO(data)
    file.seek(layout.offsetsize)
    file.write(struct.pack(layout.offsetformat, page.offset))
    file.seek(0)
    try:
        image = TiffImageFile(file)
    except (SyntaxError, OSError) as error:
        raise unsupported(
            f"a TIFF with {page.samplesperpixel} {_name(page.photometric, PHOTOMETRIC)} channels of "
            f"{page.bitspersample} bits and the compression {_name(page.compression, COMPRESSION)}"
        ) from error
    if sorted(image.size) != sorted((page.imagewidth, page.imagelength)):
        raise ValueError("it states two sizes")
    image.getexif().pop(ExifTags.Base.Orientation, None)  # or `load` would turn it
    image.load()
    return image


def _name(code: int, names: type[COMPRESSION] | type[PHOTOMETRIC]) -> str:
    return next((member.name for member in names if member == code), str(code))
