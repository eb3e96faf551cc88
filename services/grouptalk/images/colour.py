"""Brings any pixel format to 8-bit sRGB, as a viewer would show it."""

from collections.abc import Mapping
from functools import lru_cache
from io import BytesIO
from typing import Any

import numpy as np
from PIL import Image, ImageCms

from grouptalk.images import cicp, samples, transparency

MAX_PROFILE_BYTES = 4 * 2**20  # print profiles reach 3 MB
_SRGB_GAMMA = 2.2


def flatten(image: Image.Image) -> Image.Image:
    """An opaque 8-bit image in the mode L, RGB or CMYK, still in its own colour space."""
    if image.mode == "F" or image.mode.startswith("I"):
        return _scale_deep_grey(image)
    if image.has_transparency_data:
        return transparency.lay_on_page(image)
    if image.mode in ("L", "RGB", "CMYK"):
        return image
    return image.convert("L" if image.mode == "1" else "RGB")


def to_srgb(image: Image.Image, info: Mapping[Any, Any]) -> Image.Image:
    """Convert a flattened image from the colour space in its file's `info`. A damaged one counts as none."""
    profile = info.get("icc_profile")
    if not isinstance(profile, bytes) or len(profile) > MAX_PROFILE_BYTES:
        profile = b""
    space = info.get("cicp") or cicp.of_profile(profile)
    # A profile cannot describe HDR, so it is at best a stand-in there.
    if profile and not (space and space.is_hdr) and (transform := _transform(profile, image.mode)):
        return transform.apply(image)
    if image.mode != "RGB":
        image = image.convert("RGB")
    if space:
        return cicp.to_srgb(image, space)
    gamma = info.get("gamma")
    if gamma and not profile and "srgb" not in info and 0.1 < abs(gamma * _SRGB_GAMMA - 1) < 2:
        return image.point(lambda value: round(255 * (value / 255) ** (1 / (gamma * _SRGB_GAMMA))))
    return image


@lru_cache(maxsize=16)  # a camera writes one profile into every photo
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        source = ImageCms.ImageCmsProfile(BytesIO(profile))
        if mode == "RGB" and (source.profile.profile_description or "").startswith("sRGB IEC61966"):
            return None
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ValueError, ImageCms.PyCMSError):
        return None


def _scale_deep_grey(image: Image.Image) -> Image.Image:
    values = np.array(image, dtype=np.float32 if image.mode == "F" else None)
    hidden = values == key if isinstance(key := image.info.get("transparency"), int) else None
    if hidden is not None:
        values[hidden] = 0
    grey = samples.to_8_bits(values, *samples.levels(values))
    if hidden is not None:
        grey[hidden] = 255
    return Image.fromarray(grey)
