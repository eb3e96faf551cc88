"""A bundle's describers and ranker at work."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from grouptalk.bundles.bundle import VOCABULARY, Bundle
from grouptalk.errors import InvalidOptions
from grouptalk.families.lstm.agreement import Agreement
from grouptalk.families.lstm.graphs import Drafts, Graphs, Reading
from grouptalk.families.lstm.rules import Rules
from grouptalk.families.lstm.search import Floats, Sentence
from grouptalk.families.lstm.vocabulary import Vocabulary
from grouptalk.families.lstm.wording import Language, Wording
from grouptalk.options import CaptionOptions
from grouptalk.text import split_words

IMAGES_AT_ONCE = 8  # enough to share the cost of fetching the weights at each step
_PHOTO_THRESHOLD = 0.5
_LIKELY_MARGIN = 2.0  # in nats; sentences further behind a describer's best are often cut short
# What is left of a caption's confidence when its picture is no photo.
_NOT_A_PHOTO_FACTOR = 0.1


@dataclass(frozen=True)
class Look:
    """An image, and what every describer says of it when left alone. A text is scored against both."""

    features: Floats
    reading: Reading
    drafts: Drafts
    agreement: Agreement
    is_photo: bool


@dataclass(frozen=True)
class Candidate:
    text: str
    words: tuple[int, ...]
    describer: int
    score: float  # before calibration
    confidence: float


class Panel:
    def __init__(self, bundle: Bundle) -> None:
        manifest = bundle.manifest
        self.size = len(manifest.describers)
        self.graphs = Graphs(bundle)
        self.vocabulary = Vocabulary.load(bundle.path / VOCABULARY)
        self._agreement_weight = manifest.calibration.agreement_weight
        self._scores, self._logits = np.array(manifest.calibration.points).T
        self._language = Language(self.vocabulary, manifest.language, manifest.search)

    def wording(self, options: CaptionOptions) -> Wording:
        if options.describer is not None and options.describer >= self.size:
            raise InvalidOptions(
                f"This model's describers are numbered 0 to {self.size - 1}.", param="describer"
            )
        return self._language.wording(options)

    def looks(self, features: Floats) -> Iterator[Look]:
        """Images are searched several at a time, which is cheaper and changes no result."""
        for start in range(0, len(features), IMAGES_AT_ONCE):
            reading = self.graphs.read(features[start : start + IMAGES_AT_ONCE])
            for row, drafts in enumerate(self.graphs.search(reading, self._language.rules)):
                weighted = [(s.words, 1 / (1 + rank)) for of_one in drafts for rank, s in enumerate(of_one)]
                yield Look(
                    features[start + row],
                    reading.of(slice(row, row + 1)),
                    drafts,
                    Agreement(weighted, self.vocabulary.rarity),
                    is_photo=bool(reading.photo_probabilities[row] >= _PHOTO_THRESHOLD),
                )

    def candidates(self, look: Look, wording: Wording, *, seen_as: Floats | None = None) -> list[Candidate]:
        """Each describer's sentences, in its own order. With `seen_as`, they describe those features."""
        if seen_as is None and not wording.options.changes_search:
            found = look.drafts
        else:
            features = look.features if seen_as is None else seen_as
            # A prefix can call for a word that nothing in the photo hints at: "A stainless".
            reading = self.graphs.read(
                features[None], others=len(self.vocabulary) if wording.opening else None
            )
            (found,) = self.graphs.search(reading, wording.rules)
        written = [
            (text, describer)
            for describer, sentences in enumerate(found)
            if wording.options.describer in (None, describer)
            for sentence in _sound(sentences, wording.rules)
            if (text := wording.write(sentence.words))
        ]
        texts = [self.encode(text) for text, _ in written]
        scores = self.scores(look, texts)
        scored = zip(written, texts, scores, self.confidences(look, scores), strict=True)
        return [
            Candidate(text, words, describer, score, confidence)
            for (text, describer), words, score, confidence in scored
        ]

    def encode(self, text: str) -> tuple[int, ...]:
        return tuple(self.vocabulary.encode(split_words(text)))

    def scores(self, look: Look, texts: Sequence[Sequence[int]]) -> list[float]:
        if not texts:
            return []
        agreement = np.sqrt([look.agreement(words) for words in texts])
        fit = self.graphs.fit(look.reading.images, texts)[0]
        scores: list[float] = (fit + self._agreement_weight * agreement).tolist()
        return scores

    def confidences(self, look: Look, scores: Sequence[float]) -> list[float]:
        probabilities = np.exp(-np.logaddexp(0, -np.interp(scores, self._scores, self._logits)))
        factor = 1 if look.is_photo else _NOT_A_PHOTO_FACTOR
        return [round(probability * factor, 6) for probability in probabilities.tolist()]


def _sound(sentences: list[Sentence], rules: Rules) -> list[Sentence]:
    """Leave out what the ranker, which mostly counts words, could wrongly prefer."""
    sentences = [
        sentence for sentence in sentences if not rules.names_a_thing_twice(sentence.words)
    ] or sentences
    return [sentence for sentence in sentences if sentence.score >= sentences[0].score - _LIKELY_MARGIN]
