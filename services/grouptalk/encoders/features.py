"""Encodes many image files, a chunk at a time, and keeps the chunks so that nothing is encoded twice."""

import hashlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from grouptalk.encoders import load_encoder
from grouptalk.images import decode_image
from grouptalk.runtime import Runtime
from grouptalk.settings import Settings

_CHUNK_IMAGES = 64


class FeatureExtractor:
    def __init__(
        self, encoder: str, settings: Settings, *, weights: Path | None = None, cache: Path | None = None
    ) -> None:
        self._lanes = Runtime(settings).threads
        # A photo for each core is faster than all cores on one photo.
        self._encoder = load_encoder(encoder, settings.model_copy(update={"threads": 1}), weights=weights)
        self._cache = cache
        self._keys: dict[tuple[Path, ...], str] = {}

    def chunks(self, files: Sequence[Path]) -> Iterator[NDArray[np.float32]]:
        with ThreadPoolExecutor(self._lanes) as pool:
            for start in range(0, len(files), _CHUNK_IMAGES):
                yield self._chunk(files[start : start + _CHUNK_IMAGES], pool)

    def features(self, files: Sequence[Path]) -> NDArray[np.float32]:
        """(files, dim)."""
        return np.concatenate(list(self.chunks(files)))

    def _chunk(self, files: Sequence[Path], pool: ThreadPoolExecutor) -> NDArray[np.float32]:
        if self._cache is None:
            return self._encode(files, pool)
        stored = self._cache / f"{self._key(tuple(files))}.npy"
        try:
            features: NDArray[np.float32] = np.load(stored)
        except (OSError, ValueError, EOFError):  # not there yet, or cut short by a crash
            features = self._encode(files, pool)
            self._cache.mkdir(parents=True, exist_ok=True)
            np.save(stored, features)
        return features

    def _key(self, files: tuple[Path, ...]) -> str:
        """Remembered, so that a second pass over a large set does not read every picture again."""
        if files not in self._keys:
            key = hashlib.sha256(self._encoder.fingerprint.encode())
            for file in files:
                key.update(file.read_bytes())
            self._keys[files] = key.hexdigest()[:32]
        return self._keys[files]

    def _encode(self, files: Sequence[Path], pool: ThreadPoolExecutor) -> NDArray[np.float32]:
        def encode(start: int) -> NDArray[np.float32]:
            photos = map(decode_image, files[start : start + self._encoder.batch_size])
            return self._encoder.encode(np.stack([photo.pixels for photo in photos]))

        return np.concatenate(list(pool.map(encode, range(0, len(files), self._encoder.batch_size))))
