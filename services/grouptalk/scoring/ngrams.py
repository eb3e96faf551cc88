"""The units that metrics count."""

import re
from collections import Counter
from collections.abc import Sequence

from grouptalk.text.words import spaced

MAX_ORDER = 4
Ngram = tuple[str, ...]

_TOKEN = re.compile(r"[^\s!-/:-@\[-`{-~‘’“”„«»–—…¡¿।。，、！？：；「」（）]+")


def tokens(text: str) -> list[str]:
    """Lower-cased runs between spaces and punctuation, in any script. Without spaces, single characters."""
    return _TOKEN.findall(spaced(text.lower()))


def ngrams(words: Sequence[str], order: int) -> Counter[Ngram]:
    return Counter(zip(*(words[start:] for start in range(order)), strict=False))
