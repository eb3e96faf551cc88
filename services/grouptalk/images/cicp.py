"""Colour spaces that a file names by the code points of ITU-T H.273, as HDR pictures do."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Light = NDArray[np.float64]  # (height, width, 3)

_LINEAR, _PQ, _HLG = 8, 16, 18
_TO_SRGB_PRIMARIES = {
    9: ((1.6605, -0.5876, -0.0728), (-0.1246, 1.1329, -0.0083), (-0.0182, -0.1006, 1.1187)),  # BT.2020
    12: ((1.2249, -0.2249, 0), (-0.0421, 1.0421, 0), (-0.0196, -0.0786, 1.0983)),  # Display P3
}
_WHITE_NITS = 203  # of white paper, by ITU-R BT.2408
_KNEE = 0.5  # light above this is compressed to make room for highlights


class Space(NamedTuple):
    primaries: int
    transfer: int
    full_range: bool = True

    @property
    def is_hdr(self) -> bool:
        return self.transfer in (_PQ, _HLG)


def of_profile(profile: bytes) -> Space | None:
    tag = re.search(rb"cicp\0\0\0\0(..)", profile, re.DOTALL)
    return Space(tag[1][0], tag[1][1]) if tag else None


def of_heif(data: bytes) -> Space | None:
    """From the first colour box of an AVIF or HEIC file; later ones belong to thumbnails and gain maps."""
    box = re.search(rb"colr(?:nclx\0(.)\0(.)|prof|rICC)", data, re.DOTALL)
    return Space(box[1][0], box[2][0]) if box and box[1] else None


def to_srgb(image: Image.Image, space: Space) -> Image.Image:
    matrix = _TO_SRGB_PRIMARIES.get(space.primaries)
    if matrix is None and space.transfer not in (_LINEAR, _PQ, _HLG) and space.full_range:
        return image
    signal = np.asarray(image, np.float64)
    signal = signal / 255 if space.full_range else ((signal - 16) / 219).clip(0, 1)
    light = _to_light(signal, space.transfer)
    if matrix is not None:
        light = light @ np.transpose(matrix)
    light = (_compress_highlights(light) if space.is_hdr else light).clip(0, 1)
    signal = np.where(light > 0.0031308, 1.055 * light ** (1 / 2.4) - 0.055, 12.92 * light)
    return Image.fromarray((255 * signal).round().astype(np.uint8))


def _to_light(signal: Light, transfer: int) -> Light:
    """Linear light, with white paper at 1. The HDR formulas are those of ITU-R BT.2100."""
    if transfer == _LINEAR:
        return signal
    if transfer == _PQ:
        power = signal ** (1 / 78.84375)
        nits = 10_000 * ((power - 0.8359375).clip(0) / (18.8515625 - 18.6875 * power)) ** (
            1 / 0.1593017578125
        )
    elif transfer == _HLG:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        scene = np.where(signal > 0.5, bright, signal**2 / 3)
        nits = 1000 * scene * (scene @ (0.2627, 0.6780, 0.0593))[..., None] ** 0.2
    else:
        return np.where(signal > 0.04045, ((signal + 0.055) / 1.055) ** 2.4, signal / 12.92)
    return np.asarray(nits / _WHITE_NITS)


def _compress_highlights(light: Light) -> Light:
    """Reinhard's curve above the knee, which takes the picture's peak to 1 and keeps hues."""
    brightest = light.max(axis=2, keepdims=True).clip(_KNEE)
    excess = (brightest - _KNEE) / (1 - _KNEE)
    peak = max(1, excess.max())
    compressed = _KNEE + (1 - _KNEE) * excess * (1 + excess / peak**2) / (1 + excess)
    return np.asarray(light * compressed / brightest)
