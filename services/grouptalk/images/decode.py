"""Any image to the upright sRGB square that the encoders take."""

import math
import os
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, ImageOps
from PIL.WebPImagePlugin import WebPImageFile

from grouptalk.errors import GroupTalkError, LimitExceeded, UnreadableImage
from grouptalk.images import colour, cropping, formats, jpeg, png
from grouptalk.limits import Limits
from grouptalk.region import Region
from grouptalk.results import Notice

# The other formats' libraries are imported on first use, since they would slow every start.
if TYPE_CHECKING:
    from tifffile import TiffPage

ImageSource = bytes | bytearray | memoryview | str | os.PathLike[str] | Image.Image

IMAGE_SIZE = 224
MAX_SIDE = 65_535
_default_limits = cache(Limits)  # reading the environment takes longer than decoding a small photo
_MIN_SIDE = 16
_MAX_ASPECT_RATIO = 20
_BYTES_PER_PIXEL = 8  # at the peak: the decoded image and one converted copy
_JPEG_SCALES = (1, 2, 4, 8)
_MAX_SVG_ZOOM = 4
_LARGE_PIXELS = 25_000_000
_ONE_LARGE_IMAGE = threading.Lock()  # so that peak memory does not grow with the number of threads

_TRUNCATED = Notice(
    code="truncated_image", message="The file's end is missing; the part that is there was used."
)
_FIRST_FRAME = Notice(
    code="first_frame_only", message="The file has several frames or pages; the first was used."
)
_LINKS_LEFT_OUT = Notice(
    code="linked_image_left_out",
    message="The drawing links to other pictures, which were left out. Embed them, or send a PNG.",
)
_SAYS_UNSUPPORTED = re.compile(r"unsupported|not supported|not implemented|no decoding plugin", re.IGNORECASE)

# Pillow warns of each damaged EXIF tag, and nobody can act on that.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.TiffImagePlugin")


@dataclass(frozen=True, eq=False)
class Photo:
    pixels: NDArray[np.uint8]  # (size, size, 3): the upright image or its region, squashed, in sRGB
    width: int  # of the upright original
    height: int
    warnings: tuple[Notice, ...] = ()


@dataclass(frozen=True)
class _Target:
    size: int
    region: Region | None

    def side_needed(self, side: int) -> int:
        """How far a side of the picture may shrink before the cut, without loss of sharpness."""
        if self.region is None:
            return self.size
        return math.ceil(side * self.size / min(self.region.width, self.region.height))


def decode_image(
    source: ImageSource, *, size: int = IMAGE_SIZE, limits: Limits | None = None, region: Region | None = None
) -> Photo:
    """Decode a file's bytes, a path or a PIL image to `size` pixels a side. Thread-safe.

    Raises UnreadableImage, UnsupportedFormat or LimitExceeded, and InvalidOptions for a region outside.
    """
    target, limits = _Target(size, region), limits or _default_limits()
    if isinstance(source, Image.Image) and not _is_unread_file(source):
        with _translating_errors("PIL"):
            return _decode_in_full(source, target, limits)
    data = _read(source, limits)
    kind = formats.identify(data)
    with _translating_errors(kind):
        match kind:
            case "JPEG":
                return _decode_jpeg(data, target, limits)
            case "PNG":
                return _decode_png(data, target, limits)
            case "WebP":
                return _decode_webp(data, target, limits)
            case "TIFF":
                return _decode_tiff(data, target, limits)
            case "raw":
                return _decode_raw(data, target, limits)
            case "SVG":
                return _decode_svg(data, target, limits)
            case _:
                return _decode_in_full(formats.open_image(data, kind), target, limits)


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
        if _SAYS_UNSUPPORTED.search(reason):
            raise formats.unsupported(f"a rare kind of {kind} ({reason[:200]})") from error
        raise UnreadableImage(
            f"The {kind} image is damaged or incomplete ({reason[:200]}). Save or download it again."
        ) from error


