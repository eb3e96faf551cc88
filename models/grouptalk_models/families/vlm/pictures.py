"""Encoded pictures, kept on disk: adapters never change how a picture is read, so it is read once."""

import hashlib
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grouptalk.families.vlm.encoding import EncodedPicture, PictureEncoder
from grouptalk.hashing import sha256_of
from grouptalk.images import decode_image
from grouptalk.settings import Settings, cpu_quota

JOB_FOLDER = "pictures"  # in a job's work folder


class CachedPictures:
    """Pictures by their place in `files`. Each takes about 4 MB in `folder`."""

    def __init__(self, files: Sequence[Path], base: str, folder: Path, settings: Settings) -> None:
        self._files, self._folder = files, folder
        self._threads = settings.threads or cpu_quota()
        # A picture for each core is faster than all cores on one picture.
        self.encoder = PictureEncoder(base, settings.model_copy(update={"threads": 1}))
        self.digests = [sha256_of(file)[:32] for file in files]

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, picture: int) -> EncodedPicture:
        return EncodedPicture(list(self.cache(picture).astype(np.float32)), self.vector(picture))

    def fill(self, on_progress: Callable[[int], None] = lambda done: None) -> None:
        """Encode what is missing, on every core."""
        with ThreadPoolExecutor(self._threads) as pool:
            encoded = pool.map(lambda p: (self.cache(p).shape, self.vector(p)), range(len(self)))
            for done, _ in enumerate(encoded, start=1):
                on_progress(done)

    def features(self, picture: int) -> NDArray[np.float32]:
        tower = self.encoder.tower
        return self._kept(
            self.digests[picture], tower.fingerprint, lambda: tower.encode(self._pixels(picture))[0]
        )

    def cache(self, picture: int) -> NDArray[np.float16]:
        """(2 * layers, 1, heads, tokens, head width)"""
        return self._reading(self.digests[picture], lambda: self.features(picture))

    def cache_of(self, features: NDArray[np.float32]) -> NDArray[np.float16]:
        """For a picture that is known only by the tower's output."""
        return self._reading(hashlib.sha256(features.tobytes()).hexdigest()[:32], lambda: features)

    def vector(self, picture: int) -> NDArray[np.float32]:
        name = f"{self.encoder.ranker_tower.fingerprint}-from-{self.encoder.tower.side}"
        return np.array(
            self._kept(self.digests[picture], name, lambda: self.encoder.vectors(self._pixels(picture))[0])
        )

    def _reading(self, digest: str, features: Callable[[], NDArray[np.float32]]) -> NDArray[np.float16]:
        model = self.encoder.language_model
        kind = f"{self.encoder.tower.fingerprint}-{model.fingerprint}"
        return self._kept(digest, kind, lambda: np.array(model.read(features()), np.float16))

    def _pixels(self, picture: int) -> NDArray[np.uint8]:
        return decode_image(self._files[picture], size=self.encoder.tower.side).pixels[None]

    def _kept(self, digest: str, kind: str, make: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        file = self._folder / kind / f"{digest}.npy"
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            partial = file.with_name(f"{uuid.uuid4().hex}.npy")
            np.save(partial, make())
            partial.replace(file)
        return np.asarray(np.load(file, mmap_mode="r"))
