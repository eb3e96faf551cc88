"""BLEU (Papineni et al. 2002)."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from grouptalk.scoring.ngrams import MAX_ORDER, Ngram, ngrams


def corpus_bleu(pairs: Iterable[tuple[Sequence[str], Sequence[Sequence[str]]]]) -> list[float]:
    """BLEU-1..4 of (candidate, references) pairs, with the brevity penalty of the closest reference."""
    matched, proposed = [0] * MAX_ORDER, [0] * MAX_ORDER
    length = wanted_length = 0
    for candidate, references in pairs:
        length += len(candidate)
        wanted_length += min((abs(len(words) - len(candidate)), len(words)) for words in references)[1]
        for index in range(MAX_ORDER):
            allowed: Counter[Ngram] = Counter()
            for words in references:
                allowed |= ngrams(words, index + 1)
            found = ngrams(candidate, index + 1)
            matched[index] += (found & allowed).total()
            proposed[index] += found.total()
    penalty = math.exp(min(0.0, 1 - wanted_length / length)) if length else 0.0
    precisions = [hits / total if total else 0.0 for hits, total in zip(matched, proposed, strict=True)]
    return [penalty * math.prod(precisions[:order]) ** (1 / order) for order in range(1, MAX_ORDER + 1)]
