"""What is compared: shipped models as they are served, and the base of `accurate` as it was published."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from grouptalk import CaptionOptions
from grouptalk.bundles import Bundle
from grouptalk.captioner import find_model
from grouptalk.engine.choice import Candidate, choose, choose_distinct, confidences, scored
from grouptalk.engine.description import lengthened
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
        """`accurate:fp32` is that model at that precision."""
        name, _, precision = name.partition(":")
        settings = Settings(threads=1, **({"precision": precision} if precision else {}))
        bundle = Bundle.open(find_model("accurate" if name == BASE else name, settings).path)
        self._is_base, self._files, self._model = name == BASE, files, bundle.load_model(settings)
        is_costly = isinstance(self._model, VlmModel)
        self._cached = is_costly and CachedPictures(files, bundle.manifest.encoder.name, work, settings)

    def captions(self, *, diverse: bool = True) -> list[Answer]:
        if self._is_base:
            return self._for_each(self._untuned)
        return self._for_each(lambda index: self._served(self._picture(index), diverse))

    def everything(self) -> list[tuple[Answer, list[str], list[str]]]:
        """Each picture's captions, those of them that make its long description, and its keywords."""

        def of_picture(index: int) -> tuple[Answer, list[str], list[str]]:
            model, picture, options = self._model, self._picture(index), CaptionOptions(detail="long")
            answer = self._served(picture, diverse=True)
            (long,) = lengthened(model, picture, self._chosen(picture, diverse=False)[0], options, str)
            return answer, [text for text, _ in answer if text in long.text], model.keywords(picture, options)

        return self._for_each(of_picture)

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

    def _chosen(self, picture: Any, diverse: bool) -> list[Candidate]:
        model, options = self._model, CaptionOptions(diverse=diverse)
        return choose(scored(model, picture, model.propose([picture], options)[0]), options)

    def _served(self, picture: Any, diverse: bool) -> Answer:
        chosen = self._chosen(picture, diverse)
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
