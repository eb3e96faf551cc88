"""Brings any pixel format to 8-bit sRGB, as a viewer with a white page would show it."""

from functools import lru_cache
from io import BytesIO

import numpy as np
from PIL import Image, ImageCms

_USUAL_WHITES = (1, 255, 65535)
_MAX_PROFILE_BYTES = 4 * 2**20  # print profiles reach 3 MB


def flatten(image: Image.Image) -> Image.Image:
    """An opaque 8-bit image in the mode L, RGB or CMYK, still in its own colour space."""
    if image.mode == "F" or image.mode.startswith("I"):
        return _scale_deep_grey(image)
    if image.has_transparency_data:
        return _lay_on_white(image)
    if image.mode in ("L", "RGB", "CMYK"):
        return image
    return image.convert("L" if image.mode == "1" else "RGB")


def to_srgb(image: Image.Image, profile: object) -> Image.Image:
    """Convert a flattened image from its embedded ICC profile. A damaged profile counts as none."""
    if isinstance(profile, bytes) and 0 < len(profile) <= _MAX_PROFILE_BYTES:
        transform = _transform(profile, image.mode)
        if transform is not None:
            return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


@lru_cache(maxsize=16)  # a camera writes one profile into every photo
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        source = ImageCms.ImageCmsProfile(BytesIO(profile))
        if mode == "RGB" and (source.profile.profile_description or "").startswith("sRGB IEC61966"):
            return None
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ValueError, ImageCms.PyCMSError):
        return None


def _lay_on_white(image: Image.Image) -> Image.Image:
    opaque_mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    if image.mode != opaque_mode + "A":
        image = image.convert(opaque_mode + "A")
    page = Image.new(opaque_mode, image.size, "white")
    page.paste(image, mask=image)
    return page


def _scale_deep_grey(image: Image.Image) -> Image.Image:
    values = np.array(image, dtype=np.float32)
    shown = np.isfinite(values)
    if isinstance(transparent := image.info.get("transparency"), int):
        shown &= values != transparent
    black = float(values.min(where=shown, initial=0))
    brightest = float(values.max(where=shown, initial=0))
    # Files do not say where white is: 12-bit sensors write 16-bit files, and floats have any range.
    white = next((white for white in _USUAL_WHITES if white / 4 < brightest <= white), brightest)
    span = max(white - black, 1e-30)
    values[~shown] = white
    values *= 255 / span
    values += 0.5 - black * 255 / span
    return Image.fromarray(values.clip(0, 255, out=values).astype(np.uint8))
