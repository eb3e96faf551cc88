"""The towers' output for a few everyday pictures, on which a job keeps the describers as they were."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from grouptalk.families.base import Floats
from grouptalk.families.vlm.language_model import PICTURE_TOKENS

FOLDER = Path(__file__).parent


class EverydayPictures:
    """Empty for a base that its owner supplied."""

    def __init__(self, base: str) -> None:
        file = _file(base)
        self._tensors = load_file(file) if file.exists() else {}
        self.vectors: Floats = self._tensors.get("vectors", np.zeros((0, 0))).astype(np.float32)

    def __len__(self) -> int:
        return len(self.vectors)

    @property
    def mean_vector(self) -> Floats:
        """Of many more pictures. It makes up half of every SigLIP2 vector."""
        return self._tensors["mean_vector"]

    def features(self, picture: int) -> Floats:
        return np.asarray(self._tensors["levels"][picture] * self._tensors["steps"][picture])


def save_everyday_pictures(base: str, features: Floats, vectors: Floats, mean_vector: Floats) -> Path:
    tokens = features.reshape(len(features), PICTURE_TOKENS, -1)
    steps = np.abs(tokens).max(axis=2, keepdims=True) / np.float32(127)
    tensors: dict[str, NDArray[np.generic]] = {
        "levels": np.rint(tokens / steps).astype(np.int8),
        "steps": steps,
        "vectors": vectors.astype(np.float16),
        "mean_vector": mean_vector,
    }
    save_file(tensors, _file(base))
    _file(base).chmod(0o644)
    return _file(base)


def _file(base: str) -> Path:
    return FOLDER / f"everyday-{base}.safetensors"
