"""How far a text says what the describers say of the same photo. Their shared words are seldom wrong."""

import math
from collections import defaultdict
from collections.abc import Sequence

_MAX_ORDER = 3
# A long n-gram of rare words would otherwise outweigh the rest of its sentence.
_MAX_WEIGHT = 8.0


class Agreement:
    """The mean tf-idf cosine between a text and the describers' drafts, over n-grams of up to 3 words."""

    def __init__(self, drafts: Sequence[tuple[Sequence[int], float]], rarity: Sequence[float]) -> None:
        """`drafts` holds word numbers and a weight for each draft."""
        self._rarity = rarity
        self._profiles: dict[tuple[int, ...], dict[tuple[int, ...], float]] = {}
        self._mean: defaultdict[tuple[int, ...], float] = defaultdict(float)
        total = sum(weight for _, weight in drafts)
        for words, weight in drafts:
            for gram, value in self._profile(tuple(words)).items():
                self._mean[gram] += value * weight / total

    def __call__(self, words: Sequence[int]) -> float:
        profile = self._profile(tuple(words))
        return sum(value * self._mean.get(gram, 0.0) for gram, value in profile.items()) / _MAX_ORDER

    def _profile(self, words: tuple[int, ...]) -> dict[tuple[int, ...], float]:
        if words not in self._profiles:
            rarities = [self._rarity[word] for word in words]
            profile: dict[tuple[int, ...], float] = {}
            for order in range(1, _MAX_ORDER + 1):
                weights = {
                    words[start : start + order]: min(_MAX_WEIGHT, sum(rarities[start : start + order]))
                    for start in range(len(words) - order + 1)
                }
                norm = math.hypot(*weights.values()) or 1.0
                profile |= {gram: weight / norm for gram, weight in weights.items()}
            self._profiles[words] = profile
        return self._profiles[words]
