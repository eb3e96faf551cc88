"""The papers' model at work: an encoder's vector, K word LSTMs and a ranker."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from grouptalk.encoders import Encoder, load_encoder
from grouptalk.families.base import Batching, Floats, Model, Proposal
from grouptalk.families.lstm.agreement import Agreement
from grouptalk.families.lstm.graphs import Drafts, Graphs, Reading
from grouptalk.families.lstm.manifest import VOCABULARY, LstmManifest
from grouptalk.families.lstm.rules import Rules
from grouptalk.families.lstm.search import Sentence
from grouptalk.families.lstm.vocabulary import Vocabulary
from grouptalk.families.lstm.wording import Language, Wording
from grouptalk.images import IMAGE_SIZE
from grouptalk.options import CaptionOptions
from grouptalk.settings import Settings
from grouptalk.text import split_words

_IMAGES_AT_ONCE = 8  # enough to share the cost of fetching the weights at each step
# Beside a light encoder the describers are much of the work, and it pays to gather more photos for them.
# Beside a heavy one, more lanes would only keep a newcomer waiting longer behind another client's batch.
_GIGAFLOPS_PER_THREAD, _MIN_LANES_PER_THREAD = 64, 2
_PHOTO_THRESHOLD = 0.5
_LIKELY_MARGIN = 2.0  # in nats; sentences further behind a describer's best are often cut short
# How much it counts that a caption fits its own image better than it fits the others, and up to what lead.
_LEAD_WEIGHT, _ENOUGH_LEAD = 2.0, 0.15


@dataclass(frozen=True)
class _PlainSearch:
    """What every describer says of an image without options. Any text is scored against it."""

    reading: Reading
    drafts: Drafts
    agreement: Agreement


@dataclass
class EncodedImage:
    features: Floats
    plain: _PlainSearch | None = None  # left until needed, so that several images can be searched together


class LstmModel(Model[EncodedImage]):
    manifest: LstmManifest
    input_size = IMAGE_SIZE
    not_a_photo_message = (
        "This looks blank, or like noise, a screenshot, text or a chart. Its captions are likely wrong."
    )

    def __init__(self, folder: Path, manifest: LstmManifest, settings: Settings) -> None:
        self.manifest, self._folder, self._settings = manifest, folder, settings
        self.graphs = Graphs(folder, manifest)
        self.vocabulary = Vocabulary.load(folder / VOCABULARY)
        self._language = Language(self.vocabulary, manifest.language, manifest.search)

    @cached_property
    def encoder(self) -> Encoder:
        """Not loaded for a model that only sees cached features."""
        entry = self.manifest.encoder
        weights = self._folder / entry.weights if entry.weights else None
        return load_encoder(entry.name, self._settings, weights=weights)

    def batching(self, threads: int) -> Batching:
        encoder = self.encoder
        each = max(_MIN_LANES_PER_THREAD, _GIGAFLOPS_PER_THREAD // encoder.gigaflops)
        # On a GPU, there is also room for a batch to gather while another runs.
        lanes = each * threads + 2 * (encoder.batch_size - 1)
        return Batching(lanes, encoder.batch_size, max(each, encoder.batch_size), encoder.device == "cuda")

    def at_work(self) -> AbstractContextManager[object]:
        return self.encoder.at_work()

    def check(self, options: CaptionOptions) -> None:
        self._language.wording(options)

    def encode(self, pixels: NDArray[np.uint8]) -> list[EncodedImage]:
        return list(self.from_features(self.encoder.encode(pixels)))

    def from_features(self, features: Floats) -> Iterator[EncodedImage]:
        """As `encode`, from the encoder's output: (images, dim)."""
        return map(EncodedImage, features)

    def propose(self, pictures: Sequence[EncodedImage], options: CaptionOptions) -> list[list[Proposal]]:
        wording, plain = self._language.wording(options), self._plain(pictures)
        if options.changes_search:
            return [_written(self._search(picture.features, wording), wording) for picture in pictures]
        return [_written(search.drafts, wording) for search in plain]

    def score(self, picture: EncodedImage, texts: Sequence[str]) -> list[float]:
        (plain,), numbers = self._plain([picture]), self._word_numbers(texts)
        agreement = np.sqrt([plain.agreement(words) for words in numbers])
        fit = self.graphs.fit(plain.reading.images, numbers)[0]
        scores: list[float] = (fit + self.manifest.calibration.agreement_weight * agreement).tolist()
        return scores

    def is_describable(self, picture: EncodedImage) -> bool:
        return bool(self._reading(picture).photo_probabilities[0] >= _PHOTO_THRESHOLD)

    def siglip_vector(self, picture: EncodedImage) -> Floats:
        return picture.features

    def embedding(self, picture: EncodedImage) -> Floats:
        return self._reading(picture).images.ravel()

    def propose_against(
        self, picture: EncodedImage, look_alike: EncodedImage, options: CaptionOptions
    ) -> list[Proposal]:
        """Describe the image with its difference from the look-alike doubled."""
        wording = self._language.wording(options)
        return _written(
            self._search(picture.features + (picture.features - look_alike.features), wording), wording
        )

    def match(self, pictures: Sequence[EncodedImage], texts: Sequence[str]) -> Floats:
        return self.graphs.fit(
            np.stack([self.embedding(picture) for picture in pictures]), self._word_numbers(texts)
        )

    def lead_gain(self, leads: Floats) -> Floats:
        gains: Floats = _LEAD_WEIGHT * leads.clip(max=_ENOUGH_LEAD)
        return gains

    def _word_numbers(self, texts: Sequence[str]) -> list[list[int]]:
        return [self.vocabulary.encode(split_words(text)) for text in texts]

    def _reading(self, picture: EncodedImage) -> Reading:
        return picture.plain.reading if picture.plain else self.graphs.read(picture.features[None])

    def _plain(self, pictures: Sequence[EncodedImage]) -> list[_PlainSearch]:
        new = [picture for picture in pictures if picture.plain is None]
        for start in range(0, len(new), _IMAGES_AT_ONCE):
            part = new[start : start + _IMAGES_AT_ONCE]
            reading = self.graphs.read(np.stack([picture.features for picture in part]))
            for row, drafts in enumerate(self.graphs.search(reading, self._language.rules)):
                weighted = [(s.words, 1 / (1 + rank)) for of_one in drafts for rank, s in enumerate(of_one)]
                agreement = Agreement(weighted, self.vocabulary.rarity)
                part[row].plain = _PlainSearch(reading.of(slice(row, row + 1)), drafts, agreement)
        return [picture.plain for picture in pictures if picture.plain]

    def _search(self, features: Floats, wording: Wording) -> Drafts:
        # A prefix can call for a word that nothing in the photo hints at: "A stainless".
        reading = self.graphs.read(features[None], others=len(self.vocabulary) if wording.opening else None)
        return self.graphs.search(reading, wording.rules)[0]


def _written(drafts: Drafts, wording: Wording) -> list[Proposal]:
    return [
        Proposal(text, describer)
        for describer, sentences in enumerate(drafts)
        if wording.options.describer in (None, describer)
        for sentence in _sound(sentences, wording.rules)
        if (text := wording.write(sentence.words))
    ]


def _sound(sentences: list[Sentence], rules: Rules) -> list[Sentence]:
    """Leave out what the ranker, which mostly counts words, could wrongly prefer."""
    sentences = [
        sentence for sentence in sentences if not rules.names_a_thing_twice(sentence.words)
    ] or sentences
    return [sentence for sentence in sentences if sentence.score >= sentences[0].score - _LIKELY_MARGIN]
