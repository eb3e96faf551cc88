"""The frozen language model: it reads a picture once, and every sentence goes on from that reading."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from grouptalk.encoders.text import TextModel
from grouptalk.errors import EncoderUnavailable, InvalidBundle
from grouptalk.runtime import Runtime
from grouptalk.settings import Settings

Floats = NDArray[np.float32]
Cache = list[Floats]  # each layer's keys, then its values: (1, heads, tokens, head width)
# By the name of the graph's input: "7.qkv.a" (inputs, rank) and "7.qkv.b" (rank, outputs).
Adapter = Mapping[str, Floats]

PICTURE_TOKENS = 64
# SmolVLM's chat template, around one tile. The last token is left to the describers, so that their
# adapters choose the first word too.
_BEFORE_PICTURE = ["<|im_start|>", "User:", "<fake_token_around_image>", "<global-img>"]
_TURN_TO_ANSWER = ["<end_of_utterance>", "\nAssistant:"]
PROMPT = "Provide a one-sentence caption for the provided image."
_AFTER_PICTURE = ["<fake_token_around_image>", PROMPT, *_TURN_TO_ANSWER]


class LanguageModel:
    def __init__(self, text_model: TextModel) -> None:
        self._text_model = text_model
        self.fingerprint, self.tokenizer = text_model.fingerprint, text_model.tokenizer
        self.shapes = {wanted.name: wanted.shape for wanted in text_model.session.get_inputs()}
        self._cached = [name for name in self.shapes if name.endswith(("keys", "values"))]
        self.layer_count = len(self._cached) // 2
        self._before = self._template(_BEFORE_PICTURE)
        *self._after, self.start = self._template(_AFTER_PICTURE)
        self.end = self.token("<end_of_utterance>")
        # The size that varies is 0: no picture, no cache and adapters of rank 0.
        self._nothing = {
            name: np.zeros([size if isinstance(size, int) else 0 for size in shape], np.float32)
            for name, shape in self.shapes.items()
        }

    @cached_property
    def starts_word(self) -> NDArray[np.bool_]:
        """(vocabulary,): flags for the tokens that begin a word, other than the shortest, such as "an"."""
        tokens = [[token] for token in range(self.tokenizer.get_vocab_size())]
        return np.array(
            [text.startswith(" ") and len(text) > 3 for text in self.tokenizer.decode_batch(tokens)]
        )

    def token(self, name: str) -> int:
        token = self.tokenizer.token_to_id(name)
        if token is None:
            raise EncoderUnavailable(f"The tokenizer is not SmolVLM's: it has no token {name}.")
        return token

    def tokens(self, text: str) -> list[int]:
        """As the text would follow the prompt."""
        return list(self.tokenizer.encode(f" {text}", add_special_tokens=False).ids) if text else []

    def read(self, features: Floats) -> Cache:
        """The keys and values of the prompt around a picture, from the tower's output."""
        before, after = len(self._before), len(self._after)
        # The graph takes the picture's tokens first, wherever they stand.
        positions = np.r_[
            before + np.arange(PICTURE_TOKENS), :before, before + PICTURE_TOKENS + np.arange(after)
        ]
        inputs = {"picture": features.reshape(PICTURE_TOKENS, -1), "wanted": np.zeros(1, np.int64)}
        visible = positions[:, None] >= positions
        _, cache = self.run([*self._before, *self._after], positions, visible, [], inputs)
        # Rounded as training stores it, so that a picture from disk gets the same captions.
        return [part.astype(np.float16).astype(np.float32) for part in cache]

    def log_probs(self, cache: Cache, tokens: Sequence[int]) -> Floats:
        """(tokens + 1, vocabulary): what the base expects at each token of a caption, and after the last."""
        old, new = cache[0].shape[2], len(tokens) + 1
        return self.run(
            [self.start, *tokens], old + np.arange(new), np.tri(new, old + new, old, bool), cache, {}
        )[0]

    def answer(self, cache: Cache, question: str) -> Floats:
        """(vocabulary,): how the base's answer starts, when the question takes the place of the prompt."""
        old = PICTURE_TOKENS + len(self._before) + 1
        tokens = self.tokenizer.encode(question, add_special_tokens=False).ids + self._template(
            _TURN_TO_ANSWER
        )
        cache, new = [np.ascontiguousarray(part[:, :, :old]) for part in cache], len(tokens)
        inputs = {"wanted": np.array([new - 1])}
        log_probs, _ = self.run(
            tokens, old + np.arange(new), np.tri(new, old + new, old, bool), cache, inputs
        )
        return log_probs.ravel()

    def run(
        self,
        tokens: Sequence[int],
        positions: NDArray[np.int64],
        visible: NDArray[np.bool_],
        cache: Cache,
        inputs: Mapping[str, object],
    ) -> tuple[Floats, Cache]:
        no_strengths = np.zeros((len(positions), 0), np.float32)
        feed = {
            **self._nothing,
            **{f"{layer}.strengths": no_strengths for layer in range(self.layer_count)},
            **dict(zip(self._cached, cache, strict=False)),
            "tokens": np.array(tokens, np.int64),
            "positions": positions[None],
            "visible": visible,
            "wanted": np.arange(len(positions)),
            **inputs,
        }
        *next_cache, log_probs = self._text_model.session.run(None, feed)
        return log_probs, next_cache

    def _template(self, parts: Sequence[str]) -> list[int]:
        """Special tokens go by name, since the tokenizer takes them for plain text."""
        tokens = []
        for part in parts:
            if part.startswith("<"):
                tokens.append(self.token(part))
            else:
                tokens += self.tokenizer.encode(part, add_special_tokens=False).ids
        return tokens


