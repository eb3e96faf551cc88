"""JPEGs that never repeat, made from scikit-image's public-domain photos."""

import io
import random
import statistics
import time
from collections.abc import Callable, Iterable
from functools import cache

import numpy as np
from PIL import Image
from skimage import data

_random = random.Random(0)


@cache
def _sources() -> list[Image.Image]:
    return [Image.fromarray(load()) for load in (data.astronaut, data.chelsea, data.coffee, data.rocket)]


def _crop(size: tuple[int, int]) -> Image.Image:
    source = _random.choice(_sources())
    left, top, right, bottom = (_random.uniform(0, 0.15) * side for side in source.size * 2)
    return source.resize(size, box=(left, top, source.width - right, source.height - bottom))


def _jpeg(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=90)
    return file.getvalue()


def web_photos(count: int) -> list[bytes]:
    return [_jpeg(_crop((640, 480))) for _ in range(count)]


def phone_photos(count: int) -> list[bytes]:
    """12 megapixels, with enough grain to be as large as a phone's files."""
    grain = np.random.default_rng(0).integers(-10, 11, (3000, 4000, 1), np.int16)
    grainy = ((np.asarray(_crop((4000, 3000))) + grain).clip(0, 255) for _ in range(count))
    return [_jpeg(Image.fromarray(pixels.astype(np.uint8))) for pixels in grainy]


def median_ms(work: Callable, inputs: Iterable) -> float:
    """The first input only warms up."""
    seconds = []
    for item in inputs:
        started = time.perf_counter()
        work(item)
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds[1:]) * 1000
