"""Turns a caller's options into rules for the search, and what it finds into sentences."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from grouptalk.errors import InvalidOptions
from grouptalk.families.lstm.manifest import SearchDefaults
from grouptalk.families.lstm.rules import Flags, Rules
from grouptalk.families.lstm.vocabulary import END, UNKNOWN, Vocabulary
from grouptalk.options import CaptionOptions
from grouptalk.text import as_sentence, english, split_words
from grouptalk.text.words import PUNCTUATION, capitalise

# Few sentences end well within a tight limit, so more of them are explored.
_BEAM_UNDER_A_LIMIT = 8
_USUAL_WORD_CHARS = 6
_COMMON_RARITY = 2.5  # in one caption of twelve
_WORD_PARTS = re.compile(r"[-'/.&]")


@dataclass(frozen=True)
class Wording:
    """How one request's captions are searched for and written."""

    rules: Rules
    spellings: Sequence[str]
    options: CaptionOptions
    opening: str
    is_english: bool

    def write(self, numbers: Sequence[int]) -> str | None:
        """Return the sentence, or None if tidying it took it outside the caller's options."""
        words = " ".join(self.spellings[number] for number in numbers).split()
        if self.options.neutral:
            words = english.merge_neutral_twins(words)
        if self.is_english:
            words = english.agree_articles(words)
        text = as_sentence(words, after=self.opening)
        count = len(text.split())
        if (
            (self.options.min_words or 0) <= count <= (self.options.max_words or count)
            and len(text) <= (self.options.max_chars or len(text))
            and not _excluded_in(text, self.options.exclude)
        ):
            return text
        return None


