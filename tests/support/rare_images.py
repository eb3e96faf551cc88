"""Sound files that Pillow alone refuses or misreads."""

import struct
import zlib
from functools import cache
from io import BytesIO

import imagecodecs
import numpy as np
import tifffile
from PIL import Image, ImageDraw

from tests.support import icc_profiles as icc
from tests.support.odd_images import Readable, Refused, cat, saved

_ORIENTATION, _MAKE = 274, 271
_BT709_TO_BT2020 = ((0.6274, 0.3293, 0.0433), (0.0691, 0.9195, 0.0114), (0.0164, 0.0880, 0.8956))


def tiff(values: np.ndarray, *, bigtiff: bool = False, byteorder: str = "<", **options) -> bytes:
    file = BytesIO()
    tifffile.imwrite(file, values, bigtiff=bigtiff, byteorder=byteorder, **options)
    return file.getvalue()


def with_chunk(png: bytes, kind: bytes, contents: bytes, *, damaged: bool = False) -> bytes:
    checksum = zlib.crc32(kind + contents) ^ damaged
    return png[:33] + struct.pack(">I", len(contents)) + kind + contents + checksum.to_bytes(4) + png[33:]


def raw_file(*previews: Image.Image, orientation: int = 1) -> bytes:
    """Laid out like a DNG or NEF: a thumbnail, and below it the sensor's data and the previews."""
    file = BytesIO()
    tags = [(_MAKE, "s", 0, "Maker"), (_ORIENTATION, "H", 1, orientation)]
    with tifffile.TiffWriter(file) as writer:
        thumbnail = np.zeros((16, 24, 3), np.uint8)
        writer.write(thumbnail, subfiletype=1, subifds=1 + len(previews), extratags=tags, metadata=None)
        writer.write(np.zeros((400, 400), np.uint16), photometric="cfa", compression="zlib", metadata=None)
        for preview in previews:
            shape = (preview.height, preview.width, 3)
            layout = {"shape": shape, "dtype": "uint8", "rowsperstrip": preview.height, "metadata": None}
            writer.write(iter([saved(preview)]), subfiletype=1, compression="jpeg", **layout)
    return file.getvalue()


