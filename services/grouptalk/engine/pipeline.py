"""A picture's way through the stages: decode, encode, describe.

Threads take turns at the cores, and pictures that wait for the same stage pass it together.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any, TypeVar

import numpy as np
from PIL import Image

from grouptalk.bundles import Bundle
from grouptalk.bundles.catalog import ResolvedModel
from grouptalk.engine.batching import Batcher, Turns
from grouptalk.engine.choice import Candidate, choose, choose_distinct, confidences, scored
from grouptalk.engine.description import lengthened, opening_options
from grouptalk.engine.naming import Naming
from grouptalk.engine.timings import Timings
from grouptalk.errors import GroupTalkError, InvalidInput, InvalidOptions
from grouptalk.images import ImageSource, Photo, decode_image
from grouptalk.limits import Limits
from grouptalk.options import CaptionOptions
from grouptalk.region import Region
from grouptalk.results import Caption, CaptionResult, ImageSize, ModelInfo, Notice, Outcome, only
from grouptalk.settings import Settings, cpu_quota
from grouptalk.text import split_words

Item = TypeVar("Item")
Result = TypeVar("Result")

_PICTURES_AT_ONCE = 8
_BLANK_RANGE = 6  # of 255: what JPEG noise leaves on a plain colour

_LOW_CONFIDENCE = Notice(code="low_confidence", message="Captions below min_confidence were left out.")
_NOT_DISTINCT = Notice(
    code="not_distinct", message="Another image has the same caption: the model cannot tell them apart."
)


Source = ImageSource | Callable[[], bytes]  # a function is called only when its picture's turn comes


@dataclass(frozen=True)
class Call:
    """What one caller's pictures share on their way."""

    notices: Sequence[Notice] = ()  # about the model; added to each result
    limits: Limits | None = None
    timings: Timings = field(default_factory=Timings)
    dropped: threading.Event = field(default_factory=threading.Event)  # nobody waits for the answer now
    arrived: float = field(default_factory=time.monotonic)


@dataclass(frozen=True)
class _Picture:
    photo: Photo
    encoded: Any


Encoded = _Picture | GroupTalkError


