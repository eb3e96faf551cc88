"""Lays a picture with transparent parts on a page against which it shows."""

import numpy as np
from PIL import Image

_WHITE, _GREY, _DARK = 255, 128, 32
_SAMPLE_SIDE = 256


def lay_on_page(image: Image.Image) -> Image.Image:
    opaque_mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    if image.mode != opaque_mode + "A":
        image = image.convert(opaque_mode + "A")
    page = Image.new(opaque_mode, image.size, (_page_shade(image),) * len(opaque_mode))
    page.paste(image, mask=image)
    return page


def _page_shade(image: Image.Image) -> int:
    """White, unless that would hide the shapes, as of a logo that was made for a dark page."""
    sample = np.asarray(image.resize((_SAMPLE_SIDE, _SAMPLE_SIDE), Image.Resampling.NEAREST))
    colours, opacity = sample[..., :-1], sample[..., -1]
    clear = opacity <= opacity.max() // 2
    if not 0.1 < clear.mean() < 1:
        return _WHITE
    around = np.pad(clear, 1)
    outline = ~clear & (around[:-2, 1:-1] | around[2:, 1:-1] | around[1:-1, :-2] | around[1:-1, 2:])
    light, dark = colours.min(axis=2) > 215, colours.max(axis=2) < 80
    # A cut-out photo may have a light fringe, but little else of it is light.
    if light[outline].mean() < 0.3 or light[~clear].mean() < 0.1:
        return _WHITE
    return _GREY if dark[outline].mean() > 0.1 else _DARK
