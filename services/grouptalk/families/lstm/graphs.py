"""An LSTM bundle's ONNX graphs: the reader, the ranker, and one step of all describers."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from grouptalk.errors import InvalidBundle
from grouptalk.families.base import Floats
from grouptalk.families.lstm.manifest import ALL_DESCRIBERS, RANKER, READER, LstmManifest
from grouptalk.families.lstm.rules import Rules
from grouptalk.families.lstm.search import SPARE_PROPOSALS, Integers, Proposals, Sentence, beam_search
from grouptalk.families.lstm.vocabulary import pad
from grouptalk.runtime import Runtime, Session
from grouptalk.settings import Settings

Drafts = list[list[Sentence]]  # each describer's sentences for one image, best first

_TEXTS_AT_ONCE = 32  # each is padded to the longest, with a vector for every word
_STEP_OUTPUTS = ["top_words", "top_log_probs", "end_log_prob", "next_state"]


@dataclass(frozen=True)
class Reading:
    """What the reader makes of some images' features. Every array has a row for each image."""

    images: Floats  # of unit length
    photo_probabilities: Floats
    describer_inputs: dict[str, NDArray[Any]]

    def of(self, rows: slice | Integers) -> Self:
        inputs = {name: values[rows] for name, values in self.describer_inputs.items()}
        return type(self)(self.images[rows], self.photo_probabilities[rows], inputs)


class Graphs:
    def __init__(self, folder: Path, manifest: LstmManifest) -> None:
        # A step is a few small int8 products: a GPU or a second thread would only add waiting.
        runtime = Runtime(Settings(device="cpu", threads=1))
        try:
            self._reader = runtime.session(folder / READER)
            self._ranker = runtime.session(folder / RANKER)
            self._describers = runtime.session(folder / ALL_DESCRIBERS)
            self._size = len(manifest.describers)
            self._state_dim = 2 * manifest.architecture["hidden_dim"]
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise InvalidBundle(f"The bundle's graphs do not load: {error}") from error
        self._others = manifest.search.shortlist_others
        self._reader_outputs = [output.name for output in self._reader.get_outputs()]

    def read(self, features: Floats, *, others: int | None = None) -> Reading:
        """features: (images, dim). `others` words join the core on a shortlist; None is the model's own."""
        inputs = {"features": features.astype(np.float32), "others": np.array([others or self._others])}
        values = self._reader.run(self._reader_outputs, inputs)
        outputs = dict(zip(self._reader_outputs, values, strict=True))
        return Reading(outputs.pop("image"), outputs.pop("photo")[:, 0], outputs)

    def search(self, reading: Reading, rules: Rules) -> list[Drafts]:
        """Advance all beams of all describers of all the images together."""
        states = np.zeros((self._size, len(reading.images), rules.beam_size, self._state_dim), np.float32)
        step = _Stepper(self._describers, reading, rules, states)
        found = beam_search(step, len(reading.images) * self._size, rules)
        return [found[start : start + self._size] for start in range(0, len(found), self._size)]

    def fit(self, images: Floats, texts: Sequence[Sequence[int]]) -> Floats:
        """The ranker's score, (images, texts), for texts given as word numbers."""
        fits = []
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            part = texts[start : start + _TEXTS_AT_ONCE]
            lengths = np.array([len(text) + 1 for text in part], np.int32)
            inputs = {"image": images, "words": pad(part).astype(np.int64), "lengths": lengths}
            fits += self._ranker.run(["fit"], inputs)
        return np.concatenate(fits, axis=1)


class _Stepper:
    """The search's groups go by image, and then by describer.

    An image leaves the graph's inputs once all its describers have finished. Until then a finished one
    keeps its rows, and what comes of them is dropped.
    """

    def __init__(self, session: Session, reading: Reading, rules: Rules, states: Floats) -> None:
        self._session, self._reading, self._rules, self._states = session, reading, rules, states
        self._count = np.array(
            [min(rules.beam_size + SPARE_PROPOSALS, reading.describer_inputs["shortlist"].shape[2])]
        )
        self._images = np.arange(len(reading.images))
        self._describers = self._rows = np.empty(0, np.int64)  # where each searching group's beams lie
        self._steps = 0

    def __call__(self, groups: Integers, parents: Integers, words: Integers) -> Proposals:
        if len(groups) != len(self._rows):
            self._narrow_to(groups)
        rules, active = self._rules, (self._describers, self._rows)
        is_first = self._steps == len(rules.prefix) and rules.first_penalty is not None
        self._steps += 1
        last_words = np.zeros(self._states.shape[:3], np.int64)
        last_words[active] = words
        self._states[active] = self._states[self._describers[:, None], self._rows[:, None], parents]
        inputs = self._reading.describer_inputs | {
            "word": last_words,
            "state": self._states,
            "penalty": rules.first_penalty if is_first else rules.penalty,
            "count": self._count,
        }
        top_words, top_log_probs, ends, self._states = self._session.run(_STEP_OUTPUTS, inputs)
        return Proposals(top_words[active], top_log_probs[active], ends[active][:, :, 0])

    def _narrow_to(self, groups: Integers) -> None:
        images, self._describers = np.divmod(groups, len(self._states))
        if len({*images.tolist()}) < len(self._images):
            kept = np.unique(self._images.searchsorted(images))
            self._images, self._reading = self._images[kept], self._reading.of(kept)
            self._states = self._states.take(kept, axis=1)
        self._rows = self._images.searchsorted(images)
