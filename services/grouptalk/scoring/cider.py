"""CIDEr-D (Vedantam et al. 2015)."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from grouptalk.scoring.ngrams import MAX_ORDER, Ngram, ngrams, tokens

_ORDERS = range(1, MAX_ORDER + 1)
_LENGTH_SIGMA = 6.0


class Profile(NamedTuple):
    weights: dict[Ngram, float]  # tf-idf
    norms: list[float]  # one for each n-gram order
    length: int


class Cider:
    def __init__(self, references: Sequence[Sequence[str]]) -> None:
        """An n-gram weighs less the more of these images' references hold it."""
        self._holders: Counter[Ngram] = Counter()
        for texts in references:
            sentences = [tokens(text) for text in texts]
            self._holders.update({gram for words in sentences for n in _ORDERS for gram in ngrams(words, n)})
        self._image_count = len(references)

    def profile(self, text: str) -> Profile:
        words = tokens(text)
        weights: dict[Ngram, float] = {}
        norms = []
        for order in _ORDERS:
            of_order = {
                gram: count * math.log(self._image_count / self._holders.get(gram, 1))
                for gram, count in ngrams(words, order).items()
            }
            weights |= of_order
            norms.append(math.hypot(*of_order.values()))
        return Profile(weights, norms, len(words))

    @staticmethod
    def score(candidate: Profile, references: Sequence[Profile]) -> float:
        total = 0.0
        for reference in references:
            cosines = 0.0
            for gram in candidate.weights.keys() & reference.weights.keys():
                if wanted := reference.weights[gram]:
                    norms = candidate.norms[len(gram) - 1] * reference.norms[len(gram) - 1]
                    cosines += min(candidate.weights[gram], wanted) * wanted / norms
            total += cosines * math.exp(
                -((candidate.length - reference.length) ** 2) / (2 * _LENGTH_SIGMA**2)
            )
        return 10 * total / (MAX_ORDER * len(references))
