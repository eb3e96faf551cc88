"""The metadata inside a photo, as XMP.

Once a sidecar exists, digiKam ignores the photo's XMP and the EXIF and IPTC fields that are listed here
(`loadSidecarData` in its source), so a new sidecar has to carry them.
"""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from PIL import Image, IptcImagePlugin, JpegImagePlugin, PngImagePlugin, TiffImagePlugin
from PIL.ExifTags import IFD, Base

from grouptalk.datasets.charsets import decode
from grouptalk.datasets.placeholders import has_words
from grouptalk.images.formats import identify, open_image
from grouptalk_cli.captioning.xmp import Xmp

_IPTC = {  # by number in record 2
    5: "dc:title",
    10: "photoshop:Urgency",
    15: "photoshop:Category",
    20: "photoshop:SupplementalCategories",
    25: "dc:subject",
    40: "photoshop:Instructions",
    80: "dc:creator",
    85: "photoshop:AuthorsPosition",
    90: "photoshop:City",
    92: "Iptc4xmpCore:Location",
    95: "photoshop:State",
    100: "Iptc4xmpCore:CountryCode",
    101: "photoshop:Country",
    103: "photoshop:TransmissionReference",
    105: "photoshop:Headline",
    110: "photoshop:Credit",
    115: "photoshop:Source",
    116: "dc:rights",
    122: "photoshop:CaptionWriter",
}
_IPTC_CAPTION = (2, 120)
_EXIF = {
    Base.Artist: "dc:creator",
    Base.Copyright: "dc:rights",
    Base.UserComment: "exif:UserComment",
    Base.Rating: "xmp:Rating",
    Base.XPTitle: "dc:title",
    Base.XPAuthor: "dc:creator",
    Base.XPKeywords: "dc:subject",
}
_WINDOWS_TAGS = range(Base.XPTitle, Base.XPSubject + 1)  # in UTF-16, with `;` between a list's items
# Given any date in a sidecar, Immich discards all of the photo's own, and their time zone.
_DATES = ("xmp:CreateDate", "exif:DateTimeOriginal", "exif:DateTimeDigitized", "exif:GPSTimeStamp")

_MAX_BYTES = 2**28
_XMP_PACKET = re.compile(rb"<x:x[ma]pmeta[\s>].*?</x:x[ma]pmeta>", re.DOTALL)
_EXIF_START = re.compile(rb"(?:Exif\0\0(?:\0\0)?|EXIF....|CMT1)(?=II\*\0|MM\0\*)", re.DOTALL)


@dataclass(frozen=True)
class Embedded:
    xmp: Xmp  # what a new sidecar starts from
    camera: tuple[str, str]  # make and model
    has_description: bool


@dataclass
class _Blocks:
    info: dict[Any, Any] = field(default_factory=dict)  # as Pillow's `Image.info`
    exif: dict[int, Any] = field(default_factory=dict)
    iptc: dict[tuple[int, int], Any] = field(default_factory=dict)
    is_big_endian: bool = False


def read_embedded(photo: Path) -> Embedded:
    blocks = _Blocks()
    # Pillow raises anything on a damaged file. What was read by then counts, and decoding names the damage.
    with photo.open("rb") as file, suppress(Exception):
        _read_blocks(file, blocks)
    exif, iptc = blocks.exif, blocks.iptc
    packet = blocks.info.get("xmp") or exif.get(Base.XMLPacket) or b""
    xmp = Xmp(packet.encode() if isinstance(packet, str) else bytes(packet), f"The metadata in {photo.name}")
    for number, name in _IPTC.items():
        xmp.add(name, _texts(iptc.get((2, number))))
    for tag, name in _EXIF.items():
        xmp.add(name, _exif_texts(blocks, tag))
    # These hold for the file itself, and a copy would outrank them after it is turned or its date is set.
    xmp.remove(
        "tiff:Orientation", "xmpNote:HasExtendedXMP", *(_DATES if Base.DateTimeOriginal in exif else ())
    )

    make, model = (" ".join(_exif_texts(blocks, tag)) for tag in (Base.Make, Base.Model))
    descriptions = _texts([iptc.get(_IPTC_CAPTION), blocks.info.get("Description")])  # the last is a PNG's
    descriptions += _exif_texts(blocks, Base.ImageDescription)
    comments = _exif_texts(blocks, Base.UserComment) + _exif_texts(blocks, Base.XPComment)
    camera = (make, model)
    xmp.add("dc:description", [text for text in descriptions if has_words([text], [], camera)])
    return Embedded(xmp, camera, xmp.has_description(camera) or has_words(descriptions, comments, camera))