class Language:
    """A model's vocabulary, with what the search needs to know of each word."""

    def __init__(self, vocabulary: Vocabulary, code: str, defaults: SearchDefaults) -> None:
        self._vocabulary = vocabulary
        self._lowered = [word.lower() for word in vocabulary.words]
        self._is_english = code.split("-")[0] == "en"
        self._neutral_spellings = [english.NEUTRAL_NOUNS.get(word.lower(), word) for word in vocabulary.words]
        penalty = np.zeros(len(vocabulary), np.float32)
        penalty[[END, UNKNOWN]] = -np.inf
        dangling, function_words = english.DANGLING, english.FUNCTION_WORDS
        if not self._is_english:
            # In any language, the short words that many captions hold are the ones that link others.
            common = zip(self._lowered, vocabulary.rarity, strict=True)
            function_words = frozenset(w for w, rarity in common if rarity < _COMMON_RARITY and len(w) <= 3)
            dangling = frozenset()
        pairs = (vocabulary.encode(phrase.split()) for phrase in defaults.avoid)
        avoided = [pair for pair in pairs if len(pair) == 2 and UNKNOWN not in pair]
        self.rules = Rules(
            beam_size=defaults.beam_size,
            min_words=defaults.min_words,
            max_words=defaults.max_words,
            max_chars=np.iinfo(np.int32).max,
            length_bonus=defaults.length_bonus,
            prefix=(),
            banned_phrases=(),
            avoided_pairs=np.array(sorted(pair[0] * len(vocabulary) + pair[1] for pair in avoided), np.int64),
            penalty=penalty,
            chars=_chars(vocabulary.words),
            singular=self._singulars(),
            can_end=~self._among(dangling | PUNCTUATION),
            is_content=~self._among(function_words | PUNCTUATION),
            is_link=self._among({"and", "or", "&", ","}),
        )

    def wording(self, options: CaptionOptions) -> Wording:
        """Raises InvalidOptions when no caption could meet the options."""
        if options.neutral and not self._is_english:
            raise InvalidOptions("neutral works with English models only.", param="neutral")
        prefix = split_words(options.prefix)
        opening = " ".join(options.prefix.split())
        if prefix and prefix[0] in self._vocabulary and opening.startswith(prefix[0]):
            opening = capitalise(prefix[0]) + opening[len(prefix[0]) :]
        if word := _excluded_in(opening, options.exclude):
            raise InvalidOptions(f"The prefix holds {word!r}, which is excluded.", param="prefix")

        rules = replace(self._limited(options, opening), prefix=tuple(self._vocabulary.encode(prefix)))
        spellings = self._neutral_spellings if options.neutral else self._vocabulary.words
        if options.neutral or options.exclude or opening:
            rules = self._restricted(rules, options, spellings)
        return Wording(rules, spellings, options, opening, self._is_english)

    def _limited(self, options: CaptionOptions, opening: str) -> Rules:
        """A limit that the caller set moves the model's own limits out of its way."""
        usual, opening_words = self.rules, len(opening.split())
        max_words = usual.max_words
        if options.max_words:
            max_words = options.max_words - opening_words
        elif options.min_words:
            max_words = max(max_words, options.min_words + 10)
        # Without a prefix the first word has no space before it, which pays for the full stop.
        max_chars = min(options.max_chars or usual.max_chars, usual.max_chars)
        max_chars -= len(opening) + 1 if opening else 0
        for param, room in (("max_words", max_words), ("max_chars", max_chars - 1)):
            if room < 1:
                raise InvalidOptions(f"{param} leaves no room for a word. Raise it.", param=param)
        room = min(max_words, max_chars // _USUAL_WORD_CHARS)
        min_words = options.min_words or min(usual.min_words, room // 2)
        is_tight = room < 2 * usual.min_words or min_words > usual.min_words
        return replace(
            usual,
            beam_size=options.beam_size or max(usual.beam_size, _BEAM_UNDER_A_LIMIT * is_tight),
            min_words=max(1, min_words - opening_words),
            max_words=max_words,
            max_chars=max_chars,
        )

    def _restricted(self, rules: Rules, options: CaptionOptions, spellings: Sequence[str]) -> Rules:
        entries = [[word.lower() for word in split_words(entry)] for entry in options.exclude]
        excluded = {entry[0] for entry in entries if len(entry) == 1}
        if self._is_english:
            excluded |= {plural for word in excluded for plural in english.plurals(word)}
        penalty = rules.penalty.copy()
        if excluded:
            lowered = map(str.lower, spellings)
            penalty[[not excluded.isdisjoint([word, *_WORD_PARTS.split(word)]) for word in lowered]] = -np.inf
        if options.neutral:
            penalty[self._among(english.GENDERED_WITHOUT_STAND_IN)] = -np.inf
        if options.prefix.rstrip()[-1:] in PUNCTUATION:
            penalty[self._among(PUNCTUATION)] = -np.inf
        longer = [entry for entry in entries if len(entry) > 1]
        if self._is_english:
            longer += [[*start, plural] for *start, last in longer for plural in english.plurals(last)]
        phrases = (tuple(self._vocabulary.encode(entry)) for entry in longer)
        article = options.prefix.lower().split()[-1:]
        first_penalty = None
        if self._is_english and article in (["a"], ["an"]):  # the caller's words cannot be changed to agree
            disagrees = [english.agree_articles([*article, word])[:1] != article for word in spellings]
            first_penalty = np.where(disagrees, -np.inf, penalty).astype(np.float32)
        return replace(
            rules,
            penalty=penalty,
            first_penalty=first_penalty,
            chars=_chars(spellings) if options.neutral else rules.chars,
            banned_phrases=tuple(phrase for phrase in phrases if UNKNOWN not in phrase),
        )

    def _singulars(self) -> NDArray[np.int64]:
        numbers = np.arange(len(self._lowered))
        for number, word in enumerate(self._lowered if self._is_english else ()):
            if len(word) > 2:  # "as" and "its" are no plurals
                numbers[
                    self._vocabulary.encode(p for p in english.plurals(word) if p in self._vocabulary)
                ] = number
        return numbers

    def _among(self, words: Container[str]) -> Flags:
        return np.array([word in words for word in self._lowered])


def _chars(spellings: Sequence[str]) -> NDArray[np.int64]:
    return np.array([len(word) + (word not in PUNCTUATION) for word in spellings])


def _excluded_in(text: str, exclude: Sequence[str]) -> str | None:
    def spaced(phrase: str) -> str:
        return f" {' '.join(split_words(phrase)).lower()} "

    if not exclude:
        return None
    whole = spaced(text)
    return next(
        (entry for entry in exclude if entry and spaced(entry).strip() and spaced(entry) in whole), None
    )
