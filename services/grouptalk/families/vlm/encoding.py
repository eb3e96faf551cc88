"""A picture's one pass through the base's tower and language model, and through the ranker's tower."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from grouptalk.encoders import load_encoder
from grouptalk.encoders.text import load_text_model
from grouptalk.families.base import Floats
from grouptalk.families.vlm.language_model import Cache, LanguageModel
from grouptalk.families.vlm.manifest import Evidence
from grouptalk.settings import Settings

RANKER = "siglip2"


@dataclass(frozen=True)
class EncodedPicture:
    cache: Cache  # the language model's reading of it
    vector: Floats  # SigLIP2's, of unit length
    evidence: dict[str, Evidence] = field(default_factory=dict)  # the ranker's, on each text that it has seen
    searches: dict[Hashable, list[tuple[int, str]]] = field(
        default_factory=dict
    )  # texts, with their describers


class PictureEncoder:
    def __init__(self, base: str, settings: Settings) -> None:
        self.tower = load_encoder(base, settings)
        self.language_model = LanguageModel(load_text_model(base, settings))
        self.ranker_tower = load_encoder(RANKER, settings)

    def encode(self, pixels: NDArray[np.uint8]) -> list[EncodedPicture]:
        """pixels: (pictures, 512, 512, 3)."""
        caches = map(self.language_model.read, self.tower.encode(pixels))
        return list(map(EncodedPicture, caches, self.vectors(pixels)))

    def vectors(self, pixels: NDArray[np.uint8]) -> Floats:
        size = (self.ranker_tower.side,) * 2
        small = np.array([Image.fromarray(one).resize(size, Image.Resampling.BILINEAR) for one in pixels])
        vectors = self.ranker_tower.encode(small)
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
