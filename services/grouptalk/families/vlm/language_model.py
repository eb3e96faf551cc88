"""The frozen language model: it reads a picture once, and every sentence goes on from that reading."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from grouptalk.encoders.text import TextModel
from grouptalk.errors import EncoderUnavailable, InvalidBundle
from grouptalk.families.base import Floats
from grouptalk.families.vlm.wording import END
from grouptalk.runtime import Runtime
from grouptalk.settings import Settings

Cache = list[Floats]  # each layer's keys, then its values: (1, heads, tokens, head width)
# By the name of the graph's input: "7.qkv.a" (inputs, rank) and "7.qkv.b" (rank, outputs).
Adapter = Mapping[str, Floats]

PICTURE_TOKENS = 64
# SmolVLM's chat template, around one tile. The last token is left to the describers, so that their
# adapters choose the first word too.
_BEFORE_PICTURE = ["<|im_start|>", "User:", "<fake_token_around_image>", "<global-img>"]
PROMPT = "Provide a one-sentence caption for the provided image."
_AFTER_PICTURE = ["<fake_token_around_image>", PROMPT, "<end_of_utterance>", "\nAssistant:"]


class LanguageModel:
    def __init__(self, text_model: TextModel) -> None:
        self._text_model = text_model  # which is shared for as long as someone holds it
        self.fingerprint, self.session, self.device = (
            text_model.fingerprint,
            text_model.session,
            text_model.device,
        )
        self.tokenizer = Tokenizer.from_file(str(text_model.tokenizer_file))
        self.tokenizer.encode_special_tokens = True  # a user's "<image>" stays text
        self.shapes = {wanted.name: wanted.shape for wanted in self.session.get_inputs()}
        self.cache_inputs = [name for name in self.shapes if name.endswith(("keys", "values"))]
        self.cache_outputs = [name.replace(".", ".next_") for name in self.cache_inputs]
        self.layer_count = len(self.cache_inputs) // 2
        *self._after, self.start = self._template(_AFTER_PICTURE)
        self.end = self.token("<end_of_utterance>")
        # The size that varies is 0: no picture, no cache and adapters of rank 0.
        self.nothing = {
            name: np.zeros([size if isinstance(size, int) else 0 for size in shape], np.float32)
            for name, shape in self.shapes.items()
        }
        self._opening = self._run(self.cache_outputs, self._template(_BEFORE_PICTURE), [], wanted=1)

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

    def text(self, tokens: Sequence[int]) -> str:
        return self.tokenizer.decode(tokens) + END * (tokens[-1] == self.end)

    def read(self, features: Floats) -> Cache:
        """The keys and values of the prompt around a picture, from the tower's output."""
        picture = features.reshape(PICTURE_TOKENS, -1)
        cache = self._run(self.cache_outputs, self._after, self._opening, wanted=1, picture=picture)
        # Rounded as training stores it, so that a picture from disk gets the same captions.
        return [part.astype(np.float16).astype(np.float32) for part in cache]

    def log_probs(self, cache: Cache, tokens: Sequence[int]) -> Floats:
        """(tokens + 1, vocabulary): what the base expects at each token of a caption, and after the last."""
        return self._run(["log_probs"], [self.start, *tokens], cache, wanted=len(tokens) + 1)[0]

    def no_strengths(self, tokens: int) -> dict[str, Floats]:
        return {f"{layer}.strengths": np.zeros((tokens, 0), np.float32) for layer in range(self.layer_count)}

    def _run(
        self,
        outputs: list[str],
        tokens: Sequence[int],
        cache: Cache,
        *,
        wanted: int,
        picture: Floats | None = None,
    ) -> list[Floats]:
        """Goes on from `cache`, with the picture and then the tokens. The first `wanted` are scored."""
        picture = self.nothing["picture"] if picture is None else picture
        old, new = cache[0].shape[2] if cache else 0, len(picture) + len(tokens)
        feed = {
            **self.nothing,
            **self.no_strengths(new),
            **dict(zip(self.cache_inputs, cache, strict=False)),
            "picture": picture,
            "tokens": np.array(tokens, np.int64),
            "positions": old + np.arange(new)[None],
            "visible": np.tri(new, old + new, old, bool),
            "wanted": np.arange(wanted),
        }
        return list(self.session.run(outputs, feed))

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
        self.matrices = {
            name: np.concatenate([adapter[name] for adapter in adapters], axis=int(name.endswith(".a")))
            for name in adapters[0]
        }
        self._ranks = {
            name.partition(".")[0]: [len(adapter[name]) for adapter in adapters]
            for name in adapters[0]
            if name.endswith(".b")
        }

    def gates(self, strengths: Floats) -> dict[str, Floats]:
        """strengths: (tokens, describers)."""
        return {f"{layer}.strengths": strengths.repeat(ranks, axis=1) for layer, ranks in self._ranks.items()}


class Beams:
    """Sentences that grow from one picture, a token at a time, in one pass over the base's weights.

    All their tokens share one cache, in which each sees only the picture and its own past. So the picture's
    keys and values are never copied for a beam, and choosing among beams moves only rows of a mask.
    The cache and the adapters stay bound on the model's device between tokens.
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
        self._binding = model.session.io_binding()
        self._bind(model.nothing | adapters.matrices | dict(zip(model.cache_inputs, cache, strict=True)))
        self.log_probs = self._step(
            [model.start, *opening] * count, visible, strengths.repeat(new, axis=0), last
        )
        """(beams, vocabulary), for each beam's next token."""
        self._visible = visible[last]

    def advance(self, parents: Sequence[int], tokens: Sequence[int]) -> None:
        """The new beam i is the old beam `parents[i]` followed by `tokens[i]`."""
        past, self._strengths = self._visible[list(parents)], self._strengths[list(parents)]
        self._visible = np.hstack([past, np.eye(len(tokens), dtype=bool)])
        self.log_probs = self._step(tokens, self._visible, self._strengths, np.arange(len(tokens)))

    def _step(
        self, tokens: Sequence[int], visible: NDArray[np.bool_], strengths: Floats, wanted: NDArray[np.int64]
    ) -> Floats:
        model, binding = self._model, self._binding
        self._bind(
            {
                **model.no_strengths(len(tokens)),
                **self._adapters.gates(strengths),
                "tokens": np.array(tokens, np.int64),
                "positions": visible.sum(axis=1)[None] - 1,
                "visible": visible,
                "wanted": wanted,
            }
        )
        binding.clear_binding_outputs()  # the last step's have another shape
        for name in model.cache_outputs:
            binding.bind_output(name, model.device)
        binding.bind_output("log_probs", "cpu")
        model.session.run_with_iobinding(binding)
        *cache, log_probs = binding.get_outputs()
        for name, part in zip(model.cache_inputs, cache, strict=True):
            binding.bind_ortvalue_input(name, part)
        return np.array(log_probs.numpy())

    def _bind(self, inputs: Mapping[str, NDArray[Any]]) -> None:
        for name, array in inputs.items():
            self._binding.bind_cpu_input(name, np.ascontiguousarray(array))
