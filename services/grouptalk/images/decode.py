"""Any image to the upright sRGB square that the encoders take."""

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, ImageOps
from PIL.JpegImagePlugin import JpegImageFile

from grouptalk.errors import GroupTalkError, LimitExceeded, UnreadableImage
from grouptalk.images import colour, formats, jpeg
from grouptalk.limits import Limits
from grouptalk.results import Notice

ImageSource = bytes | bytearray | memoryview | str | os.PathLike[str] | Image.Image

IMAGE_SIZE = 224
MAX_SIDE = 65_535
_default_limits = cache(Limits)  # reading the environment takes longer than decoding a small photo
_MIN_SIDE = 16
_MAX_ASPECT_RATIO = 20
_BYTES_PER_PIXEL = 8  # at the peak: the decoded image and one converted copy
_LARGE_PIXELS = 25_000_000
_ONE_LARGE_IMAGE = threading.Lock()  # so that peak memory does not grow with the number of threads

_TRUNCATED = Notice(
    code="truncated_image", message="The file's end is missing; the part that is there was used."
)
_FIRST_FRAME = Notice(
    code="first_frame_only", message="The file has several frames or pages; the first was used."
)

# Pillow warns of each damaged EXIF tag, and nobody can act on that.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.TiffImagePlugin")


@dataclass(frozen=True, eq=False)
class Photo:
    pixels: NDArray[np.uint8]  # (size, size, 3): the whole upright image, squashed, in sRGB
    width: int  # of the upright original
    height: int
    warnings: tuple[Notice, ...] = ()


def decode_image(source: ImageSource, *, size: int = IMAGE_SIZE, limits: Limits | None = None) -> Photo:
    """Decode a file's bytes, a path or a PIL image to `size` pixels a side. Thread-safe.

    Raises UnreadableImage, UnsupportedFormat or LimitExceeded.
    """
    limits = limits or _default_limits()
    if isinstance(source, Image.Image) and not _is_unread_file(source):
        with _translating_errors("PIL"):
            return _decode_in_full(source, size, limits)
    data = _read(source, limits)
    kind = formats.identify(data)
    with _translating_errors(kind):
        if kind == "JPEG":
            data = data.rstrip(b"\0")  # what an interrupted download leaves in place of the end
        image = formats.open_image(data, kind)
        if isinstance(image, JpegImageFile):
            return _decode_jpeg(image, data, size, limits)
        return _decode_in_full(image, size, limits)


def _is_unread_file(image: Image.Image) -> bool:
    """Fresh from `Image.open`: its bytes then give the same pixels as its path, and it is left untouched."""
    return (
        isinstance(image, ImageFile.ImageFile) and image.format in ("JPEG", "MPO", "EPS") and bool(image.tile)
    )


def _read(source: ImageSource, limits: Limits) -> bytes:
    if isinstance(source, bytes | bytearray | memoryview):
        data = bytes(source)
    elif isinstance(source, str | os.PathLike):
        data = _read_file(Path(source), limits)
    elif isinstance(source, ImageFile.ImageFile):
        if source.fp is None or source.fp.closed:
            raise UnreadableImage("The PIL image's file was closed before it was loaded. Pass its path.")
        source.fp.seek(0)
        data = source.fp.read(limits.max_image_bytes + 1)
    else:
        raise UnreadableImage(f"An image is a path, bytes or a PIL image, not {type(source).__name__}.")
    _check_file_size(len(data), limits)
    return data


def _read_file(path: Path, limits: Limits) -> bytes:
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            _check_file_size(size, limits)
            return file.read(size or limits.max_image_bytes + 1)  # a pipe has no size
    except (OSError, ValueError) as error:
        if str(path).startswith(("http:", "https:")):
            raise UnreadableImage("GroupTalk never fetches a URL. Download the image first.") from error
        reason = getattr(error, "strerror", None) or error
        raise UnreadableImage(f"Cannot read {str(path)[:300]!r}: {reason}. Check the path.") from error


def _check_file_size(size: int, limits: Limits) -> None:
    limits.check("max_image_bytes", size, "The image file is too large", "Send a smaller copy")


