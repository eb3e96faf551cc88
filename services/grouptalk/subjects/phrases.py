"""Finds the noun phrases of an English caption. Captions are plain enough for this to need no tagger."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from grouptalk.subjects import lexicon

# Lettering in quotes is one token, so that no phrase is found inside it.
_TOKEN = re.compile(r'"[^"]*"?|\w+(?:[-\'’]\w+)*|\S')
_OPENERS = lexicon.DETERMINERS | lexicon.QUANTIFIERS
_POSSESSIVE = re.compile(r"['’]s$")
_VERB_OR_ADVERB = re.compile(r"(?:ing|ed|ly)$")
_VERB_OR_PLURAL = re.compile(r"[^siu]s$")
# Their last word is not what they are.
_COMPOUNDS = re.compile(r"(?:hot|corn|prairie|toy|stuffed|plush) (?:dog|cat|horse)s?$|(?:trash|garbage) ")


@dataclass(frozen=True)
class Phrase:
    """Such as "a small brown dog". It stops before "of", "with" or the "'s" of a possessive."""

    start: int
    end: int
    determiner: str  # or a quantifier; may be empty
    words: tuple[str, ...]  # the rest, in lower case

    @property
    def head(self) -> str:
        is_compound = _COMPOUNDS.search(last_two := " ".join(self.words[-2:]))
        return last_two if is_compound else self.words[-1]


def noun_phrases(text: str) -> Iterator[Phrase]:
    tokens = list(_TOKEN.finditer(text))
    words = [token[0].lower().replace("’", "'") for token in tokens]
    at = 0
    while at < len(words):
        start, before = at, words[at - 1] if at else "."
        determiner = words[at] if words[at] in _OPENERS else ""
        at += bool(determiner)
        # Without a determiner, a phrase follows a preposition or a verb; else it is the rest of a clause.
        if determiner or before in (".", ",") or before in lexicon.LINKS or _is_inflected(before):
            first = at
            while at < len(words) and _goes_on(words, first, at, determiner):
                at += 1
                if _POSSESSIVE.search(words[at - 1]):
                    break
            if at > first:
                head = _POSSESSIVE.sub("", tokens[at - 1][0])
                inside = (*words[first : at - 1], head.lower())
                yield Phrase(tokens[start].start(), tokens[at - 1].start() + len(head), determiner, inside)
        at = max(at, start + 1)


def _goes_on(words: list[str], first: int, at: int, determiner: str) -> bool:
    """Whether word `at` belongs to the phrase whose words start at `first`."""
    word, following = words[at], words[at + 1] if at + 1 < len(words) else "."
    lacks_noun = all(_is_adjective(earlier) or earlier in ("and", ",") for earlier in words[first:at])
    if word in ("and", ","):  # "a black and white dog"
        is_after_adjective = at > first and _is_adjective(words[at - 1])
        return is_after_adjective and following not in lexicon.DETERMINERS and following not in lexicon.LINKS
    if not word[0].isalnum() or word in _OPENERS or word in lexicon.LINKS:
        return False
    if not _is_inflected(word):
        return True
    if _VERB_OR_PLURAL.search(word):
        # "a dog runs" and "the dog runs", but "two dog bowls" and "with dog toys".
        return lacks_noun or determiner in lexicon.QUANTIFIERS or (not determiner and first > 0)
    # "a sleeping dog" and "with pointed ears", but "is sleeping".
    return lacks_noun and (bool(determiner) or at > first or (at > 0 and words[at - 1] in ("with", "of")))


def _is_inflected(word: str) -> bool:
    if word in lexicon.LOOKS_INFLECTED or _POSSESSIVE.search(word):
        return False
    return bool(_VERB_OR_ADVERB.search(word) or _VERB_OR_PLURAL.search(word))


def _is_adjective(word: str) -> bool:
    return word in lexicon.ADJECTIVES or "-and-" in word or (word.endswith("ed") and _is_inflected(word))
