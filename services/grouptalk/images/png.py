"""Opens a PNG without the side chunks over which Pillow refuses a sound picture."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from typing import Any

from PIL import Image
from PIL.PngImagePlugin import PngImageFile, PngStream

from grouptalk.images import cicp, samples
from grouptalk.images.colour import MAX_PROFILE_BYTES
from grouptalk.images.formats import unsupported

_SIGNATURE_BYTES = 8
_PICTURE = {b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND", b"acTL", b"fcTL", b"fdAT"}
_COLOUR_AND_ORIENTATION = {b"iCCP", b"cICP", b"gAMA", b"sRGB", b"eXIf"}
_TEXT = {b"tEXt", b"zTXt", b"iTXt"}
_ORIENTATION_KEYWORDS = {b"exif", b"Raw profile type exif", b"XML:com.adobe.xmp"}


def open_png(data: bytes) -> PngImageFile:
    """Read the header alone. A side chunk that is damaged or too large counts as none."""
    picture, side_chunks = bytearray(data[:_SIGNATURE_BYTES]), {}
    for kind, chunk in _chunks(data):
        if kind == b"CgBI":
            raise unsupported("Apple's own kind of PNG, from inside an iOS app")
        if kind in _PICTURE:
            picture += chunk
        elif kind in _COLOUR_AND_ORIENTATION:
            side_chunks[kind] = chunk
        elif kind in _TEXT and (keyword := bytes(chunk[8:88]).partition(b"\0")[0]) in _ORIENTATION_KEYWORDS:
            side_chunks[keyword] = chunk
    image = PngImageFile(BytesIO(picture))
    for chunk in side_chunks.values():
        if zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:]):
            with suppress(ValueError, SyntaxError, IndexError, struct.error, zlib.error):
                image.info.update(_read_side_chunk(bytes(chunk[4:8]), bytes(chunk[8:-4])))
    return image


def load(image: PngImageFile, size: int) -> Image.Image:
    """Pillow keeps the upper 8 of 16 bits of colour, which lose a 12-bit picture and a colour key."""
    assert image.fp is not None
    if not image.tile or image.tile[0].args not in ("RGB;16B", "RGBA;16B", "LA;16B"):
        image.load()
        return image
    image.fp.seek(0)
    data = image.fp.read()
    with PngImageFile(BytesIO(data)) as upper_bits:
        brightest = max(high for _, high in upper_bits.getextrema()[:3])  # type: ignore[misc]
        if brightest >= 64 and "transparency" not in image.info:
            upper_bits.info = image.info
            return upper_bits
        upper_bits.close()  # frees its pixels
    from imagecodecs import png_decode  # slow to import

    values = png_decode(data)
    count = values.shape[2]
    deep = samples.to_image(
        values, "RGB" if count > 2 else "L", size, alpha="straight" if count in (2, 4) else None
    )
    deep.info = {key: value for key, value in image.info.items() if key != "transparency"}
    return deep


def _chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """Each chunk's kind, and the whole of it: length, kind, contents and checksum."""
    view, start, kind = memoryview(data), _SIGNATURE_BYTES, b""
    while start + 8 <= len(data) and kind != b"IEND":
        length, kind = struct.unpack_from(">I4s", data, start)
        if not kind.isalnum():
            return
        yield kind, view[start : start + length + 12]
        start += length + 12


def _read_side_chunk(kind: bytes, contents: bytes) -> dict[Any, Any]:
    if kind == b"cICP":
        return {"cicp": cicp.Space(contents[0], contents[1], bool(contents[3]))}
    if kind == b"iCCP":  # Pillow takes only 1 MB
        packed = contents.partition(b"\0")[2][1:]
        return {"icc_profile": zlib.decompressobj().decompress(packed, MAX_PROFILE_BYTES + 1)}
    stream = PngStream(BytesIO(contents))
    stream.call(kind, 0, len(contents))
    return stream.im_info
