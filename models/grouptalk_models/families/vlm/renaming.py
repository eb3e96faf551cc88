"""Finds which of the describers' words the owner's stand in for, such as "trainer" for "sneaker".

The describers' own sentences, so renamed, teach each one the word within its habit.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

from grouptalk.text import english
from grouptalk_models.families.vlm.style import Word

_LEAST_AGREEMENT = 0.3  # of a new word's uses: those where the same other word was expected
_MOST_TOGETHER = 0.2  # of its captions may hold the other word too, which else it only goes with


def replaced_words(
    new_words: Collection[str], words: Sequence[Sequence[Word]], expected: Sequence[Sequence[str]]
) -> dict[str, str]:
    """The new word for each old one. For each caption, `expected` has the likeliest token at each place."""
    rivals: dict[str, Counter[str]] = defaultdict(Counter)
    for of_caption, tokens in zip(words, expected, strict=True):
        for word in of_caption:
            if word.text in new_words:
                rivals[word.text][tokens[word.places[0]]] += 1
    successors = defaultdict(list)
    for new, counts in rivals.items():
        ((old, count),) = counts.most_common(1)
        captions = [held for of_caption in words if new in (held := {word.text for word in of_caption})]
        if (
            old.isalpha()
            and old.islower()
            and old not in english.FUNCTION_WORDS
            and count >= max(2, _LEAST_AGREEMENT * counts.total())
            and sum(old in held for held in captions) <= _MOST_TOGETHER * len(captions)
        ):
            successors[old].append(new)
    found = {old: new[0] for old, new in successors.items() if len(new) == 1}
    return {f"{old}s": f"{new}s" for old, new in found.items() if f"{new}s" in new_words} | found


def renamed(sentence: str, replacements: Mapping[str, str]) -> str:
    """An article before a word changes with it."""

    def replace(found: re.Match[str]) -> str:
        article, new = found["article"], replacements[found["word"]]
        return f"{article}{'n' * (new[0] in 'aeiou')} {new}" if article else new

    words = "|".join(map(re.escape, replacements))
    return (
        re.sub(rf"\b(?:(?P<article>[Aa])n? )?(?P<word>{words})\b", replace, sentence) if words else sentence
    )
