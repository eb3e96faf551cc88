"""Tells from a file's first bytes what it is, and opens the formats that GroupTalk reads."""

import re
import zlib
from contextlib import suppress
from io import BytesIO

from PIL import AvifImagePlugin, BmpImagePlugin, GifImagePlugin, Image

from grouptalk.errors import UnreadableImage, UnsupportedFormat
from grouptalk.images import cicp

_RAW_SUFFIXES = frozenset(
    {".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".fff", ".iiq", ".kdc", ".mef", ".mos"}
    | {".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f"}
)
# Of files from which a picture is exported. Where both have one name, a caption belongs to the export.
SOURCE_SUFFIXES = _RAW_SUFFIXES | {".svg", ".svgz"}
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".gif", ".webp"}
    | {".avif", ".bmp", ".tif", ".tiff", ".heic", ".heif", ".hif"}
    | SOURCE_SUFFIXES
)
ACCEPTED = "Send a JPEG, PNG, WebP, AVIF, HEIC, GIF, BMP, TIFF, SVG or camera raw image."
HEAD_BYTES = 2**16  # what `kind_of` looks at: a drawing may start with a long comment

_TEXT_START = rb"(?:\xef\xbb\xbf)?\s*"
_XML_PROLOG = rb"(?>\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*(?:\[.*?\]\s*)?>)*+"
# The first match counts, in the order of these three tables.
_READ = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "GIF": rb"GIF8[79]a",
    "WebP": rb"RIFF....WEBP",
    "AVIF": rb"....ftyp(?:....){0,8}avi[fs]",
    "HEIC": rb"....ftyp(?:hei[cxms]|hev[cxms]|m[is]f1)",
    "BMP": rb"BM.{12}[\x0c-\x7c]\0\0\0",
    "raw": rb"II\*\0....CR|....ftypcrx |FUJIFILMCCD|IIR[OS]|MMOR|IIU\0|II....HEAPCCDR|FOVb",
    "TIFF": rb"II[*+]\0|MM\0[*+]",  # and most other raw files
    "SVG": rb"(?:\xef\xbb\xbf)?" + _XML_PROLOG + rb"<(?:\w+:)?svg[\s/>]",
}
UNREAD_PICTURES = {
    "a JPEG XL image": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "a JPEG 2000 image": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "a JPEG XR image": rb"II\xbc[\0\x01]",
    "a Photoshop document": rb"8BPS",
    "a GIMP document": rb"gimp xcf ",
    "an OpenEXR image": rb"v/1\x01",
    "a Radiance HDR image": rb"#\?(?:RADIANCE|RGBE)",
    "a DICOM image": rb".{128}DICM",
    "a FITS image": rb"SIMPLE  =",
    "a DirectDraw texture": rb"DDS \|",
    "a QOI image": rb"qoif",
    "a Minolta raw file": rb"\0MRM",
    "an icon": rb"\0\0\x01\0|icns",
    "a Netpbm image": rb"P[1-7]\s",
    "a Windows metafile": rb"\xd7\xcd\xc6\x9a|\x01\0\0\0.{36} EMF",
    "an EPS or PostScript drawing": rb"%!|\xc5\xd0\xd3\xc6",
}
_OTHER_FILES = {
    "a video": rb"....(?:ftyp|moov|mdat)|\x1aE\xdf\xa3|RIFF....AVI |FLV\x01|\0\0\x01[\xba\xb3]|0&\xb2u",
    "a sound file": rb"ID3|OggS|fLaC|RIFF....WAVE",
    "a PDF document": _TEXT_START + rb"%PDF",
    "a zip archive or an Office document": rb"PK\x03\x04",
    "a compressed file": rb"\x1f\x8b|BZh|\xfd7zXZ|7z\xbc\xaf|Rar!",
    "an HTML page (often the error page of a failed download)": (
        _TEXT_START + rb"(?=<).*?(?i:<!doctype html|<html|<head|<body)"
    ),
    "an XML or HTML document": _TEXT_START + rb"<[?!a-zA-Z]",
    "a Git LFS pointer (`git lfs pull` fetches the image)": rb"version https://git-lfs",
    "base64 text (decode it, or send it as the JSON field `image`)": rb"data:image/|/9j/|iVBORw0KGg",
    "a URL (GroupTalk never fetches one)": rb"https?://",
    "JSON text": _TEXT_START + rb'(?:\{\s*"|\[\s*[{"])',
}
_PATTERNS = {
    kind: re.compile(signature, re.DOTALL)
    for kind, signature in (_READ | UNREAD_PICTURES | _OTHER_FILES).items()
}


def kind_of(data: bytes) -> str | None:
    """The name of a format that is read, or a few words on what else the bytes are."""
    head = data[:HEAD_BYTES]
    if _PATTERNS["SVG"].match(_unwrapped(head)):
        return "SVG"
    return next((kind for kind, pattern in _PATTERNS.items() if pattern.match(head)), None)


def is_read(kind: str | None) -> bool:
    return kind in _READ


def identify(data: bytes) -> str:
    """The name of the image's format; raises an error that says what else the bytes are."""
    if not data:
        raise UnreadableImage(f"The image is empty (0 bytes). {ACCEPTED}")
    kind = kind_of(data)
    if kind is None:
        what = "plain text" if re.fullmatch(rb"[\t\n\r -~]+", data[:2048]) else "data of an unknown kind"
        raise UnreadableImage(f"This is {what}, not an image. {ACCEPTED}")
    if not is_read(kind):
        raise unsupported(kind)
    return kind


def unsupported(what: str) -> UnsupportedFormat:
    return UnsupportedFormat(f"This is {what}, which GroupTalk does not read. {ACCEPTED}")


def open_image(data: bytes, kind: str) -> Image.Image:
    """Read the header of a GIF, BMP, AVIF or HEIC file.

    Opening by class keeps every other decoder of Pillow's away from the bytes, and leaves the
    limit on pixels to us without changing Pillow's process-wide one.
    """
    file = BytesIO(data)
    if kind == "GIF":
        return GifImagePlugin.GifImageFile(file)
    if kind == "BMP":
        return BmpImagePlugin.BmpImageFile(file)
    image = AvifImagePlugin.AvifImageFile(file) if kind == "AVIF" else _open_heic(file)
    image.info["cicp"] = cicp.of_heif(data)
    return image


def _unwrapped(head: bytes) -> bytes:
    """A drawing may be gzipped, or in UTF-16."""
    if head.startswith(b"\x1f\x8b"):
        with suppress(zlib.error):
            return zlib.decompressobj(wbits=31).decompress(head, HEAD_BYTES)
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        return head.decode("utf-16", "replace").encode()
    return head


def _open_heic(file: BytesIO) -> Image.Image:
    try:
        from pillow_heif import HeifImageFile
    except ImportError as error:
        raise UnsupportedFormat(
            "This is a HEIC image, which needs the `heic` extra. Run `pip install pillow-heif` where "
            "GroupTalk is installed, or save the photo as a JPEG."
        ) from error
    image: Image.Image = HeifImageFile(file)  # type: ignore[no-untyped-call]
    return image
