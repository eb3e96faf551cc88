"""A vlm bundle, opened for a comparison."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from grouptalk.bundles import Bundle
from grouptalk.families.vlm.encoding import RANKER, EncodedPicture
from grouptalk.families.vlm.manifest import VlmManifest
from grouptalk.families.vlm.model import VlmModel
from grouptalk.settings import Settings, cpu_quota
from grouptalk_models.comparison import check_set
from grouptalk_models.comparison.trial import Trial
from grouptalk_models.families.vlm.pictures import JOB_FOLDER, CachedPictures


class VlmTrial(Trial[EncodedPicture]):
    model: VlmModel
    is_slow = True

    def __init__(self, bundle: Bundle, work_dir: Path, settings: Settings) -> None:
        super().__init__(bundle, work_dir, settings)
        one_core = settings.model_copy(update={"threads": 1})  # for each picture, as in `CachedPictures`
        self.model = VlmModel(bundle.path, bundle.manifest_as(VlmManifest), one_core)

    def encode(self, files: Sequence[Path]) -> list[EncodedPicture]:
        pictures = self._cached(files)
        pictures.fill()
        return [pictures[picture] for picture in range(len(pictures))]

    def unrelated(self) -> list[EncodedPicture]:
        features, vectors = check_set.features(self.bundle.manifest.encoder.name), check_set.features(RANKER)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        with ThreadPoolExecutor(self.settings.threads or cpu_quota()) as pool:
            caches = pool.map(self._cached([]).cache_of, features)
            return [
                EncodedPicture(list(c.astype(np.float32)), v) for c, v in zip(caches, vectors, strict=False)
            ]

    def _cached(self, files: Sequence[Path]) -> CachedPictures:
        return CachedPictures(
            files, self.bundle.manifest.encoder.name, self.work_dir / JOB_FOLDER, self.settings
        )
