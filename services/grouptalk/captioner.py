"""`Captioner`: a photo in, captions out."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL.Image import Image

from grouptalk.bundles import Bundle
from grouptalk.catalog import ModelCatalog
from grouptalk.encoders import load_encoder
from grouptalk.errors import GroupTalkError, InvalidInput, InvalidOptions
from grouptalk.images import Photo, decode_image
from grouptalk.inference.choice import choose, choose_distinct
from grouptalk.inference.panel import Candidate, Look, Panel
from grouptalk.inference.search import Floats
from grouptalk.options import CaptionOptions
from grouptalk.results import Caption, CaptionResult, ImageSize, ModelInfo, Notice
from grouptalk.settings import Settings

ImageSource = bytes | str | Path | Image

_BLANK_RANGE = 6  # of 255: what JPEG noise leaves on a plain colour

_NOT_A_PHOTO = Notice(
    code="not_a_photo",
    message="This looks blank, or like noise, a screenshot, text or a chart. Its captions are likely wrong.",
)
_LOW_CONFIDENCE = Notice(code="low_confidence", message="Captions below min_confidence were left out.")
_NOT_DISTINCT = Notice(
    code="not_distinct", message="Another image has the same caption: the model cannot tell them apart."
)


class Captioner:
    """One loaded model. Any number of threads may use it at once."""

    def __init__(self, bundle: Bundle, *, name: str, version: int, settings: Settings | None = None) -> None:
        manifest = bundle.manifest
        self.bundle = bundle
        self.info = ModelInfo(name=name, version=version, digest=bundle.digest, language=manifest.language)
        self._panel = Panel(bundle)
        self.encoder = load_encoder(
            manifest.encoder.name, settings or Settings(), weights=bundle.encoder_weights
        )
        self._notices: tuple[Notice, ...] = ()

    @classmethod
    def load(cls, model: str | Path | None = None, *, settings: Settings | None = None) -> Self:
        """`model` is `name`, `name:3`, or the Path of a bundle's folder; None is the default model."""
        settings = settings or Settings()
        if isinstance(model, Path):
            bundle = Bundle.open(model)
            bundle.verify()
            return cls(bundle, name=model.name, version=0, settings=settings)
        found = ModelCatalog(settings).resolve(model)
        bundle = Bundle.open(found.path)
        bundle.verify()  # damaged weights would load, and write nonsense
        captioner = cls(bundle, name=found.name, version=found.version, settings=settings)
        captioner._notices = found.warnings
        return captioner

    def caption(self, image: ImageSource, **options: Any) -> CaptionResult:
        """Caption a file, its bytes or a PIL image. The options are the fields of `CaptionOptions`."""
        parsed = self._parse(options)
        photo = decode_image(image)
        return self.describe(photo, self._encode(photo), parsed)

    def caption_batch(
        self, images: Iterable[ImageSource], *, distinct: bool = False, **options: Any
    ) -> list[CaptionResult | GroupTalkError]:
        """Caption each image; one that cannot be read gets its error in its place."""
        parsed = self._parse(options)
        results: dict[int, CaptionResult | GroupTalkError] = {}
        waiting: dict[int, Photo] = {}
        for index, image in enumerate(images):
            try:
                photo = decode_image(image)
                if distinct:
                    waiting[index] = photo
                else:
                    results[index] = self.describe(photo, self._encode(photo), parsed)
            except GroupTalkError as error:
                results[index] = error
        if waiting:
            features = np.stack([self._encode(photo) for photo in waiting.values()])
            results |= zip(
                waiting, self.describe_distinct(list(waiting.values()), features, parsed), strict=True
            )
        return [results[index] for index in sorted(results)]

    def rank(self, image: ImageSource, texts: Sequence[str]) -> list[float]:
        """How well each text fits the image, on the scale of `confidence`."""
        return self.score(self._encode(decode_image(image)), texts)

    # The methods below take the encoder's output, so that a server can run the stages side by side.

    def check(self, options: CaptionOptions) -> None:
        """Raise InvalidOptions if the options do not suit this model."""
        self._panel.wording(options)

    def describe(self, photo: Photo, features: Floats, options: CaptionOptions) -> CaptionResult:
        wording = self._panel.wording(options)
        look = self._look(photo, features)
        return self._result(photo, look, choose(self._panel.candidates(look, wording), options), options)

    def describe_distinct(
        self, photos: Sequence[Photo], features: Floats, options: CaptionOptions
    ) -> list[CaptionResult]:
        if len(photos) < 2:
            return [self.describe(*pair, options) for pair in zip(photos, features, strict=True)]
        wording = self._panel.wording(options)
        looks = [self._look(*pair) for pair in zip(photos, features, strict=True)]
        choices = choose_distinct(self._panel, looks, wording)
        uses = Counter(chosen[0].text for chosen in choices if chosen)
        return [
            self._result(photo, look, chosen, options, is_shared=bool(chosen) and uses[chosen[0].text] > 1)
            for photo, look, chosen in zip(photos, looks, choices, strict=True)
        ]

    def score(self, features: Floats, texts: Sequence[str]) -> list[float]:
        if isinstance(texts, str):
            raise InvalidInput("texts must be a list of strings.", param="texts")
        look = self._panel.look(features)
        encoded = [self._panel.encode(text) for text in texts]
        return [
            self._panel.confidence(look, score) if words else 0.0
            for words, score in zip(encoded, self._panel.scores(look, encoded), strict=True)
        ]

    def _parse(self, options: dict[str, Any]) -> CaptionOptions:
        parsed = CaptionOptions.parse(**options)
        self.check(parsed)
        return parsed

    def _encode(self, photo: Photo) -> Floats:
        features: Floats = self.encoder.encode(photo.pixels[None])[0]
        return features

    def _look(self, photo: Photo, features: Floats) -> Look:
        rows = photo.pixels.reshape(len(photo.pixels), -1)
        ranges = rows.max(axis=0).reshape(-1, 3).max(axis=0) - rows.min(axis=0).reshape(-1, 3).min(axis=0)
        return self._panel.look(features, is_blank=ranges.max() <= _BLANK_RANGE)

    def _result(
        self,
        photo: Photo,
        look: Look,
        chosen: Sequence[Candidate],
        options: CaptionOptions,
        *,
        is_shared: bool = False,
    ) -> CaptionResult:
        if not chosen:
            raise InvalidOptions(
                "No whole sentence fits these options. Loosen the length limits, or exclude fewer words.",
                code="no_caption_fits",
            )
        captions = [
            Caption(text=candidate.text, confidence=candidate.confidence, describer=candidate.describer)
            for candidate in chosen
            if candidate.confidence >= options.min_confidence
        ]
        raised = [
            (_NOT_A_PHOTO, not look.is_photo),
            (_LOW_CONFIDENCE, len(captions) < len(chosen)),
            (_NOT_DISTINCT, is_shared),
        ]
        return CaptionResult(
            model=self.info,
            image=ImageSize(width=photo.width, height=photo.height),
            captions=captions,
            warnings=[*self._notices, *photo.warnings, *(notice for notice, holds in raised if holds)],
        )
