"""What is compared: shipped models as they are served, and the base of `accurate` as it was published."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from grouptalk import CaptionOptions
from grouptalk.bundles import Bundle
from grouptalk.captioner import find_model
from grouptalk.engine.choice import choose, choose_distinct, confidences, scored
from grouptalk.families.vlm.language_model import Adapters, Beams
from grouptalk.families.vlm.model import VlmModel
from grouptalk.images import decode_image
from grouptalk.settings import Settings, cpu_quota
from grouptalk_models.families.vlm.pictures import CachedPictures

Result = TypeVar("Result")
Answer = list[tuple[str, float | None]]  # captions and their confidences, best first

BASE = "base"
_MAX_BASE_TOKENS = 48


class System:
    """A model and some pictures, a picture to each core. `work` keeps the costly encodings between runs."""

    def __init__(self, name: str, files: Sequence[Path], work: Path) -> None:
        settings = Settings(threads=1)
        bundle = Bundle.open(find_model("accurate" if name == BASE else name, settings).path)
        self._is_base, self._files, self._model = name == BASE, files, bundle.load_model(settings)
        is_costly = isinstance(self._model, VlmModel)
        self._cached = is_costly and CachedPictures(files, bundle.manifest.encoder.name, work, settings)

    def captions(self) -> list[Answer]:
        return self._for_each(self._untuned if self._is_base else self._served)

    def rank(self, texts: Sequence[Sequence[str]]) -> list[list[float]]:
        """What `/rank` answers for each picture's texts."""

        def rank(index: int) -> list[float]:
            if not texts[index]:
                return []
            picture = self._picture(index)
            return self._confidences(picture, self._model.score(picture, texts[index]))

        return self._for_each(rank)

    def distinct(self) -> list[str]:
        choices = choose_distinct(self._model, self._for_each(self._picture), CaptionOptions())
        return [chosen[0].text for chosen in choices]

    def _served(self, index: int) -> Answer:
        model, picture, options = self._model, self._picture(index), CaptionOptions(diverse=True)
        chosen = choose(scored(model, picture, model.propose([picture], options)[0]), options)
        sure = self._confidences(picture, [candidate.score for candidate in chosen])
        return [(candidate.text, confidence) for candidate, confidence in zip(chosen, sure, strict=True)]

    def _untuned(self, index: int) -> Answer:
        """Greedy search without an adapter, to the end of the first sentence."""
        model = self._model.language_model
        beams = Beams(model, Adapters([{}]), self._picture(index).cache, np.zeros((1, 1), np.float32), [])
        tokens: list[int] = []
        while len(tokens) < _MAX_BASE_TOKENS and (token := int(beams.log_probs.argmax())) != model.end:
            tokens.append(token)
            if model.tokenizer.decode(tokens).endswith((".", '."')) and len(tokens) > 3:
                break
            beams.advance([0], [token])
        return [(" ".join(model.tokenizer.decode(tokens).split()), None)]

    def _picture(self, index: int) -> Any:
        if self._cached:
            return self._cached[index]
        photo = decode_image(self._files[index], size=self._model.input_size)
        return self._model.encode(photo.pixels[None])[0]

    def _confidences(self, picture: Any, scores: Sequence[float]) -> list[float]:
        calibration = self._model.manifest.calibration
        return confidences(calibration, scores, is_describable=self._model.is_describable(picture))

    def _for_each(self, work: Callable[[int], Result]) -> list[Result]:
        with ThreadPoolExecutor(cpu_quota()) as pool:
            return list(pool.map(work, range(len(self._files))))
