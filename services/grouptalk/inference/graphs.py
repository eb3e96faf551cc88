"""A bundle's ONNX graphs. docs/architecture.md lists their inputs and outputs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from grouptalk.bundles.bundle import RANKER, READER, Bundle
from grouptalk.errors import InvalidBundle
from grouptalk.inference.rules import Rules
from grouptalk.inference.search import SPARE_PROPOSALS, Floats, Integers, Proposals, Sentence, beam_search
from grouptalk.runtime import Runtime
from grouptalk.settings import Settings
from grouptalk.text import END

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
            self._describers = [runtime.session(bundle.path / d.file) for d in bundle.manifest.describers]
            self._state_dim = 2 * bundle.manifest.architecture["hidden_dim"]
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise InvalidBundle(f"The bundle's graphs do not load: {error}") from error

    def read(self, features: Floats) -> Reading:
        image, context, hints, photo = self._reader.run(None, {"features": features[None].astype(np.float32)})
        return Reading(image, context, hints, photo.item())

    def search(self, reading: Reading, describers: Sequence[int], rules: Rules) -> list[list[Sentence]]:
        """Advance all beams of all `describers` together; returns each one's sentences, best first."""
        states = np.zeros((len(describers), rules.beam_size, self._state_dim), np.float32)
        count = np.array([min(rules.beam_size + SPARE_PROPOSALS, len(rules.penalty))])
        shared = {
            "context": reading.context,
            "hints": reading.hints,
            "penalty": rules.penalty,
            "count": count,
        }

        def step(groups: Integers, parents: Integers, words: Integers) -> Proposals:
            outputs = [
                self._describers[describers[group]].run(
                    _STEP_OUTPUTS, {**shared, "word": words[row], "state": states[group, parents[row]]}
                )
                for row, group in enumerate(groups.tolist())
            ]
            top_words, top_log_probs, ends, states[groups] = map(np.array, zip(*outputs, strict=True))
            return Proposals(top_words, top_log_probs, ends)

        return beam_search(step, len(describers), rules)

    def fit(self, images: Floats, texts: Sequence[Sequence[int]]) -> Floats:
        """The ranker's score, (images, texts), for texts given as word numbers."""
        lengths = np.array([len(text) + 1 for text in texts], np.int32)
        words = np.full((len(texts), lengths.max()), END, np.int64)
        for row, text in zip(words, texts, strict=True):
            row[: len(text)] = text
        fit: Floats = self._ranker.run(None, {"image": images, "words": words, "lengths": lengths})[0]
        return fit
