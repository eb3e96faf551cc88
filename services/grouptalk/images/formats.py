"""Tells from a file's first bytes what it is, and opens the formats that GroupTalk reads."""

import re
from io import BytesIO

from PIL import (
    AvifImagePlugin,
    BmpImagePlugin,
    GifImagePlugin,
    Image,
    JpegImagePlugin,
    PngImagePlugin,
    TiffImagePlugin,
    WebPImagePlugin,
)

from grouptalk.errors import UnreadableImage, UnsupportedFormat

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".gif", ".webp"}
    | {".avif", ".bmp", ".tif", ".tiff", ".heic", ".heif", ".hif"}
)
ACCEPTED = "Send a JPEG, PNG, WebP, AVIF, GIF, BMP or TIFF image."

# Opening by class keeps every other decoder of Pillow's away from the bytes, and leaves the
# limit on pixels to us without changing Pillow's process-wide one. An MPO is read as a JPEG.
_READERS: dict[str, type[Image.Image]] = {
    "JPEG": JpegImagePlugin.JpegImageFile,
    "PNG": PngImagePlugin.PngImageFile,
    "GIF": GifImagePlugin.GifImageFile,
    "WebP": WebPImagePlugin.WebPImageFile,
    "AVIF": AvifImagePlugin.AvifImageFile,
    "BMP": BmpImagePlugin.BmpImageFile,
    "TIFF": TiffImagePlugin.TiffImageFile,
}
_TEXT_START = rb"(?:\xef\xbb\xbf)?\s*"
_SIGNATURES = {  # the first match counts
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "GIF": rb"GIF8[79]a",
    "WebP": rb"RIFF....WEBP",
    "AVIF": rb"....ftyp(?:....){0,8}avi[fs]",
    "HEIC": rb"....ftyp(?:hei[cxms]|hev[cxms]|m[is]f1)",
    "BMP": rb"BM.{12}[\x0c-\x7c]\0\0\0",
    "a camera raw file": rb"II\*\0....CR|....ftypcrx |FUJIFILMCCD|IIR[OS]|IIU\0",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "a video": rb"....(?:ftyp|moov|mdat)|\x1aE\xdf\xa3|RIFF....AVI |FLV\x01|\0\0\x01[\xba\xb3]|0&\xb2u",
    "a sound file": rb"ID3|OggS|fLaC|RIFF....WAVE",
    "a PDF document": _TEXT_START + rb"%PDF",
    "an EPS or PostScript drawing": rb"%!|\xc5\xd0\xd3\xc6",
    "a JPEG XL image": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "a JPEG 2000 image": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "a Photoshop document": rb"8BPS",
    "a Windows icon": rb"\0\0\x01\0",
    "a Netpbm image": rb"P[1-7]\s",
    "a zip archive or an Office document": rb"PK\x03\x04",
    "a compressed file": rb"\x1f\x8b|BZh|\xfd7zXZ|7z\xbc\xaf|Rar!",
    "an HTML page (often the error page of a failed download)": (
        _TEXT_START + rb"(?=<).*?(?i:<!doctype html|<html|<head|<body)"
    ),
    "an SVG drawing": _TEXT_START + rb"(?=<).*?(?i:<svg)",
    "an XML or HTML document": _TEXT_START + rb"<[?!a-zA-Z]",
    "a Git LFS pointer (`git lfs pull` fetches the image)": rb"version https://git-lfs",
    "base64 text (decode it, or send it as the JSON field `image`)": rb"data:image/|/9j/|iVBORw0KGg",
    "a URL (GroupTalk never fetches one)": rb"https?://",
    "JSON text": _TEXT_START + rb'(?:\{\s*"|\[\s*[{"])',
}
_PATTERNS = {kind: re.compile(signature, re.DOTALL) for kind, signature in _SIGNATURES.items()}


def identify(data: bytes) -> str:
    """The name of the image's format; raises an error that says what else the bytes are."""
    if not data:
        raise UnreadableImage(f"The image is empty (0 bytes). {ACCEPTED}")
    head = data[:2048]
    kind = next((kind for kind, pattern in _PATTERNS.items() if pattern.match(head)), None)
    if kind is None:
        what = "plain text" if re.fullmatch(rb"[\t\n\r -~]+", head) else "data of an unknown kind"
        raise UnreadableImage(f"This is {what}, not an image. {ACCEPTED}")
    if kind not in _READERS and kind != "HEIC":
        raise UnsupportedFormat(f"This is {kind}, not an image that GroupTalk reads. {ACCEPTED}")
    return kind


def open_image(data: bytes, kind: str) -> Image.Image:
    """Read the header alone."""
    if kind != "HEIC":
        return _READERS[kind](BytesIO(data))  # type: ignore[call-arg]
    try:
        from pillow_heif import HeifImageFile
    except ImportError as error:
        raise UnsupportedFormat(
            "This is a HEIC image, which needs the `heic` extra. Run `uv pip install pillow-heif` in the "
            "checkout (or use pip, if that installed GroupTalk), or save the photo as a JPEG."
        ) from error
    image: Image.Image = HeifImageFile(BytesIO(data))  # type: ignore[no-untyped-call]
    return image
