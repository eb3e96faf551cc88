"""Image files as phones, scanners and failed downloads make them, each with the right result."""

import struct
import zlib
from dataclasses import dataclass
from functools import cache
from io import BytesIO

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageDraw
from skimage import data as photos

from tests.support import icc_profiles as icc

# How a camera that was held this way stores an upright scene.
_AS_STORED = {
    2: np.fliplr,
    3: lambda pixels: np.rot90(pixels, 2),
    4: np.flipud,
    5: lambda pixels: pixels.swapaxes(0, 1),
    6: np.rot90,
    7: lambda pixels: np.rot90(pixels, 2).swapaxes(0, 1),
    8: lambda pixels: np.rot90(pixels, -1),
}


@dataclass(frozen=True)
class Readable:
    name: str
    data: bytes
    looks_like: Image.Image  # upright, in sRGB, at the size to report
    warnings: tuple[str, ...] = ()
    tolerance: float = 2.5  # mean difference in grey levels


@dataclass(frozen=True)
class Refused:
    name: str
    data: bytes
    code: str
    names: str  # what the message must say


@cache
def cat() -> Image.Image:
    return Image.fromarray(photos.chelsea()).resize((320, 240))


def saved(image: Image.Image | np.ndarray, format: str = "JPEG", **options) -> bytes:
    image = image.copy() if isinstance(image, Image.Image) else Image.fromarray(image)
    file = BytesIO()
    if format == "HEIF":
        pillow_heif.from_pillow(image).save(file, quality=80, enc_params={"preset": "ultrafast"}, **options)
    else:
        image.save(file, format, **({"quality": 92} | options if format in ("JPEG", "MPO") else options))
    return file.getvalue()


def png_declaring(width: int, height: int) -> bytes:
    small = saved(Image.new("RGB", (1, 1)), "PNG")
    header = b"IHDR" + struct.pack(">2I", width, height) + small[24:29]
    return small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]


def jpeg_declaring(width: int, height: int, **options) -> bytes:
    small = saved(Image.new("RGB", (16, 16)), **options)
    return small.replace(struct.pack(">B2H", 8, 16, 16), struct.pack(">B2H", 8, height, width), 1)