def read_adapter(file: Path) -> Adapter:
    """A describer's graph has no inputs: its outputs are inputs of the language model's graph."""
    try:
        session = Runtime(Settings(device="cpu", threads=1)).session(file)
        names = [output.name for output in session.get_outputs()]
        return dict(zip(names, session.run(names, {}), strict=True))
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise InvalidBundle(f"The bundle's {file.name} does not load: {error}") from error


class Adapters:
    """All describers' adapters side by side along their rank. A token's strengths pick its own."""

    def __init__(self, adapters: Sequence[Adapter]) -> None:
        self.count = len(adapters)
        self._matrices = {
            name: np.concatenate([adapter[name] for adapter in adapters], axis=int(name.endswith(".a")))
            for name in adapters[0]
        }
        self._ranks = {
            name.partition(".")[0]: [len(adapter[name]) for adapter in adapters]
            for name in adapters[0]
            if name.endswith(".b")
        }

    def inputs(self, strengths: Floats) -> dict[str, Floats]:
        """strengths: (tokens, describers)."""
        gates = {
            f"{layer}.strengths": strengths.repeat(ranks, axis=1) for layer, ranks in self._ranks.items()
        }
        return self._matrices | gates


class Beams:
    """Sentences that grow from one picture, a token at a time, in one pass over the base's weights.

    All their tokens share one cache, in which each sees only the picture and its own past. So the picture's
    keys and values are never copied for a beam, and choosing among beams moves only rows of a mask.
    """

    def __init__(
        self,
        model: LanguageModel,
        adapters: Adapters,
        cache: Cache,
        strengths: Floats,
        opening: Sequence[int],
    ) -> None:
        """One beam for each row of `strengths` (beams, describers), which has read `opening`."""
        self._model, self._adapters, self._strengths = model, adapters, strengths
        old, new, count = cache[0].shape[2], len(opening) + 1, len(strengths)
        own = np.kron(np.eye(count, dtype=bool), np.tri(new, dtype=bool))
        visible = np.hstack([np.ones((count * new, old), bool), own])
        last = np.arange(new - 1, count * new, new)
        inputs = {**adapters.inputs(strengths.repeat(new, axis=0)), "wanted": last}
        self.log_probs, self._cache = model.run(
            [model.start, *opening] * count, np.tile(old + np.arange(new), count), visible, cache, inputs
        )
        """(beams, vocabulary), for each beam's next token."""
        self._visible = visible[last]

    def advance(self, parents: Sequence[int], tokens: Sequence[int]) -> None:
        """The new beam i is the old beam `parents[i]` followed by `tokens[i]`."""
        past, self._strengths = self._visible[list(parents)], self._strengths[list(parents)]
        self._visible = np.hstack([past, np.eye(len(tokens), dtype=bool)])
        self.log_probs, self._cache = self._model.run(
            tokens, past.sum(axis=1), self._visible, self._cache, self._adapters.inputs(self._strengths)
        )
