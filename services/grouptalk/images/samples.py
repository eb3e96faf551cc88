"""Brings arrays of samples of any depth to 8 bits."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Mode = Literal["L", "RGB", "CMYK"]

_USUAL_WHITES = (1, 255, 65535)
_BAND_PIXELS = 2**20


def levels(values: NDArray[Any]) -> tuple[float, float]:
    """Black and white. Files do not say: 12-bit sensors write 16-bit files, and floats have any range."""
    black = brightest = 0.0
    lit = over_one = 0
    for rows in _bands(values):
        band = values[rows]
        if values.dtype.kind == "f":
            band = band[np.isfinite(band)]
            lit += int(np.count_nonzero(band > 0))
            over_one += int(np.count_nonzero(band > 1))
        black = min(black, float(band.min(initial=0)))
        brightest = max(brightest, float(band.max(initial=0)))
    if 0 < over_one < lit / 10:  # highlights, which must not turn the rest black
        return black, 1
    return black, next((white for white in _USUAL_WHITES if white / 4 < brightest <= white), brightest)


def to_8_bits(values: NDArray[Any], black: float, white: float) -> NDArray[np.uint8]:
    scaled = np.empty(values.shape, np.uint8)
    span = max(white - black, 1e-30)
    for rows in _bands(values):
        band = values[rows].astype(np.float32)
        band[~np.isfinite(band)] = white
        band *= 255 / span
        band += 0.5 - black * 255 / span
        scaled[rows] = band.clip(0, 255, out=band)
    return scaled


def to_image(
    values: NDArray[Any],
    mode: Mode,
    size: int,
    *,
    white: float | None = None,
    alpha: Literal["straight", "premultiplied"] | None = None,
    inverted: bool = False,
) -> Image.Image:
    """From (height, width, samples). A large picture comes back `size` wide, to save memory."""
    colours = values[..., : len(mode)]
    black, white = (0, white) if white else levels(colours)
    opacity = values[..., len(mode)] if alpha else None
    opaque = white if opacity is None else max(white, levels(opacity)[1])
    bands = _bands(values)
    width = min(size, values.shape[1]) if len(bands) > 1 else values.shape[1]
    image = Image.new(f"{mode}A" if alpha and mode != "CMYK" else mode, (width, len(values)))
    for rows in bands:
        band = colours[rows]
        if opacity is not None and alpha == "premultiplied":
            band = band / np.maximum(opacity[rows, :, None] / np.float32(opaque), 1e-6)
        band = to_8_bits(band, black, white)
        part = Image.frombytes(mode, band.shape[1::-1], (255 - band if inverted else band).tobytes())
        if opacity is not None:
            mask = Image.fromarray(to_8_bits(opacity[rows], 0, opaque))
            if mode == "CMYK":  # Pillow has no mode for ink with alpha
                part = Image.composite(part, Image.new(mode, part.size), mask)
            else:
                part.putalpha(mask)
        image.paste(part.resize((image.width, part.height), Image.Resampling.BILINEAR), (0, rows.start))
    return image


def _bands(values: NDArray[Any]) -> list[slice]:
    rows = max(1, _BAND_PIXELS // values.shape[1])
    return [slice(top, top + rows) for top in range(0, len(values), rows)]