def _decode_jpeg(data: bytes, target: _Target, limits: Limits, orientation: int | None = None) -> Photo:
    data = data.rstrip(b"\0")  # what an interrupted download leaves in place of the end
    image = jpeg.open_jpeg(data)
    width, height = image.size
    _check_pixels(image.size, "max_jpeg_pixels", width * height, limits)
    buffered = jpeg.buffered_bytes(image, data) // _BYTES_PER_PIXEL
    what = f"The {width}x{height} JPEG is progressive, and needs the memory of {buffered:,} pixels"
    limits.check("max_pixels", buffered, what, "Save it as a baseline JPEG")
    scale = _jpeg_scale(width, height, target, limits)
    with _memory_for(buffered + width * height // scale**2):
        loaded, extent, truncated = jpeg.load_reduced(image, data, min(width, height) // scale)
        return _finish(loaded, width, height, target, [_TRUNCATED] if truncated else [], extent, orientation)


def _jpeg_scale(width: int, height: int, target: _Target, limits: Limits) -> int:
    """The largest reduction that keeps the target sharp. A region gives up sharpness to fit the limit."""

    def keeping(side: int) -> int:
        return max(scale for scale in _JPEG_SCALES if scale == 1 or min(width, height) >= scale * side)

    _check_pixels((width, height), "max_pixels", width * height // keeping(target.size) ** 2, limits)
    fitting = min(scale for scale in _JPEG_SCALES if width * height // scale**2 <= limits.max_pixels)
    return max(fitting, keeping(target.side_needed(min(width, height))))


def _decode_png(data: bytes, target: _Target, limits: Limits) -> Photo:
    image = png.open_png(data)
    with _room_for(*image.size, limits):
        loaded = png.load(image, target.side_needed(image.width))
        return _finish(loaded, *image.size, target, _frame_warnings(image))


def _decode_webp(data: bytes, target: _Target, limits: Limits) -> Photo:
    from imagecodecs import webp_decode

    header = WebPImageFile(BytesIO(data))
    # An animation's canvas is clear around its first frame, whatever the header says.
    has_alpha = header.mode == "RGBA" or header.is_animated
    with _room_for(*header.size, limits):
        # Pillow's decoder holds four copies of the picture.
        image = Image.fromarray(webp_decode(data, index=0, hasalpha=has_alpha))
        image.info = header.info
        return _finish(image, *header.size, target, _frame_warnings(header))


def _decode_tiff(data: bytes, target: _Target, limits: Limits) -> Photo:
    from grouptalk.images import tiff

    pictures = tiff.pictures(tiff.directories(data))
    if not pictures:
        return _decode_raw(data, target, limits)
    notices = [_FIRST_FRAME] if len(pictures) > 1 else []
    return _decode_page(pictures[0], data, target, limits, notices, tiff.orientation(pictures[0]))


def _decode_raw(data: bytes, target: _Target, limits: Limits) -> Photo:
    from grouptalk.images import raw

    preview, orientation = raw.largest_preview(data)
    if isinstance(preview, bytes):
        return _decode_jpeg(preview, target, limits, orientation)
    return _decode_page(preview, data, target, limits, [], orientation)


def _decode_page(
    page: "TiffPage",
    data: bytes,
    target: _Target,
    limits: Limits,
    notices: list[Notice],
    orientation: int | None,
) -> Photo:
    from grouptalk.images import tiff

    width, height = page.imagewidth, page.imagelength
    with _room_for(width, height, limits, tiff.bytes_needed(page)):
        loaded = tiff.load(page, data, target.side_needed(width))
        return _finish(loaded, width, height, target, notices, None, orientation or 1)


def _decode_svg(data: bytes, target: _Target, limits: Limits) -> Photo:
    from grouptalk.images import svg

    memory = limits.max_pixels * _BYTES_PER_PIXEL
    image, has_links = svg.draw(data, target.size, memory)
    width, height = image.size
    if target.region:  # given in pixels of the first drawing
        side = max(width, height)
        largest = min(_MAX_SVG_ZOOM * side, math.isqrt(limits.max_pixels))
        if (enlarged := min(target.side_needed(side), largest)) > side:
            image, _ = svg.draw(data, enlarged, memory)
    return _finish(image, width, height, target, [_LINKS_LEFT_OUT] if has_links else [])


def _decode_in_full(image: Image.Image, target: _Target, limits: Limits) -> Photo:
    with _room_for(*image.size, limits):
        notices = _frame_warnings(image)
        image.load()  # turns a TIFF upright, so its size is read afterwards
        return _finish(image, *image.size, target, notices)


def _room_for(
    width: int, height: int, limits: Limits, needed_bytes: int = 0
) -> AbstractContextManager[object]:
    """Refuses what is past a limit. `needed_bytes` is for pixels that take more memory than most."""
    _check_pixels((width, height), "max_pixels", width * height, limits)
    if max(width, height) > MAX_SIDE:
        raise LimitExceeded(f"A side of the image is longer than {MAX_SIDE:,} pixels. Send a smaller copy.")
    if width * height == 0:
        raise UnreadableImage(f"The image has no pixels. {formats.ACCEPTED}")
    pixels = max(width * height, needed_bytes // _BYTES_PER_PIXEL)
    what = f"The {width}x{height} image needs the memory of {pixels:,} pixels"
    limits.check("max_pixels", pixels, what, "Send a smaller copy")
    return _memory_for(pixels)


def _check_pixels(size: tuple[int, int], limit: str, pixels: int, limits: Limits) -> None:
    width, height = size
    what = f"The image has {width * height:,} pixels ({width}x{height})"
    limits.check(limit, pixels, what, "Send a smaller copy")


def _memory_for(pixels: int) -> AbstractContextManager[object]:
    return _ONE_LARGE_IMAGE if pixels > _LARGE_PIXELS else nullcontext()


def _frame_warnings(image: Image.Image) -> list[Notice]:
    # An MPO's other frames are previews and depth maps.
    has_more = image.format != "MPO" and image.tell() == 0 and getattr(image, "is_animated", False)
    return [_FIRST_FRAME] if has_more else []


def _finish(
    image: Image.Image,
    width: int,
    height: int,
    target: _Target,
    notices: list[Notice],
    extent: cropping.Extent | None = None,
    orientation: int | None = None,
) -> Photo:
    """`width` and `height` are the stored picture's, and `extent` is what they come to in `image`."""
    orientation, extent = orientation or _orientation(image), extent or image.size
    shown = upright = cropping.upright_size(width, height, orientation)
    flat = colour.flatten(image)
    box: cropping.Box = (0, 0, extent[0], min(extent[1], flat.height))
    if region := target.region:
        flat, box = cropping.crop(flat, extent, region, upright, orientation)
        shown = region.width, region.height
    # Turning and colour conversion come after the resize, where they cost next to nothing.
    square = flat.resize((target.size, target.size), Image.Resampling.BILINEAR, box)
    square = colour.to_srgb(square, image.info)
    square.info.clear()  # its copy of the EXIF block may be damaged
    square.getexif()[ExifTags.Base.Orientation] = orientation
    ImageOps.exif_transpose(square, in_place=True)
    return Photo(np.array(square), *upright, (*notices, *_shape_warnings(*shown)))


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
