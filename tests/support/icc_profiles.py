"""Small ICC profiles, built from published primaries, and the arithmetic to check them against."""

import itertools
import struct

import numpy as np

# Linear RGB to XYZ under D50, a primary in each column.
SRGB = np.array([[0.4361, 0.3851, 0.1431], [0.2225, 0.7169, 0.0606], [0.0139, 0.0971, 0.7141]])
DISPLAY_P3 = np.array([[0.5151, 0.2920, 0.1571], [0.2412, 0.6922, 0.0666], [-0.0011, 0.0419, 0.7841]])
ADOBE_RGB = np.array([[0.6097, 0.2053, 0.1492], [0.3111, 0.6257, 0.0632], [0.0195, 0.0609, 0.7446]])
PROPHOTO = np.array([[0.7977, 0.1352, 0.0313], [0.2880, 0.7119, 0.0001], [0.0, 0.0, 0.8249]])
_D50 = (0.9642, 1.0, 0.8249)


def linear(srgb: np.ndarray) -> np.ndarray:
    value = srgb / 255
    return np.where(value <= 0.04045, value / 12.92, ((value + 0.055) / 1.055) ** 2.4)


def from_srgb(pixels: np.ndarray, primaries: np.ndarray, gamma: float) -> np.ndarray:
    """The same colours, as the numbers of another RGB space."""
    converted = linear(pixels) @ (np.linalg.inv(primaries) @ SRGB).T
    return (255 * converted.clip(0, 1) ** (1 / gamma)).round().astype(np.uint8)


def rgb_profile(primaries: np.ndarray, gamma: float) -> bytes:
    tags = {}
    for channel, column in zip((b"r", b"g", b"b"), primaries.T, strict=True):
        tags |= {channel + b"XYZ": b"XYZ \0\0\0\0" + _fixed(column), channel + b"TRC": _curve(gamma)}
    return _profile(b"mntr", b"RGB ", tags)


def grey_profile(gamma: float) -> bytes:
    return _profile(b"mntr", b"GRAY", {b"kTRC": _curve(gamma)})


def cmyk_profile() -> bytes:
    """A press whose inks each take away one sRGB primary, in linear light."""
    corners = np.array(list(itertools.product((0, 1), repeat=4)))
    xyz = ((1 - corners[:, :3]) * (1 - corners[:, 3:])) @ SRGB.T
    ramp = struct.pack(">2H", 0, 65535)
    table = b"mft2\0\0\0\0" + bytes([4, 3, 2, 0]) + _fixed(np.eye(3).ravel()) + struct.pack(">2H", 2, 2)
    table += ramp * 4 + (xyz * 32768).astype(">u2").tobytes() + ramp * 3
    return _profile(b"prtr", b"CMYK", {b"A2B0": table})


def _fixed(values) -> bytes:
    return (np.array(values) * 65536).round().astype(">i4").tobytes()


def _curve(gamma: float) -> bytes:
    return b"curv\0\0\0\0" + struct.pack(">IHxx", 1, round(gamma * 256))


def _profile(device: bytes, space: bytes, tags: dict[bytes, bytes]) -> bytes:
    tags = {b"wtpt": b"XYZ \0\0\0\0" + _fixed(_D50), **tags}
    offset, directory = 132 + 12 * len(tags), struct.pack(">I", len(tags))
    for name, body in tags.items():
        directory += name + struct.pack(">2I", offset, len(body))
        offset += len(body)
    header = struct.pack(">I4xI4s4s4s12x4s28x", offset, 0x02100000, device, space, b"XYZ ", b"acsp")
    return (header + _fixed(_D50)).ljust(128, b"\0") + directory + b"".join(tags.values())
