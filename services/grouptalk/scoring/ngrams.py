"""The units that metrics count."""

import re
from collections import Counter
from collections.abc import Sequence

MAX_ORDER = 4
Ngram = tuple[str, ...]

_TOKEN = re.compile(r"[^\s!-/:-@\[-`{-~‘’“”„«»–—…¡¿।]+")


def tokens(text: str) -> list[str]:
    """Lower-cased runs between spaces and punctuation, in any script."""
    return _TOKEN.findall(text.lower())


def ngrams(words: Sequence[str], order: int) -> Counter[Ngram]:
    return Counter(zip(*(words[start:] for start in range(order)), strict=False))
