"""An LSTM's bundle, opened for a comparison."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from grouptalk.bundles import Bundle
from grouptalk.encoders.features import FeatureExtractor
from grouptalk.families.lstm.manifest import ANCHORS, LstmManifest
from grouptalk.families.lstm.model import EncodedImage, LstmModel
from grouptalk.settings import Settings
from grouptalk_models.comparison import check_set
from grouptalk_models.comparison.trial import Trial

_SAME_PICTURE = 0.97  # a cosine


class LstmTrial(Trial[EncodedImage]):
    model: LstmModel

    def __init__(self, bundle: Bundle, work_dir: Path, settings: Settings) -> None:
        super().__init__(bundle, work_dir, settings)
        self.model = LstmModel(bundle.path, bundle.manifest_as(LstmManifest), settings)

    def encode(self, files: Sequence[Path]) -> list[EncodedImage]:
        return list(self.model.from_features(self._extractor.features(files)))

    def unrelated(self) -> list[EncodedImage]:
        if self.bundle.encoder_weights:
            return []
        return list(self.model.from_features(check_set.features(self.bundle.manifest.encoder.name)))

    def recognises(self, files: Sequence[Path]) -> list[bool]:
        """Its anchors hold the vectors of up to several hundred of its training pictures."""
        anchors = load_file(self.bundle.path / ANCHORS)["anchors"].astype(np.float32)
        anchors /= np.linalg.norm(anchors, axis=1, keepdims=True)
        return [bool((anchors @ self.model.embedding(p)).max() > _SAME_PICTURE) for p in self.encode(files)]

    @cached_property
    def _extractor(self) -> FeatureExtractor:
        name, weights = self.bundle.manifest.encoder.name, self.bundle.encoder_weights
        return FeatureExtractor(name, self.settings, weights=weights, cache=self.work_dir / "features")