class Pipeline:
    """One loaded model, and the pictures under way in it. It works in the threads that call it."""

    def __init__(self, model: ResolvedModel, settings: Settings, *, threads: int | None = None) -> None:
        bundle, threads = Bundle.open(model.path, model.digest), threads or settings.threads or cpu_quota()
        self.info = ModelInfo(
            name=model.name, version=model.version, digest=bundle.digest, language=bundle.manifest.language
        )
        self.threads = threads
        self.model = bundle.load_model(settings)
        self._naming = Naming(bundle, self.model)
        self.batching = batching = self.model.batching(threads)
        # One turn more than cores, so that none idles while a thread waits for the interpreter.
        self._turns = Turns(threads + 1)
        self._encoding = Batcher[Photo, _Picture](
            Turns(1) if batching.encodes_on_gpu else self._turns, batching.encode
        )
        self._describing = Batcher[_Picture, Outcome](self._turns, batching.propose)

    def check(self, options: CaptionOptions) -> None:
        """Raise InvalidOptions if the options do not suit this model."""
        count = len(self.model.manifest.describers)
        if options.describer is not None and options.describer >= count:
            raise InvalidOptions(f"This model's describers are numbered 0 to {count - 1}.", param="describer")
        for param, asked, is_lacking in (
            (
                "detail",
                "long descriptions",
                options.detail == "long" and not self.model.describes_at_length(),
            ),
            ("keywords", "keywords", options.keywords and not self.model.has_keywords()),
        ):
            if is_lacking:
                raise InvalidOptions(
                    f"{self.info.name} writes no {asked}. Use the model accurate.", param=param
                )
        self.model.check(options)

    def caption(
        self, images: Iterable[Source], options: CaptionOptions, call: Call, *, distinct: bool = False
    ) -> list[Outcome]:
        """An outcome for each image. The options have passed `check`."""
        outcomes: list[Outcome] = []
        images, at_once = iter(images), None if distinct else _PICTURES_AT_ONCE
        with self.model.at_work():
            while pictures := self.encode(islice(images, at_once), call, options.region):
                outcomes += self.describe(pictures, options, call, distinct=distinct)
        return outcomes

    def warm_up(self, *, diverse: bool = False) -> CaptionResult:
        """Write a first caption, which also shows that the model works."""
        return only(self.caption([Image.radial_gradient("L")], CaptionOptions(diverse=diverse), Call()))

    def rank(self, image: Source, texts: Sequence[str], call: Call) -> list[float]:
        if isinstance(texts, str):
            raise InvalidInput("texts must be a list of strings.", param="texts")
        with self.model.at_work():
            return self._rank(only(self.encode([image], call)), texts, call)

    def caption_and_rank_keywords(
        self, image: Source, options: CaptionOptions, call: Call
    ) -> tuple[CaptionResult, list[float]]:
        """From one reading of the picture. The options have passed `check`."""
        with self.model.at_work():
            picture = only(self.encode([image], call, options.region))
            result = only(self.describe([picture], options, call, distinct=False))
            return result, self._rank(picture, result.keywords or [], call)

    def encode(self, images: Iterable[Source], call: Call, region: Region | None = None) -> list[Encoded]:
        def encode(photos: list[Photo]) -> list[_Picture]:
            return list(map(_Picture, photos, self.model.encode(np.stack([p.pixels for p in photos]))))

        photos = [self._decode(image, call, region) for image in images]
        with call.timings.stage("encode"):
            return _past_errors(photos, lambda good: self._encoding.run(good, encode, call.dropped))

    def describe(
        self, pictures: Sequence[Encoded], options: CaptionOptions, call: Call, *, distinct: bool
    ) -> list[Outcome]:
        def describe(good: list[_Picture]) -> list[Outcome]:
            if distinct and len(good) > 1:
                with self._turn("describe", call):
                    return self._describe_distinct(good, options)
            with call.timings.stage("describe"):
                return self._describing.run(
                    good, partial(self._describe_each, options=options), call.dropped, options
                )

        return [_with_notices(outcome, call.notices) for outcome in _past_errors(pictures, describe)]

    @contextmanager
    def _turn(self, stage: str, call: Call) -> Iterator[None]:
        with call.timings.stage(stage), self._turns:
            if call.dropped.is_set():
                raise CancelledError
            yield

    def _decode(self, image: Source, call: Call, region: Region | None) -> Photo | GroupTalkError:
        try:
            with self._turn("decode", call):
                source = image() if callable(image) else image
                return decode_image(source, size=self.model.input_size, limits=call.limits, region=region)
        except GroupTalkError as error:
            # Its causes and its traceback would keep the image in memory.
            error.__cause__ = error.__context__ = None
            return error.with_traceback(None)

    def _rank(self, picture: _Picture, texts: Sequence[str], call: Call) -> list[float]:
        with self._turn("rank", call):
            scores = self.model.score(picture.encoded, texts) if texts else []
            found = confidences(
                self.model.manifest.calibration, scores, is_describable=self._is_describable(picture)
            )
        return [value if split_words(text) else 0.0 for text, value in zip(texts, found, strict=True)]

    def _describe_each(self, pictures: list[_Picture], options: CaptionOptions) -> list[Outcome]:
        outcomes, opening = [], opening_options(options)
        proposed = self.model.propose([picture.encoded for picture in pictures], opening)
        for picture, proposals in zip(pictures, proposed, strict=True):
            chosen = choose(scored(self.model, picture.encoded, proposals), options)
            chosen = self._naming.captions(picture.encoded, chosen, opening)
            outcomes.append(self._result(picture, chosen, options))
        return outcomes

    def _describe_distinct(self, pictures: list[_Picture], options: CaptionOptions) -> list[Outcome]:
        encoded, opening = [picture.encoded for picture in pictures], opening_options(options)
        said: set[str] = set()
        choices = [
            self._naming.captions(picture, chosen, opening, said)
            for picture, chosen in zip(encoded, choose_distinct(self.model, encoded, opening), strict=True)
        ]
        uses = Counter(chosen[0].text for chosen in choices if chosen)
        return [
            self._result(picture, chosen, options, is_shared=bool(chosen) and uses[chosen[0].text] > 1)
            for picture, chosen in zip(pictures, choices, strict=True)
        ]

    def _result(
        self, picture: _Picture, chosen: list[Candidate], options: CaptionOptions, *, is_shared: bool = False
    ) -> Outcome:
        if chosen and options.detail == "long":
            reword = partial(self._naming.further_sentence, picture.encoded, options)
            chosen = lengthened(self.model, picture.encoded, chosen[0], options, reword)
        if not chosen:
            return InvalidOptions(
                "No whole sentence fits these options. Loosen the length limits, or exclude fewer words.",
                code="no_caption_fits",
            )
        photo, is_describable = picture.photo, self._is_describable(picture)
        scores = [candidate.score for candidate in chosen]
        found = confidences(self.model.manifest.calibration, scores, is_describable=is_describable)
        captions = [
            Caption(text=candidate.text, confidence=confidence, describer=candidate.describer)
            for candidate, confidence in zip(chosen, found, strict=True)
            if confidence >= options.min_confidence
        ]
        raised = [
            (Notice(code="not_a_photo", message=self.model.not_a_photo_message), not is_describable),
            (_LOW_CONFIDENCE, len(captions) < len(chosen)),
            (_NOT_DISTINCT, is_shared),
        ]
        return CaptionResult(
            model=self.info,
            image=ImageSize(width=photo.width, height=photo.height),
            captions=captions,
            keywords=self._naming.keywords(picture.encoded, options) if options.keywords else None,
            warnings=[*photo.warnings, *(notice for notice, holds in raised if holds)],
        )

    def _is_describable(self, picture: _Picture) -> bool:
        return not _is_blank(picture.photo) and self.model.is_describable(picture.encoded)


def _past_errors(
    items: Sequence[Item | GroupTalkError], work: Callable[[list[Item]], Sequence[Result]]
) -> list[Result | GroupTalkError]:
    """Work on all that is no error, and leave each error where it is."""
    good = [item for item in items if not isinstance(item, GroupTalkError)]
    results = iter(work(good) if good else ())
    return [item if isinstance(item, GroupTalkError) else next(results) for item in items]


def _with_notices(outcome: Outcome, notices: Sequence[Notice]) -> Outcome:
    if isinstance(outcome, GroupTalkError) or not notices:
        return outcome
    return outcome.model_copy(update={"warnings": [*outcome.warnings, *notices]})


def _is_blank(photo: Photo) -> bool:
    rows = photo.pixels.reshape(len(photo.pixels), -1)
    ranges = rows.max(axis=0).reshape(-1, 3).max(axis=0) - rows.min(axis=0).reshape(-1, 3).min(axis=0)
    return bool(ranges.max() <= _BLANK_RANGE)