def _read_blocks(file: IO[bytes], blocks: _Blocks) -> None:
    image = _open(file)
    blocks.info = image.info
    with suppress(Exception):  # damaged IPTC must not cost the EXIF
        blocks.iptc = IptcImagePlugin.getiptcinfo(image) or {}  # type: ignore[arg-type]
    exif = image.getexif()
    blocks.exif, blocks.is_big_endian = dict(exif), exif.endian == ">"
    blocks.exif |= exif.get_ifd(IFD.Exif)


def _open(file: IO[bytes]) -> Image.Image:
    """An image with the file's metadata. No pixel is decoded."""
    head = file.read(4)
    file.seek(0)
    if head.startswith(b"\xff\xd8"):
        return JpegImagePlugin.JpegImageFile(file)
    stand_in = Image.Image()
    if head == b"\x89PNG":
        stand_in.info = _png_info(file)
        return stand_in
    with suppress(Exception):  # most raw files are TIFFs, of which Pillow opens only some
        return TiffImagePlugin.TiffImageFile(file)
    file.seek(0)
    data = file.read(_MAX_BYTES)
    with suppress(Exception):
        if (kind := identify(data)) in ("AVIF", "HEIC"):
            return open_image(data, kind)
    # XMP's specification has other formats searched for the packet, and EXIF is found as easily.
    if packet := _XMP_PACKET.search(data):
        stand_in.info["xmp"] = packet[0]
    if magic := {b"II": b"II*\0", b"MM": b"MM\0*"}.get(head[:2]):  # Olympus and Panasonic have their own
        stand_in.info["exif"] = magic + data[4:]
    elif start := _EXIF_START.search(data):
        stand_in.info["exif"] = data[start.end() :]
    return stand_in


def _png_info(file: IO[bytes]) -> dict[Any, Any]:
    """Text may follow the pixels, where Pillow's image gets only by decoding them."""
    file.seek(8)
    chunks = PngImagePlugin.PngStream(file)
    with suppress(Exception):
        while (chunk := chunks.read())[0] != b"IEND":
            kind, start, length = chunk
            if kind in (b"tEXt", b"zTXt", b"iTXt", b"eXIf"):
                chunks.call(kind, start, length)
            file.seek(start + length + 4)
    return {"xmp": chunks.im_info.get("XML:com.adobe.xmp")} | chunks.im_info


def _exif_texts(blocks: _Blocks, tag: int) -> list[str]:
    value = blocks.exif.get(tag)
    if isinstance(value, int):
        return [str(value)]
    if isinstance(value, str):
        value = value.encode("latin-1", "replace")  # as Pillow decoded it, whatever it was
    if not isinstance(value, bytes):
        return []
    if tag in _WINDOWS_TAGS:
        text = value.decode("utf-16-le", "replace").rstrip("\0")
        return _texts(text.split(";") if tag in (Base.XPKeywords, Base.XPAuthor) else text)
    if tag == Base.UserComment and value.startswith(b"UNICODE\0"):
        return _texts(value[8:].decode("utf-16-be" if blocks.is_big_endian else "utf-16-le", "replace"))
    return _texts(value.removeprefix(b"ASCII\0\0\0"))


def _texts(value: Any) -> list[str]:
    """UTF-8, or else Windows-1252, as exiftool reads these fields."""
    if isinstance(value, list):
        return [text for item in value for text in _texts(item)]
    if isinstance(value, bytes):
        value = (decoded := decode(value.strip(b"\0").partition(b"\0")[0], ["cp1252"])) and decoded.text
    return [text] if value and (text := value.strip(" \0\r\n")) else []