def grey_panorama(width: int, height: int) -> bytes:
    """A whole JPEG of any size, made without its pixels: each flat block of 16x16 is the same four bytes."""
    header = jpeg_declaring(width, height).partition(b"\xff\xda")
    blocks = -(-width // 16) * -(-height // 16)
    return header[0] + header[1] + header[2][:12] + b"\x28\xa2\x8a\x00" * blocks + b"\xff\xd9"


def _exif(orientation: int) -> bytes:
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif.tobytes()


def _second_frame() -> dict:
    return {"save_all": True, "append_images": [cat().rotate(180)]}


def _formats() -> list[Readable]:
    image = cat()
    grey, first = image.convert("L"), ("first_frame_only",)
    return [
        Readable("plain.jpg", saved(image), image),
        Readable("progressive.jpg", saved(image, progressive=True), image),
        Readable("stereo.mpo", saved(image, "MPO", **_second_frame()), image),
        Readable("cmyk.jpg", saved(image.convert("CMYK")), image),
        Readable("grey.jpg", saved(grey), grey),
        Readable("motion-photo.jpg", saved(image) + b"\0\0\0\x18ftypmp42" + b"\xff\xda" * 500, image),
        Readable("photo.webp", saved(image, "WEBP", quality=92), image),
        Readable("photo.avif", saved(image, "AVIF", quality=90, speed=10), image),
        Readable("photo.heic", saved(image, "HEIF"), image),
        Readable("photo.bmp", saved(image, "BMP"), image, tolerance=0),
        Readable("photo.tif", saved(image, "TIFF", compression="tiff_lzw"), image, tolerance=0),
        Readable("cmyk.tif", saved(image.convert("CMYK"), "TIFF"), image),
        Readable("lab.tif", saved(image.convert("LAB"), "TIFF"), image),
        Readable("fax.tif", saved(grey.convert("1"), "TIFF", compression="group4"), grey.convert("1")),
        Readable("really-a-png.jpg", saved(image, "PNG"), image, tolerance=0),
        Readable("кошка 猫.JPG", saved(image), image),
        Readable("animated.gif", saved(image, "GIF", **_second_frame()), image, first, tolerance=4),
        Readable("animated.webp", saved(image, "WEBP", quality=92, **_second_frame()), image, first),
        Readable("animated.png", saved(image, "PNG", **_second_frame()), image, first, tolerance=0),
        Readable("pages.tif", saved(image, "TIFF", **_second_frame()), image, first, tolerance=0),
    ]


def _turned() -> list[Readable]:
    image, pixels = cat(), np.asarray(cat())
    sideways = np.rot90(pixels)
    damaged = {"cut": _exif(1)[:17], "garbage": b"Exif\0\0" + bytes(range(200)), "out-of-range": _exif(77)}
    return [
        *(
            Readable(f"exif-{n}.jpg", saved(turn(pixels), exif=_exif(n)), image)
            for n, turn in _AS_STORED.items()
        ),
        *(
            Readable(f"exif-6.{format.lower()}", saved(sideways, format, exif=_exif(6)), image, tolerance=4)
            for format in ("PNG", "WEBP", "TIFF", "AVIF", "HEIF")
        ),
        *(Readable(f"{name}-exif.jpg", saved(image, exif=exif), image) for name, exif in damaged.items()),
    ]


def _transparent() -> list[Readable]:
    pixels = np.asarray(cat())
    alpha = np.full(pixels.shape[:2], 255, np.uint8)
    alpha[:, :100] = 0
    hidden = (alpha == 0)[..., None]
    on_white = Image.fromarray(np.where(hidden, 255, pixels).astype(np.uint8))
    keyed = np.where(hidden, (255, 0, 255), pixels).astype(np.uint8)
    palette = cat().quantize(255)
    palette.putpalette([*palette.getpalette(), 255, 0, 255])
    palette.paste(255, (0, 0, 100, 240))
    grey = np.asarray(cat().convert("L"))
    veiled = np.dstack([pixels, np.full_like(alpha, 128)])
    return [
        Readable("alpha.png", saved(np.dstack([keyed, alpha]), "PNG"), on_white, tolerance=0),
        Readable("alpha.webp", saved(np.dstack([keyed, alpha]), "WEBP", quality=92), on_white, tolerance=4),
        Readable("half-alpha.png", saved(veiled, "PNG"), Image.fromarray(pixels // 2 + 127)),
        Readable(
            "grey-alpha.png", saved(np.dstack([grey, alpha]), "PNG"), on_white.convert("L"), tolerance=0
        ),
        Readable("colour-key.png", saved(keyed, "PNG", transparency=(255, 0, 255)), on_white, tolerance=0),
        Readable("palette.png", saved(palette, "PNG", transparency=255), on_white),
        Readable("palette.gif", saved(palette, "GIF", transparency=255), on_white),
    ]


def _deep() -> list[Readable]:
    grey = np.array(cat().convert("L"))
    grey[0, :2] = 0, 255
    expected = Image.fromarray(grey)
    with_gaps = (grey / 255).astype(np.float32)
    with_gaps[1, :2] = np.nan, np.inf
    deep = {
        "16-bit.png": grey.astype(np.uint16) * 257,
        "12-bit.png": grey.astype(np.uint16) * 16,
        "16-bit-big-endian.tiff": (grey.astype(np.uint16) * 257).astype(">u2"),
        "32-bit.tiff": grey.astype(np.int32) << 20,
        "float-to-1.tiff": with_gaps,
        "float-to-255.tiff": grey.astype(np.float32),
        "float-signed.tiff": grey.astype(np.float32) * 8 - 1000,
    }
    return [
        Readable(name, saved(v, name.split(".")[1].upper()), expected, tolerance=0.5)
        for name, v in deep.items()
    ]


def _profiled() -> list[Readable]:
    image = Image.fromarray(photos.coffee()).resize((320, 240))  # strong colours
    pixels, grey = np.asarray(image), image.convert("L")
    spaces = {
        "display-p3": (icc.DISPLAY_P3, 2.2),
        "adobe-rgb": (icc.ADOBE_RGB, 2.2),
        "prophoto": (icc.PROPHOTO, 1.8),
    }
    ink = np.dstack([255 - 255 * icc.linear(pixels), np.zeros(pixels.shape[:2])]).round().astype(np.uint8)
    cmyk = Image.frombytes("CMYK", image.size, ink.tobytes())
    dot_gain = (255 * icc.linear(np.asarray(grey)) ** (1 / 1.6)).round().astype(np.uint8)
    exact = {"quality": 100, "subsampling": 0}
    return [
        *(
            Readable(
                f"{name}.jpg",
                saved(icc.from_srgb(pixels, *s), icc_profile=icc.rgb_profile(*s), **exact),
                image,
            )
            for name, s in spaces.items()
        ),
        Readable("press.jpg", saved(cmyk, icc_profile=icc.cmyk_profile(), **exact), image, tolerance=6),
        Readable("grey-profile.png", saved(dot_gain, "PNG", icc_profile=icc.grey_profile(1.6)), grey),
        Readable("damaged-profile.png", saved(image, "PNG", icc_profile=b"no profile"), image, tolerance=0),
        Readable(
            "wrong-profile.png", saved(image, "PNG", icc_profile=icc.cmyk_profile()), image, tolerance=0
        ),
    ]


def _incomplete() -> list[Readable]:
    image, cut = cat(), ("truncated_image",)
    plain, progressive = saved(image), saved(image, progressive=True)
    dot, strip, banner = image.resize((1, 1)), image.resize((1, 3000)), image.resize((2000, 40))
    return [
        Readable("no-end-marker.jpg", plain[:-2], image, cut),
        Readable("last-bytes-missing.jpg", plain[:-200], image, cut),
        Readable("zero-filled.jpg", plain[:-200] + bytes(200), image, cut),
        Readable("progressive-cut.jpg", progressive[:-2000], image, cut),
        Readable("dot.png", saved(dot, "PNG"), dot, ("tiny_image",), tolerance=0),
        Readable("strip.png", saved(strip, "PNG"), strip, ("tiny_image",), tolerance=0),
        Readable("banner.png", saved(banner, "PNG"), banner, ("narrow_image",), tolerance=0),
    ]


@cache
def readable_images() -> list[Readable]:
    return [*_formats(), *_turned(), *_transparent(), *_deep(), *_profiled(), *_incomplete()]


@cache
def refused_images() -> list[Refused]:
    plain, progressive, png = saved(cat()), saved(cat(), progressive=True), saved(cat(), "PNG")
    svg = b'<?xml version="1.0"?>\n<svg xmlns="http://www.w3.org/2000/svg"/>'
    unreadable, unsupported = "unreadable_image", "unsupported_format"
    return [
        Refused("empty.jpg", b"", unreadable, "empty"),
        Refused("words.jpg", b"Not found\n", unreadable, "text"),
        Refused("noise.jpg", bytes(range(7, 250)), unreadable, "not an image"),
        Refused("mostly-gone.jpg", plain[: len(plain) // 4], unreadable, "truncated"),
        Refused("progressive-mostly-gone.jpg", progressive[: len(progressive) // 8], unreadable, "truncated"),
        Refused("header-only.jpg", plain[:100], unreadable, "incomplete"),
        Refused("half.png", png[: len(png) // 2], unreadable, "incomplete"),
        Refused("drawing.svg", svg, unreadable, "SVG shows nothing"),
        Refused("page.pdf", saved(cat(), "PDF"), unsupported, "PDF"),
        Refused("drawing.eps", saved(cat().resize((8, 8)), "EPS"), unsupported, "EPS"),
        Refused("clip.mp4", b"\0\0\0\x18ftypmp42\0\0\0\0mp42isom", unsupported, "video"),
        Refused("clip.webm", b"\x1aE\xdf\xa3" + bytes(40), unsupported, "video"),
        Refused("error-page.jpg", b"\n<!DOCTYPE html><html><svg/>403</html>", unsupported, "HTML"),
        Refused("pointer.jpg", b"version https://git-lfs.github.com/spec/v1\n", unsupported, "Git LFS"),
        Refused("bomb.png", png_declaring(60_000, 60_000), "too_large", "GROUPTALK_MAX_PIXELS"),
        Refused("bomb.jpg", jpeg_declaring(65_000, 65_000), "too_large", "GROUPTALK_MAX_JPEG_PIXELS"),
        Refused(
            "progressive-bomb.jpg", jpeg_declaring(20_000, 20_000, progressive=True), "too_large", "baseline"
        ),
        Refused("bomb.gif", b"GIF89a\xff\xff\xff\xff" + saved(cat(), "GIF")[10:], "too_large", "pixels"),
    ]


def not_photos() -> dict[str, Image.Image]:
    """Images that decode, but that no caption fits."""
    blank, page, screenshot, chart = (Image.new("RGB", (640, 480), "white") for _ in range(4))
    words = "The quarterly figures are attached, and the meeting has moved to Thursday."
    ImageDraw.Draw(page).multiline_text((30, 30), "\n".join([words] * 20), "black", font_size=16)
    window = ImageDraw.Draw(screenshot)
    window.rectangle((0, 0, 640, 36), "navy")
    window.rectangle((0, 36, 150, 480), "lightgrey")
    window.text((10, 8), "File   Edit   View   Settings   Help", "white", font_size=16)
    window.multiline_text((15, 60), "Inbox\n\nDrafts\n\nSent\n\nArchive", "black", font_size=16)
    window.multiline_text((170, 60), "\n\n".join([words] * 12), "black", font_size=12)
    plot = ImageDraw.Draw(chart)
    plot.line((60, 40, 60, 420, 600, 420), "black", width=2)
    for at, height in enumerate((120, 260, 190, 340, 300)):
        plot.rectangle((90 + 100 * at, 420 - height, 150 + 100 * at, 419), "steelblue")
        plot.text((100 + 100 * at, 430), str(2020 + at), "black", font_size=16)
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (240, 320, 3), dtype=np.uint8))
    return {"blank": blank, "noise": noise, "page": page, "screenshot": screenshot, "chart": chart}
