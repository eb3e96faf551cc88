"""How far a text says what the describers say of the same photo. Their shared words are seldom wrong."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import repeat
from operator import add, mul

_MAX_ORDER = 3
# A long n-gram of rare words would otherwise outweigh the rest of its sentence.
_MAX_WEIGHT = 8.0


class Agreement:
    """The mean tf-idf cosine between a text and the describers' drafts, over n-grams of up to 3 words."""

    def __init__(self, drafts: Sequence[tuple[Sequence[int], float]], rarity: Sequence[float]) -> None:
        """`drafts` holds word numbers and a weight for each draft."""
        self._rarity = rarity
        self._profiles: dict[tuple[int, ...], dict[tuple[int, ...], float]] = {}
        self._mean = mean = defaultdict[tuple[int, ...], float](float)
        total = sum(weight for _, weight in drafts)
        for words, weight in drafts:
            share = weight / total
            for gram, value in self._profile(tuple(words)).items():
                mean[gram] += value * share

    def __call__(self, words: Sequence[int]) -> float:
        profile = self._profile(tuple(words))
        return float(sum(map(mul, profile.values(), map(self._mean.get, profile, repeat(0.0))))) / _MAX_ORDER

    def _profile(self, words: tuple[int, ...]) -> dict[tuple[int, ...], float]:
        if words not in self._profiles:
            rarities = [self._rarity[word] for word in words]
            profile: dict[tuple[int, ...], float] = {}
            sums = [0.0] * len(words)
            for order in range(1, _MAX_ORDER + 1):
                sums = list(map(add, sums, rarities[order - 1 :]))
                grams = zip(*[words[start:] for start in range(order)], strict=False)
                weights = dict(zip(grams, [s if s < _MAX_WEIGHT else _MAX_WEIGHT for s in sums], strict=True))
                norm = math.hypot(*weights.values()) or 1.0
                for gram, weight in weights.items():
                    profile[gram] = weight / norm
            self._profiles[words] = profile
        return self._profiles[words]
