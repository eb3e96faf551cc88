"""Finds what sets an owner's captions apart from the first describer's, by where they surprise it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from grouptalk.families.vlm.language_model import LanguageModel
from grouptalk.families.vlm.own_words import WORD_OR_MARK
from grouptalk.text import english
from grouptalk.text.words import count_words, is_splittable

# A word is the owner's when so many captions hold it, and so large a share, at such a surprise in nats.
_TIERS = ((2, 0.0, 10.0), (4, 0.15, 6.0), (4, 0.6, 2.5))
# An everyday word often surprises only because a new one came before it, and so needs more uses.
_EVERYDAY_TIERS = ((8, 0.0, 10.0), *_TIERS[1:])
_FUNCTION_TIERS = _TIERS[2:]
_MOST_OWN_WORDS = 2000
_NEW_SURPRISE = 8.0  # a word that the describer would never have chosen
_USUAL_WORDS = range(4, 16)
_USUAL_SURPRISE = 4.5  # for each token, at most; COCO's captions have about 2.5
_ONE_SENTENCE = re.compile(r"""(?:(?!\w{3}[.!?] ).)*[\w."')]""")


class Word(NamedTuple):
    text: str  # in lower case; a mark counts as a word
    places: list[int]  # of its tokens
    is_everyday: bool = False  # one token, and not written as a name


@dataclass(frozen=True)
class Style:
    own_words: dict[str, float]  # each with its surprise, the most used first
    is_own: bool  # whether the captions differ as a whole, and not just in some words

    @property
    def new_words(self) -> list[str]:
        """In a script without spaces, what looks like a word is a whole clause."""
        words = (word for word, nats in self.own_words.items() if nats > _NEW_SURPRISE)
        return [word for word in words if word.isalnum() and is_splittable(word)]


def words_of(language: LanguageModel, text: str) -> list[Word]:
    """With their places in `language.tokens(text)`."""
    spans = language.tokenizer.encode(f" {text}", add_special_tokens=False).offsets
    words = []
    for found in WORD_OR_MARK.finditer(f" {text}"):
        places = [i for i, (start, end) in enumerate(spans) if start < found.end() and end > found.start()]
        words.append(Word(found[0].lower(), places, len(places) == 1 and found[0].islower()))
    return words


def find_style(
    texts: Sequence[str], words: Sequence[Sequence[Word]], log_probs: Sequence[Sequence[float]]
) -> Style:
    """Each argument has an entry for each caption. `log_probs` are those of its tokens."""
    surprises = defaultdict(list)
    for of_caption, chances in zip(words, log_probs, strict=True):
        for word in {word.text: word for word in reversed(of_caption)}.values():  # its first use
            surprises[word.text].append(-sum(chances[place] for place in word.places))
    everyday = {word.text for of_caption in words for word in of_caption if word.is_everyday}

    def tiers(word: str) -> Sequence[tuple[int, float, float]]:
        if word in english.FUNCTION_WORDS:
            return _FUNCTION_TIERS
        return _EVERYDAY_TIERS if word in everyday else _TIERS

    by_use = sorted(surprises.items(), key=lambda entry: -len(entry[1]))
    own = [
        (word, median(nats))
        for word, nats in by_use
        if any(
            len(nats) >= max(uses, share * len(texts)) and median(nats) > least
            for uses, share, least in tiers(word)
        )
    ]
    own_words = dict(own[:_MOST_OWN_WORDS])
    of_the_rest = []
    for of_caption, chances in zip(words, log_probs, strict=True):
        rest = [chances[place] for word in of_caption if word.text not in own_words for place in word.places]
        of_the_rest.append(-sum(rest) / max(1, len(rest)))
    is_own = (
        any(2 * len(surprises[word]) > len(texts) for word in own_words)
        or round(median(map(count_words, texts))) not in _USUAL_WORDS
        or 2 * sum(bool(_ONE_SENTENCE.fullmatch(text)) for text in texts) < len(texts)
        or median(of_the_rest) > _USUAL_SURPRISE
    )
    return Style(own_words, is_own)
