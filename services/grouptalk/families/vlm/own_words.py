"""The words that a model's owner taught it. The ranker knows none of them, and would choose against them."""

import re
from collections.abc import Collection, Sequence

WORD_OR_MARK = re.compile(r"\w+|[^\w\s]")


def keeping_own_words(texts: Sequence[tuple[int, str]], own_words: Collection[str]) -> list[tuple[int, str]]:
    """`texts` have their describers. Each one's first text settles which of the words its others hold."""
    kept: list[tuple[int, str]] = []
    settled: dict[int, set[str]] = {}
    for describer, text in texts:
        held = {word for word in WORD_OR_MARK.findall(text.lower()) if word in own_words}
        if settled.setdefault(describer, held) == held:
            kept.append((describer, text))
    return kept
