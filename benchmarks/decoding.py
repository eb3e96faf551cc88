"""Times `decode_image` on JPEGs against Pillow's own reduced-size decode, on one core.

The exit status is 1 if it takes more than 1.2 times as long.
"""

import sys
import timeit
from collections.abc import Callable
from io import BytesIO

import numpy as np
from PIL import Image
from skimage import data as photos

from grouptalk.images import IMAGE_SIZE, decode_image
from tests.support.odd_images import saved

SQUARE = (IMAGE_SIZE, IMAGE_SIZE)


def photo(width: int, height: int) -> bytes:
    """With a sensor's grain, without which a large JPEG would be too small and too quick."""
    pixels = np.asarray(Image.fromarray(photos.coffee()).resize((width, height)))
    grain = np.random.default_rng(0).integers(-8, 9, pixels.shape, dtype=np.int16)
    return saved((pixels + grain).clip(0, 255).astype(np.uint8))


def with_pillow(data: bytes) -> np.ndarray:
    image = Image.open(BytesIO(data))
    image.draft("RGB", SQUARE)
    return np.asarray(image.resize(SQUARE, Image.Resampling.BILINEAR))


def milliseconds(decode: Callable[[bytes], object], data: bytes) -> float:
    return 1000 * float(np.median(timeit.repeat(lambda: decode(data), number=1, repeat=30)))


def main() -> None:
    ratios = []
    print("| JPEG | GroupTalk, ms | Pillow, ms | Ratio |\n| --- | --- | --- | --- |")
    for width, height in ((640, 480), (4000, 3000)):
        data = photo(width, height)
        ours, pillows = milliseconds(decode_image, data), milliseconds(with_pillow, data)
        ratios.append(ours / pillows)
        print(
            f"| {width}x{height}, {len(data) // 1000:,} kB | {ours:.1f} | {pillows:.1f} | {ratios[-1]:.2f} |"
        )
    sys.exit(0 if max(ratios) <= 1.2 else 1)


if __name__ == "__main__":
    main()
