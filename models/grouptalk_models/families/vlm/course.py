"""What each describer learns in a job: the owner's captions, and its own of everyday pictures."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from operator import eq

import numpy as np
import torch

from grouptalk.families.base import Floats
from grouptalk.families.vlm.manifest import VlmManifest
from grouptalk.scoring import variety
from grouptalk.subjects.recognition import unit
from grouptalk_models.families.vlm.everyday import EverydayPictures
from grouptalk_models.families.vlm.renaming import renamed, replaced_words
from grouptalk_models.families.vlm.style import Style, Word, find_style, words_of
from grouptalk_models.families.vlm.tuner import Lesson, Line, Reading, Tuner
from grouptalk_models.training.classifier import fit_classifier
from grouptalk_models.training.describers import Caption
from grouptalk_models.training.group_talk import sample_groups
from grouptalk_models.training.phases import Phase
from grouptalk_models.training.plan import Rounds

_TOKENS_AT_ONCE, _WRITTEN_AT_ONCE = 400, 48
_SAMPLE = 16  # pictures that every describer captions for the classifier
_MAX_WRITTEN_TOKENS = 32
_CLASSIFIER_EPOCHS = 6
# Lessons in a step: the first describer's captions, those dealt to the others, renamed ones and rehearsals.
_FIRST, _DEALT, _RENAMED, _REHEARSED = 4, 2, 4, 3
_MOST_RENAMED = 48  # pictures
_PHASE_STEPS, _WARM_UP = 8, 0.08
# People mention details that a describer cannot see, and a few such captions would only teach it to invent.
_CAPTIONS_FOR_HALF_SHARE, _STYLE_SHARE, _MOST_DEALT_SHARE = 300, 0.8, 0.5
# Cosines of SigLIP2's vectors, less the mean picture.
_SAME_SUBJECT = 0.4
_ONE_THEME = 0.4  # between a set's pictures and their mean


@dataclass(frozen=True)
class Plan:
    epochs: int
    layers: int  # that are trained, from the top
    learning_rate: float = 2e-3


def plan_job(epochs: int | None, caption_count: int) -> Plan:
    return Plan(epochs or min(12, max(2, round(400 / caption_count))), 6 if caption_count < 1000 else 12)


class Course:
    """The owner's pictures are numbered from 0, and the everyday pictures follow them."""

    def __init__(
        self,
        tuner: Tuner,
        captions: Sequence[Caption],
        vectors: Floats,
        everyday: EverydayPictures,
        former: VlmManifest,
        language: str,
        on_progress: Callable[[float], None],
    ) -> None:
        """`former` is the base model's manifest, and `language` the captions'. Progress runs from 0 to 1."""
        self._tuner, self._language, self._on_progress = tuner, tuner.language, on_progress
        self._habits, self._caption_count = len(former.describers), len(captions)
        self._is_new_language = language.split("-")[0] != former.language.split("-")[0]
        texts, count = [caption.text for caption in captions], tuner.adapters.count
        words = [words_of(self._language, text) for text in texts]

        # The best caption is always the first describer's, so it learns them all.
        lines = [Line(0, c.picture, [*self._language.tokens(c.text), self._language.end]) for c in captions]
        readings = self._read(lines, 0, 0.3)
        found = find_style(texts, words, [reading.log_probs for reading in readings])
        self.style = Style(
            dict.fromkeys(former.search.own_words, 0.0) | found.own_words,
            found.is_own or former.search.own_style or self._is_new_language,
        )
        self._first = [self._lesson(*entry) for entry in zip(readings, words, strict=True)]

        pictures = range(len(vectors), len(vectors) + len(everyday)) or range(min(_SAMPLE, len(vectors)))
        written = self._write([pictures] + [pictures[:: math.ceil(len(pictures) / _SAMPLE)]] * (count - 1))
        groups, self._metrics = self._deal(texts, written) if count > 1 else ([0] * len(texts), {})
        rows = [row for row, group in enumerate(groups) if group]
        readings = self._read([lines[row]._replace(describer=groups[row]) for row in rows], 0.5, 0.75)
        self._dealt = [self._lesson(reading, words[row]) for reading, row in zip(readings, rows, strict=True)]

        new = set(self.style.new_words)
        changed = [
            caption.picture
            for caption, own in zip(captions, words, strict=True)
            if self.style.is_own or any(word.text in new for word in own)
        ]
        self._renamed = self._renamed_lessons(words)
        kept = {len(vectors) + picture for picture in self._unlike(everyday, vectors[changed])}
        lines = [line for own in written[: self._habits] for line in own if line.picture in kept]
        self._rehearsed = [
            Lesson(one, one.line.tokens, [0.0] * len(one.line.tokens)) for one in self._read(lines, 0.85, 1)
        ]

    def phases(self, plan: Plan) -> list[Phase]:
        steps = math.ceil(plan.epochs * len(self._first) / _FIRST)
        streams = [
            (_shuffled_again_and_again(lessons), count)
            for lessons, count in (
                (self._first, _FIRST),
                (self._dealt, _DEALT),
                (self._renamed, _RENAMED),
                (self._rehearsed, _REHEARSED),
            )
        ]
        batches = [[one for stream, count in streams for one in islice(stream, count)] for _ in range(steps)]
        done = (np.arange(steps) + 0.5) / steps
        rates = (plan.learning_rate * np.minimum(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))).tolist()

        def learn(part: slice) -> dict[str, float]:
            return {"loss": self._tuner.learn(batches[part], rates[part])} | (
                {} if part.start else self._metrics
            )

        parts = [slice(start, start + _PHASE_STEPS) for start in range(0, steps, _PHASE_STEPS)]
        return [Phase("grouptalk", len(batches[part]), partial(learn, part)) for part in parts]

    def _read(self, lines: Sequence[Line], start: float, end: float) -> list[Reading]:
        size = max(1, _TOKENS_AT_ONCE * len(lines) // max(1, sum(len(line.tokens) for line in lines)))
        readings: list[Reading] = []
        for first in range(0, len(lines), size):
            readings += self._tuner.read(lines[first : first + size])
            self._on_progress(start + (end - start) * len(readings) / len(lines))
        return readings

    def _write(self, pictures: Sequence[Sequence[int]]) -> list[list[Line]]:
        """Describer k's first sentence for each of `pictures[k]`."""

        def is_finished(tokens: list[int]) -> bool:
            is_stopped = tokens[-1] == self._language.end or self._text(tokens).endswith((".", '."'))
            return is_stopped or len(tokens) == _MAX_WRITTEN_TOKENS

        openings = [Line(k, picture, []) for k, own in enumerate(pictures) for picture in own]
        lines: list[Line] = []
        for start in range(0, len(openings), _WRITTEN_AT_ONCE):
            lines += self._tuner.write(openings[start : start + _WRITTEN_AT_ONCE], is_finished)
        return [[line for line in lines if line.describer == k] for k in range(len(pictures))]

    def _deal(
        self, texts: Sequence[str], written: Sequence[Sequence[Line]]
    ) -> tuple[list[int], dict[str, float]]:
        """GroupTalk's deal: each caption goes to a describer that it sounds like."""
        sample = {line.picture for line in written[-1]}
        said = [[self._text(line.tokens) for line in own if line.picture in sample] for own in written]
        classifier, accuracy = fit_classifier(self._tuner, said, epochs=_CLASSIFIER_EPOCHS)
        groups = sample_groups(Rounds.sharpness * classifier.classify(self._tuner, texts))
        overlap = variety(list(zip(*said, strict=True)))["mbleu_4"]
        return groups.tolist(), {"mbleu_4": overlap, "classifier_accuracy": accuracy}

    def _lesson(self, reading: Reading, words: Sequence[Word]) -> Lesson:
        describer, _, tokens = reading.line
        share = self._caption_count / (self._caption_count + _CAPTIONS_FOR_HALF_SHARE)
        if self._is_new_language or describer >= self._habits:
            share = 1.0
        elif describer:
            share = min(share, _MOST_DEALT_SHARE)
        elif self.style.is_own:
            share = max(share, _STYLE_SHARE)
        own = {place for word in words if word.text in self.style.own_words for place in word.places}
        shares = [1.0 if place in own else share for place in range(len(tokens) - 1)]
        if self.style.is_own:
            return Lesson(reading, tokens, [*shares, 1.0])
        if self._text(tokens).endswith((".", '."')):
            return Lesson(reading, tokens[:-1], shares)
        return Lesson(reading, [*tokens[:-1], self._language.token(".")], [*shares, share])

    def _renamed_lessons(self, words: Sequence[Sequence[Word]]) -> list[Lesson]:
        """What the describers say of the pictures that have a new word, with that word in it."""
        readings = [lesson.reading for lesson in self._first]
        expected = [[self._text([token]) for token in reading.likeliest] for reading in readings]
        replacements = replaced_words(self.style.new_words, words, expected)
        wanted = {
            reading.line.picture: found
            for reading, own in zip(readings, words, strict=True)
            if (found := {old: new for old, new in replacements.items() if new in {w.text for w in own}})
        }
        if self._is_new_language or not wanted:
            return []
        pictures = list(wanted)[:: math.ceil(len(wanted) / _MOST_RENAMED)]
        # In the owner's style the first describer has no habit to keep. The others take every second picture.
        first = [] if self.style.is_own else pictures
        written = self._write([first, *(pictures[k % 2 :: 2] for k in range(1, self._habits))])
        lines, starts = [], []
        for line in chain(*written):
            said = self._text(line.tokens)
            if (text := renamed(said, wanted[line.picture])) != said:
                lines.append(line._replace(tokens=self._language.tokens(text)))
                starts.append(int(np.argmin([*map(eq, line.tokens, lines[-1].tokens), False])))
        return [
            Lesson(one, one.line.tokens, [float(place >= start) for place in range(len(one.line.tokens))])
            for one, start in zip(self._read(lines, 0.75, 0.85), starts, strict=True)
        ]

    def _unlike(self, everyday: EverydayPictures, changed: Floats) -> list[int]:
        """The everyday pictures whose captions should stay, when those of the `changed` ones do not."""
        if self._is_new_language or not len(everyday):
            return []
        ours, theirs = (unit(vectors - everyday.mean_vector) for vectors in (everyday.vectors, changed))
        if self.style.is_own and np.linalg.norm(theirs.mean(axis=0)) < _ONE_THEME:
            return []  # the style is meant for pictures of any kind
        likeness = (ours @ theirs.T).max(axis=1, initial=0)
        return [picture for picture in range(len(everyday)) if likeness[picture] < _SAME_SUBJECT]

    def _text(self, tokens: Sequence[int]) -> str:
        return str(self._language.tokenizer.decode(tokens).strip())


def _shuffled_again_and_again(lessons: Sequence[Lesson]) -> Iterator[Lesson]:
    while lessons:
        yield from (lessons[index] for index in torch.randperm(len(lessons)).tolist())