def _tiffs() -> list[Readable]:
    image = cat().point(lambda value: min(255, value * 3 // 2))  # with some white in it
    grey, rgb = image.convert("L"), np.asarray(image)
    deep, deep_grey = rgb.astype(np.uint16) * 257, np.asarray(grey).astype(np.uint16) * 257
    alpha = np.full(rgb.shape[:2], 255, np.uint8)
    alpha[:, :100] = 0
    on_white = image.copy()
    on_white.paste("white", (0, 0, 100, 240))
    straight = {"extrasamples": ["unassalpha"]}
    ink = np.dstack([np.asarray(image.convert("CMYK")), alpha])
    premultiplied = np.dstack([rgb // 2, np.full_like(alpha, 128)])
    files = {
        "cmyk-alpha": (tiff(ink, photometric="separated", **straight), on_white),
        "grey-alpha-16": (
            tiff(np.dstack([deep_grey, alpha * np.uint16(257)]), photometric="minisblack", **straight),
            on_white.convert("L"),
        ),
        "premultiplied": (tiff(premultiplied, extrasamples=["assocalpha"]), Image.fromarray(rgb // 2 + 127)),
        "float": (tiff(rgb / np.float32(255), photometric="rgb"), image),
        "big-endian-bigtiff": (tiff(rgb, bigtiff=True, byteorder=">"), image),
        "white-is-zero-16": (tiff(65535 - deep_grey, photometric="miniswhite"), grey),
        "planar-16": (tiff(np.moveaxis(deep, 2, 0), photometric="rgb", planarconfig="separate"), image),
        "12-bit-colour": (tiff(deep >> 4), image),
        "tiled": (tiff(deep, tile=(64, 64), compression="zlib", predictor=True), image),
        "from-a-camera": (tiff(rgb, extratags=[(_MAKE, "s", 0, "Maker")]), image),
        "jpeg": (saved(image, "TIFF", compression="jpeg", quality=100), image),
        "palette": (saved(image.quantize(), "TIFF"), image.quantize()),
        "one-bit": (saved(grey.convert("1"), "TIFF"), grey.convert("1")),
    }
    large = image.resize((1300, 1000))  # is converted in several bands
    return [
        *(Readable(f"{name}.tif", data, twin, tolerance=1) for name, (data, twin) in files.items()),
        Readable("large.tif", tiff(np.asarray(large.convert("RGBA"))), large, tolerance=0.5),
        Readable("16-bit-colour.png", imagecodecs.png_encode(deep), image, tolerance=0),
        Readable("12-bit-colour.png", imagecodecs.png_encode(deep >> 4), image, tolerance=1),
    ]


def _side_chunks() -> list[Readable]:
    png, packed = saved(cat(), "PNG"), b"name\0\0" + zlib.compress(bytes(2**21))
    linear = saved((255 * (np.asarray(cat()) / 255) ** 2.2).round().astype(np.uint8), "PNG")
    files = {
        "profile-checksum": with_chunk(png, b"iCCP", b"name\0\0" + zlib.compress(b"x"), damaged=True),
        "text-checksum": with_chunk(png, b"tEXt", b"Comment\0x", damaged=True),
        "large-profile": with_chunk(png, b"iCCP", packed),
        "large-text": with_chunk(png, b"zTXt", packed),
    }
    return [
        *(Readable(f"{name}.png", data, cat(), tolerance=0) for name, data in files.items()),
        Readable("linear.png", with_chunk(linear, b"gAMA", (100_000).to_bytes(4)), cat()),
    ]


def _hdr() -> list[Readable]:
    """By ITU-R BT.2100, with white paper at 203 nits."""
    nits = 203 * icc.linear(np.asarray(cat())) @ np.transpose(_BT709_TO_BT2020)
    power = (nits / 10_000) ** (2610 / 16384)
    pq = ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)
    scene = nits / 1000 * (nits / 1000 @ (0.2627, 0.6780, 0.0593)).clip(1e-9)[..., None] ** (-1 / 6)
    bright = 0.17883277 * np.log((12 * scene - 0.28466892).clip(1e-9)) + 0.55991073
    hlg = np.where(scene > 1 / 12, bright, np.sqrt(3 * scene))
    files = {}
    for name, signal, code in (("pq", pq, 16), ("hlg", hlg, 18)):
        png = imagecodecs.png_encode((65535 * signal).round().astype(np.uint16))
        files[f"{name}.png"] = with_chunk(png, b"cICP", bytes([9, code, 0, 1]))
    ten_bits = (1023 * pq).round().astype(np.uint16)
    files["pq.avif"] = imagecodecs.avif_encode(
        ten_bits, 95, speed=10, bitspersample=10, primaries=9, transfer=16
    )
    return [Readable(name, data, cat(), tolerance=3) for name, data in files.items()]


def _from_cameras() -> list[Readable]:
    image, small = cat(), cat().resize((80, 60)).rotate(180)
    sideways = image.transpose(Image.Transpose.ROTATE_90)
    turned = tiff(np.zeros((1, 1), np.uint8), extratags=[(_ORIENTATION, "H", 1, 6)])
    trailer = b"\0\0\x01\x0aImage_UTC_Data\xff\xd8\xff\xc4\0\x01SEFH" + bytes(20) + b"SEFT"
    return [
        Readable("samsung-panorama.jpg", saved(image)[:-2] + trailer, image),
        Readable("previews.nef", raw_file(small, image, small), image),
        Readable("turned.dng", raw_file(sideways, orientation=6), image),
        Readable("turned.cr3", b"\0\0\0\x18ftypcrx CMT1" + turned + saved(small) + saved(sideways), image),
        Readable("turned.orf", b"IIRO" + turned[4:] + saved(sideways), image),
        Readable("photo.raf", b"FUJIFILMCCD-RAW " + bytes(132) + saved(image) + bytes(range(256)), image),
    ]


def _logos() -> list[Readable]:
    def logo(page: tuple[int, ...], *inks: str) -> Image.Image:
        image = Image.new("RGBA", (320, 240), page)
        for at, ink in enumerate(inks):
            ImageDraw.Draw(image).rectangle((20 + 150 * at, 70, 140 + 150 * at, 170), ink)
        return image

    pages = {("white",): 32, ("red", "white"): 32, ("black", "white"): 128, ("black", "gold"): 255}
    return [
        Readable(
            f"{'-'.join(inks)}-logo.{format.lower()}",
            saved(logo((0, 0, 0, 0), *inks), format, lossless=True),
            logo((page, page, page, 255), *inks),
            tolerance=0,
        )
        for inks, page in pages.items()
        for format in (("PNG", "WEBP", "GIF", "TIFF") if inks == ("white",) else ("PNG",))
    ]


@cache
def rare_images() -> list[Readable]:
    return [*_tiffs(), *_side_chunks(), *_hdr(), *_from_cameras(), *_logos()]


@cache
def rare_refusals() -> list[Refused]:
    pixels, unsupported = np.asarray(cat().resize((32, 24))), "unsupported_format"
    twelve_bits = imagecodecs.jpeg8_encode(pixels * np.uint16(16), bitspersample=12)
    return [
        Refused("photo.jxl", imagecodecs.jpegxl_encode(pixels, effort=1), unsupported, "JPEG XL"),
        Refused("12-bit.jpg", twelve_bits, unsupported, "12-bit JPEG"),
        Refused("jpeg-2000.tif", tiff(pixels, compression="jpeg2000"), unsupported, "compression JPEG2000"),
        Refused("no-preview.raf", b"FUJIFILMCCD-RAW " + bytes(200), unsupported, "no preview"),
        Refused("half.tif", tiff(pixels)[:1500], "unreadable_image", "incomplete"),
        Refused("half.webp", saved(cat(), "WEBP")[:3000], "unreadable_image", "incomplete"),
    ]
