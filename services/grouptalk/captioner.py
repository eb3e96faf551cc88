"""`Captioner`: a photo in, captions out."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL.Image import Image

from grouptalk.bundles import Bundle
from grouptalk.encoders import load_encoder
from grouptalk.engine.choice import choose, choose_distinct
from grouptalk.errors import GroupTalkError, InvalidInput, InvalidOptions
from grouptalk.families.lstm.model import IMAGES_AT_ONCE, Candidate, Look, Panel
from grouptalk.families.lstm.search import Floats
from grouptalk.images import Photo, decode_image
from grouptalk.options import CaptionOptions
from grouptalk.results import Caption, CaptionResult, ImageSize, ModelInfo, Notice
from grouptalk.settings import Settings
from grouptalk_store.catalog import ModelCatalog

ImageSource = bytes | str | Path | Image
Encoded = tuple[Photo, Floats]  # with the encoder's output for it
Outcome = CaptionResult | GroupTalkError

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
        with self.encoder.at_work():
            (encoded,) = self._encode([decode_image(image)])
            (outcome,) = self.describe([(encoded, parsed)])
        if isinstance(outcome, GroupTalkError):
            raise outcome
        return outcome

    def caption_batch(
        self, images: Iterable[ImageSource], *, distinct: bool = False, **options: Any
    ) -> list[Outcome]:
        """Caption each image; one that cannot be read gets its error in its place."""
        parsed = self._parse(options)
        outcomes: list[Outcome] = []
        decoded = map(_decoded, images)
        with self.encoder.at_work():
            while part := list(islice(decoded, None if distinct else IMAGES_AT_ONCE)):
                encoded = self._encode([photo for photo in part if isinstance(photo, Photo)])
                described = iter(
                    self.describe_distinct(encoded, parsed)
                    if distinct
                    else self.describe([(image, parsed) for image in encoded])
                )
                outcomes += [next(described) if isinstance(photo, Photo) else photo for photo in part]
        return outcomes

    def rank(self, image: ImageSource, texts: Sequence[str]) -> list[float]:
        """How well each text fits the image, on the scale of `confidence`."""
        ((_, features),) = self._encode([decode_image(image)])
        return self.score(features, texts)

    # The methods below are the gateway's, and not public. With them it runs the stages side by side.

    def check(self, options: CaptionOptions) -> None:
        """Raise InvalidOptions if the options do not suit this model."""
        self._panel.wording(options)

    def describe(self, requests: Sequence[tuple[Encoded, CaptionOptions]]) -> list[Outcome]:
        """Each request gets what it would get alone. Its options have passed `check`."""
        looks, outcomes = self._looks([image for image, _ in requests]), list[Outcome]()
        for ((photo, _), options), look in zip(requests, looks, strict=True):
            chosen = choose(self._panel.candidates(look, self._panel.wording(options)), options)
            outcomes.append(self._result(photo, look, chosen, options))
        return outcomes

    def describe_distinct(self, images: Sequence[Encoded], options: CaptionOptions) -> Sequence[Outcome]:
        if len(images) < 2:
            return self.describe([(image, options) for image in images])
        looks = self._looks(images)
        choices = choose_distinct(self._panel, looks, self._panel.wording(options))
        uses = Counter(chosen[0].text for chosen in choices if chosen)
        return [
            self._result(photo, look, chosen, options, is_shared=bool(chosen) and uses[chosen[0].text] > 1)
            for (photo, _), look, chosen in zip(images, looks, choices, strict=True)
        ]

    def score(self, features: Floats, texts: Sequence[str]) -> list[float]:
        if isinstance(texts, str):
            raise InvalidInput("texts must be a list of strings.", param="texts")
        (look,) = self._panel.looks(features[None])
        encoded = [self._panel.encode(text) for text in texts]
        confidences = self._panel.confidences(look, self._panel.scores(look, encoded))
        return [confidence if words else 0.0 for words, confidence in zip(encoded, confidences, strict=True)]

    def _parse(self, options: dict[str, Any]) -> CaptionOptions:
        parsed = CaptionOptions.parse(**options)
        self.check(parsed)
        return parsed

    def _encode(self, photos: Sequence[Photo]) -> list[Encoded]:
        features = self.encoder.encode(np.stack([photo.pixels for photo in photos])) if photos else ()
        return list(zip(photos, features, strict=True))

    def _looks(self, images: Sequence[Encoded]) -> list[Look]:
        looks = self._panel.looks(np.array([features for _, features in images]))
        return [
            replace(look, is_photo=False) if _is_blank(photo) else look
            for (photo, _), look in zip(images, looks, strict=True)
        ]

    def _result(
        self,
        photo: Photo,
        look: Look,
        chosen: Sequence[Candidate],
        options: CaptionOptions,
        *,
        is_shared: bool = False,
    ) -> Outcome:
        if not chosen:
            return InvalidOptions(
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


def _decoded(image: ImageSource) -> Photo | GroupTalkError:
    try:
        return decode_image(image)
    except GroupTalkError as error:
        error.__cause__ = error.__context__ = None  # with the traceback, they would keep the image in memory
        return error.with_traceback(None)


def _is_blank(photo: Photo) -> bool:
    rows = photo.pixels.reshape(len(photo.pixels), -1)
    ranges = rows.max(axis=0).reshape(-1, 3).max(axis=0) - rows.min(axis=0).reshape(-1, 3).min(axis=0)
    return bool(ranges.max() <= _BLANK_RANGE)
