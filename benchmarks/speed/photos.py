"""JPEGs that never repeat, made from scikit-image's public-domain photos or from a folder's."""

import io
import random
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import cycle
from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data

from grouptalk.images import IMAGE_SUFFIXES

_random = random.Random(0)


@cache
def _sources(folder: Path | None) -> Iterator[Image.Image]:
    """Each once, before any comes again."""
    if folder is None:
        loaders = data.astronaut, data.chelsea, data.coffee, data.rocket
        return cycle(Image.fromarray(load()) for load in loaders)
    files = sorted(path for path in folder.rglob("*") if path.suffix.lower() in IMAGE_SUFFIXES)
    if not files:
        raise SystemExit(f"There are no photos in {folder}.")
    _random.shuffle(files)
    return (Image.open(file).convert("RGB") for file in cycle(files))


def _crop(size: tuple[int, int], folder: Path | None = None) -> Image.Image:
    source = next(_sources(folder))
    left, top, right, bottom = (_random.uniform(0, 0.15) * side for side in source.size * 2)
    return source.resize(size, box=(left, top, source.width - right, source.height - bottom))


def _jpeg(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=90)
    return file.getvalue()


def web_photos(count: int, folder: Path | None = None) -> list[bytes]:
    return [_jpeg(_crop((640, 480), folder)) for _ in range(count)]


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
