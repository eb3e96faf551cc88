"""A bundle's ONNX graphs. docs/architecture.md lists their inputs and outputs."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from grouptalk.bundles.bundle import RANKER, READER, TEAM, Bundle
from grouptalk.errors import InvalidBundle
from grouptalk.inference.rules import Rules
from grouptalk.inference.search import SPARE_PROPOSALS, Floats, Integers, Proposals, Sentence, beam_search
from grouptalk.runtime import Runtime
from grouptalk.settings import Settings
from grouptalk.text import END

_TEXTS_AT_ONCE = 32  # each is padded to the longest, with a vector for every word
_STEP_OUTPUTS = ["top_words", "top_log_probs", "end_log_prob", "next_state"]


@dataclass(frozen=True)
class Reading:
    """What the reader makes of one image's features."""

    image: Floats  # (1, image_dim), of unit length
    context: Floats  # (1, context_dim)
    hints: Floats  # (1, words): how much the image looks like each word
    photo_probability: float


class Graphs:
    def __init__(self, bundle: Bundle) -> None:
        # A step is a few small int8 products: a GPU or a second thread would only add waiting.
        runtime = Runtime(Settings(device="cpu", threads=1))
        try:
            self._reader = runtime.session(bundle.path / READER)
            self._ranker = runtime.session(bundle.path / RANKER)
            self._team = runtime.session(bundle.path / TEAM)
            self._size = len(bundle.manifest.describers)
            self._state_dim = 2 * bundle.manifest.architecture["hidden_dim"]
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise InvalidBundle(f"The bundle's graphs do not load: {error}") from error

    def read(self, features: Floats) -> Reading:
        image, context, hints, photo = self._reader.run(None, {"features": features[None].astype(np.float32)})
        return Reading(image, context, hints, photo.item())

    def search(self, reading: Reading, rules: Rules) -> list[list[Sentence]]:
        """Advance all beams of all describers together; returns each describer's sentences, best first."""
        shape = (self._size, rules.beam_size)
        last_words, states = np.zeros(shape, np.int64), np.zeros((*shape, self._state_dim), np.float32)
        inputs: dict[str, object] = {
            "context": reading.context,
            "hints": reading.hints,
            "count": np.array([min(rules.beam_size + SPARE_PROPOSALS, len(rules.penalty))]),
            "word": last_words.reshape(-1),
            "state": states.reshape(-1, self._state_dim),
        }

        steps = itertools.count()

        def step(groups: Integers, parents: Integers, words: Integers) -> Proposals:
            # A describer that has finished keeps its rows, and what comes of them is dropped.
            last_words[groups], states[groups] = words, states[groups[:, None], parents]
            is_first = next(steps) == len(rules.prefix) and rules.first_penalty is not None
            inputs["penalty"] = rules.first_penalty if is_first else rules.penalty
            outputs = self._team.run(_STEP_OUTPUTS, inputs)
            top_words, top_log_probs, ends, states[groups] = (
                part.reshape(*shape, -1)[groups] for part in outputs
            )
            return Proposals(top_words, top_log_probs, ends[:, :, 0])

        return beam_search(step, self._size, rules)

    def fit(self, images: Floats, texts: Sequence[Sequence[int]]) -> Floats:
        """The ranker's score, (images, texts), for texts given as word numbers."""
        parts = (texts[start : start + _TEXTS_AT_ONCE] for start in range(0, len(texts), _TEXTS_AT_ONCE))
        return np.concatenate([self._fit(images, part) for part in parts], axis=1)

    def _fit(self, images: Floats, texts: Sequence[Sequence[int]]) -> Floats:
        lengths = np.array([len(text) + 1 for text in texts], np.int32)
        words = np.full((len(texts), lengths.max()), END, np.int64)
        for row, text in zip(words, texts, strict=True):
            row[: len(text)] = text
        fit: Floats = self._ranker.run(None, {"image": images, "words": words, "lengths": lengths})[0]
        return fit
