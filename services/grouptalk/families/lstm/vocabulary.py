"""The words that a model knows, and their numbers."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from grouptalk.errors import InvalidBundle

END = 0  # also starts a sentence and pads it
UNKNOWN = 1
_RESERVED = ("<end>", "<unknown>")
_MAX_WORDS = 30_000


def pad(sentences: Sequence[Sequence[int]]) -> NDArray[np.int32]:
    """(sentences, longest + 1), so that each is followed by END."""
    words = np.full((len(sentences), max(map(len, sentences)) + 1), END, np.int32)
    for row, sentence in zip(words, sentences, strict=True):
        row[: len(sentence)] = sentence
    return words


class Vocabulary:
    """Words match in any case, and come back out in the spelling that the training captions prefer."""

    def __init__(
        self,
        words: Sequence[str] = _RESERVED,
        rarity: Sequence[float] = (0.0, 0.0),
        core: Iterable[int] = (),
    ) -> None:
        self.words = list(words)
        self.rarity = list(rarity)  # -log of the share of captions that hold the word
        # The words that a describer may use for any image. The others must earn their place by a hint.
        self.core = sorted({END, UNKNOWN, *core})
        self._numbers = {word.lower(): number for number, word in enumerate(self.words)}

    def __len__(self) -> int:
        return len(self.words)

    def __contains__(self, word: str) -> bool:
        return word.lower() in self._numbers

    def encode(self, words: Iterable[str]) -> list[int]:
        return [self._numbers.get(word.lower(), UNKNOWN) for word in words]

    def decode(self, numbers: Iterable[int]) -> list[str]:
        return [self.words[number] for number in numbers]

    def extended(
        self, captions: Iterable[Sequence[str]], *, min_count: int, is_same_language: bool = True
    ) -> Self:
        """Add the words that `min_count` captions hold, commonest first. Known words keep their numbers.

        All of those words join the core.
        """
        holders: Counter[str] = Counter()
        spellings: Counter[str] = Counter()
        caption_count = 0
        for words in captions:
            caption_count += 1
            holders.update(dict.fromkeys((word.lower() for word in words), 1))
            for before, word in zip([".", *words], words, strict=False):
                if before != ".":
                    spellings[word] += 1
                elif not (len(word) == 1 or word[1:].islower()):
                    spellings[word] += 1  # its capitals are not only those of a sentence's start
        preferred = {word.lower(): word for word, _ in reversed(spellings.most_common())}
        new = [(word, count) for word, count in holders.most_common() if word not in self]
        new = [(word, count) for word, count in new if count >= min_count][: max(0, _MAX_WORDS - len(self))]
        # A word that the base model lacks is rare in the world, however common in these captions.
        floor = max(self.rarity) / 2 if is_same_language else 0
        used = self.encode(word for word, count in holders.items() if count >= min_count)
        return type(self)(
            self.words + [preferred.get(word, word) for word, _ in new],
            self.rarity + [round(max(floor, math.log(caption_count / count)), 2) for _, count in new],
            [*self.core, *used, *range(len(self), len(self) + len(new))],
        )

    def save(self, path: Path) -> None:
        content = {"words": self.words, "rarity": self.rarity, "core": self.core}
        path.write_text(json.dumps(content, ensure_ascii=False), encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            content = json.loads(path.read_text(encoding="utf-8"))
            words, rarity = zip(
                *zip(content["words"], map(float, content["rarity"]), strict=True), strict=True
            )
            return cls(words, rarity, (range(len(words))[number] for number in content["core"]))
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise InvalidBundle(f"The bundle's {path.name} is not a GroupTalk vocabulary.") from error