@contextmanager
def _translating_errors(kind: str) -> Iterator[None]:
    try:
        yield
    except GroupTalkError:
        raise
    except (Image.DecompressionBombError, MemoryError) as error:
        raise LimitExceeded(
            f"The {kind} image has too many pixels to decode. Send a smaller copy."
        ) from error
    except Exception as error:  # on damaged bytes, the decoders raise nearly every built-in type
        reason = str(error).strip() or type(error).__name__
        raise UnreadableImage(
            f"The {kind} image is damaged or incomplete ({reason[:200]}). Save or download it again."
        ) from error


def _decode_jpeg(image: JpegImageFile, data: bytes, size: int, limits: Limits) -> Photo:
    width, height = image.size
    _check_pixels(image, "max_jpeg_pixels", width * height, limits)
    buffered = jpeg.buffered_bytes(image, data) // _BYTES_PER_PIXEL
    what = f"The {width}x{height} JPEG is progressive, and needs the memory of {buffered:,} pixels"
    limits.check("max_pixels", buffered, what, "Save it as a baseline JPEG")
    scale = next(scale for scale in (8, 4, 2, 1) if scale == 1 or min(width, height) >= scale * size)
    decoded = width * height // scale**2
    _check_pixels(image, "max_pixels", decoded, limits)
    with _memory_for(buffered + decoded):
        loaded, box, truncated = jpeg.load_reduced(image, data, size)
        return _finish(loaded, width, height, size, [_TRUNCATED] if truncated else [], box)


def _decode_in_full(image: Image.Image, size: int, limits: Limits) -> Photo:
    pixels = image.width * image.height
    _check_pixels(image, "max_pixels", pixels, limits)
    if max(image.size) > MAX_SIDE:
        raise LimitExceeded(f"A side of the image is longer than {MAX_SIDE:,} pixels. Send a smaller copy.")
    if pixels == 0:
        raise UnreadableImage(f"The image has no pixels. {formats.ACCEPTED}")
    with _memory_for(pixels):
        notices = [_FIRST_FRAME] if _has_more_frames(image) else []
        image.load()  # turns a TIFF upright, so its size is read afterwards
        return _finish(image, image.width, image.height, size, notices)


def _check_pixels(image: Image.Image, limit: str, pixels: int, limits: Limits) -> None:
    what = f"The image has {image.width * image.height:,} pixels ({image.width}x{image.height})"
    limits.check(limit, pixels, what, "Send a smaller copy")


def _memory_for(pixels: int) -> AbstractContextManager[object]:
    return _ONE_LARGE_IMAGE if pixels > _LARGE_PIXELS else nullcontext()


def _has_more_frames(image: Image.Image) -> bool:
    # An MPO's other frames are previews and depth maps.
    return image.format != "MPO" and image.tell() == 0 and bool(getattr(image, "is_animated", False))


def _finish(
    image: Image.Image, width: int, height: int, size: int, notices: list[Notice], box: jpeg.Box | None = None
) -> Photo:
    # Turning and colour conversion come after the resize, where they cost next to nothing.
    square = colour.flatten(image).resize((size, size), Image.Resampling.BILINEAR, box)
    square = colour.to_srgb(square, image.info.get("icc_profile"))
    orientation = _orientation(image)
    square.info.clear()  # its copy of the EXIF block may be damaged
    square.getexif()[ExifTags.Base.Orientation] = orientation
    ImageOps.exif_transpose(square, in_place=True)
    if orientation in (5, 6, 7, 8):
        width, height = height, width
    return Photo(np.array(square), width, height, (*notices, *_shape_warnings(width, height)))


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # a damaged EXIF block is no reason to refuse the picture
        return 1


def _shape_warnings(width: int, height: int) -> Iterator[Notice]:
    short, long = sorted((width, height))
    if short < _MIN_SIDE:
        yield Notice(code="tiny_image", message=f"At {width}x{height} pixels, the image shows too little.")
    elif long > _MAX_ASPECT_RATIO * short:
        yield Notice(code="narrow_image", message=f"A strip of {width}x{height} pixels is hard to describe.")
