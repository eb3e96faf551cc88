"""Sixteen bytes by which a picture is known again, also when it was resized, mirrored or saved again."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from grouptalk.images.decode import decode_image
from grouptalk.settings import cpu_quota

Fingerprints = NDArray[np.uint8]  # (pictures, FINGERPRINT_BYTES)

FINGERPRINT_BYTES = 16
# Each cell of a 4x4 grid keeps the mean of one colour. The pattern is its own mirror image.
_CHANNELS = np.array([[2, 1, 1, 2], [1, 0, 0, 1], [0, 2, 2, 0], [2, 1, 1, 2]])
_DECODED_SIDE = 64  # a JPEG that is decoded any smaller shifts at its edges
_TOLERANCE, _SHARE_OF_CONTRAST = 2.0, 0.1  # of the root mean square difference, in grey levels
_ROWS_AT_ONCE = 2048


def fingerprints(files: Sequence[Path]) -> Fingerprints:
    with ThreadPoolExecutor(cpu_quota()) as pool:
        return np.array(list(pool.map(_fingerprint, files)), np.uint8).reshape(-1, FINGERPRINT_BYTES)


def is_among(wanted: Fingerprints, known: Fingerprints) -> NDArray[np.bool_]:
    """For each of `wanted`, whether `known` has the same picture."""
    known = np.concatenate([known, known.reshape(-1, 4, 4)[:, :, ::-1].reshape(known.shape)])
    nearest = np.full(len(wanted), np.inf)
    for row in range(0, len(wanted), _ROWS_AT_ONCE):
        ours, least = wanted[row : row + _ROWS_AT_ONCE].astype(np.float32), nearest[row : row + _ROWS_AT_ONCE]
        for start in range(0, len(known), _ROWS_AT_ONCE):
            theirs = known[start : start + _ROWS_AT_ONCE].astype(np.float32)
            distances = (np.square(theirs).sum(axis=1) - 2 * ours @ theirs.T).min(axis=1)
            np.minimum(least, distances + np.square(ours).sum(axis=1), out=least)
    tolerance = np.minimum(_TOLERANCE, _SHARE_OF_CONTRAST * wanted.std(axis=1))
    return np.asarray(nearest <= FINGERPRINT_BYTES * tolerance**2)


def _fingerprint(file: Path) -> NDArray[np.float64]:
    cell = _DECODED_SIDE // 4
    means = decode_image(file, size=_DECODED_SIDE).pixels.reshape(4, cell, 4, cell, 3).mean(axis=(1, 3))
    return np.take_along_axis(means, _CHANNELS[..., None], axis=2).round()
