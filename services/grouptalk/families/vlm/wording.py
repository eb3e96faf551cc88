"""What the search may write, given a caller's options, and how a sentence is tidied."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from grouptalk.errors import InvalidOptions
from grouptalk.families.vlm.manifest import SearchDefaults
from grouptalk.families.vlm.people import may_name_a_person, remarks_on_origin
from grouptalk.options import CaptionOptions
from grouptalk.text import english
from grouptalk.text.words import SPACED_LETTER, capitalise, count_words

END = "\x03"  # in a text, it stands for the token that ends a caption
_BEAM_UNDER_A_LIMIT = 4  # few sentences end well within a limit, so more of them are explored
_TOKENS_PER_WORD = 3
_LEAST_SPELLING = -1.5  # the log-probability of a token within a word
_QUOTATION = re.compile(r'("[^"]*"?)')
_ABBREVIATION = re.compile(r"\b(?:St|Mt|Mrs?|Dr|No|vs|[A-Z])\.$")
# Lettering goes in straight double quotes, where it is checked.
_UNWANTED_MARKS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ufffd“”‘]| [ ']")
_ABOUT_THE_PICTURE = re.compile(
    r"\b(?:this|the) (?:image|picture)\b(?! frame)|\b(?:we|i|you) can see\b", re.IGNORECASE
)
_WORD = re.compile(r"[\w'’]+")


@dataclass(frozen=True)
class Wording:
    options: CaptionOptions
    defaults: SearchDefaults
    # Given for a picture of people, whose names are then kept out. It tells "Several" from "Einstein".
    is_common_word: Callable[[str], bool] | None = None
    may_quote: bool = True
    is_english: bool = True

    def check(self) -> None:
        """Raise InvalidOptions when no caption could meet the options."""
        if found := self._excluded.search(self.opening):
            raise InvalidOptions(f"The prefix holds {found[0]!r}, which is excluded.", param="prefix")
        shortest = f"{self.opening} a.".strip()
        for param, size in (("max_words", count_words(shortest)), ("max_chars", len(shortest))):
            if size > (getattr(self.options, param) or size):
                raise InvalidOptions(f"{param} leaves no room for a word. Raise it.", param=param)

    @cached_property
    def opening(self) -> str:
        first, space, rest = " ".join(self.options.prefix.split()).partition(" ")
        return (capitalise(first) if first else "") + space + rest

    @property
    def beam_size(self) -> int:
        options = self.options
        is_limited = any((options.min_words, options.max_words, options.max_chars, options.exclude))
        return options.beam_size or max(self.defaults.beam_size, _BEAM_UNDER_A_LIMIT * is_limited)

    @property
    def max_tokens(self) -> int:
        return _TOKENS_PER_WORD * self._max_words

    def allows(self, text: str, added: str, log_prob: float) -> bool:
        """Whether a sentence may go on like this. `text` follows the prefix, and ends with `added`."""
        if not added or _UNWANTED_MARKS.search(text) or not (text[0] == " " or self.opening):
            return False
        if self._changes_the_prefix(text):
            return False
        if added[0].isalpha() and log_prob < _LEAST_SPELLING:  # a name that is half read and half guessed
            return False
        quoted = self._open_quote + text
        if '"' in added or quoted.count('"') % 2:
            is_lettering = (quoted[: -len(added)].count('"') % 2 == 1) or not added.endswith('"')
            # Lettering that the model has to guess at is mostly misread.
            if not self.may_quote or (is_lettering and log_prob < self.defaults.least_lettering):
                return False
        is_tasteful = not _ABOUT_THE_PICTURE.search(_QUOTATION.sub("", quoted)) and not _loops(_words(text))
        return is_tasteful and self._fits(text) and self._may_say(text)

    def is_ended(self, text: str) -> bool:
        is_closed = (self._open_quote + text).count('"') % 2 == 0
        return is_closed and text.endswith((".", '."')) and not _ABBREVIATION.search(text)

    def write(self, text: str) -> str | None:
        """The caption for an ended text, or None if it is no whole sentence or breaks a rule."""
        tidied, words = self._tidied(text), _words(text)
        is_hanging = (
            not words or (words[-1] in english.DANGLING and '"' not in text[-2:]) or text[-2] in " ,;:-"
        )
        if is_hanging or len(tidied.split()) < (self.options.min_words or 0):
            return None
        # A stand-in for the caller's words, so that the text's first word is not taken for a sentence's.
        own = _QUOTATION.sub("", f"{self.opening.lower()}{text}".strip())
        own = _WORD.sub(lambda w: w[0].lower() if w[0].lower() in self.defaults.own_words else w[0], own)
        if self.is_common_word and may_name_a_person(own, self.is_common_word):
            return None
        return tidied

    def keyword(self, text: str) -> str | None:
        """A keyword in lower case as the options want it, or None if it breaks a rule."""
        if self.options.neutral:
            text = " ".join(english.NEUTRAL_NOUNS.get(word, word) for word in text.split())
        is_gendered = self.options.neutral and {*_words(text)} & english.GENDERED_WITHOUT_STAND_IN
        is_remark = remarks_on_origin(text) or remarks_on_origin(text.capitalize())
        return None if is_gendered or is_remark or self._excluded.search(text) else text

    def _changes_the_prefix(self, text: str) -> bool:
        """Whether the text would lengthen its last word."""
        return bool(self.opening and not self.opening.endswith('"') and re.match(SPACED_LETTER, text))

    def _fits(self, text: str) -> bool:
        tidied = self._tidied(text)
        return count_words(tidied) <= self._max_words and len(tidied) <= (
            self.options.max_chars or len(tidied)
        )

    def _may_say(self, text: str) -> bool:
        if self._excluded.search(self._tidied(text)):
            return False
        outside = _QUOTATION.sub("", self._open_quote + text)
        is_gendered = self.options.neutral and {*_words(outside)} & english.GENDERED_WITHOUT_STAND_IN
        is_remark = remarks_on_origin(outside if remarks_on_origin(self.opening) else self.opening + outside)
        return not (self.is_english and (is_gendered or is_remark))

    @cached_property
    def _open_quote(self) -> str:
        """The mark that the prefix leaves open, if any. One after a digit stands for inches."""
        return '"' * (len(re.findall(r'(?<!\d)"', self.opening)) % 2)

    @property
    def _max_words(self) -> int:
        options = self.options
        usual = self.defaults.max_words + len(self.opening.split())
        return options.max_words or max(usual, (options.min_words or 0) + 10)

    @cached_property
    def _excluded(self) -> re.Pattern[str]:
        phrases = []
        for *start, last in filter(None, (_words(entry) for entry in self.options.exclude)):
            forms = "|".join(map(re.escape, sorted({last, *english.plurals(last)})))
            phrases.append(r"\W+".join([*map(re.escape, start), f"(?:{forms})"]))
        any_phrase = "|".join(phrases) or "(?!)"
        return re.compile(rf"(?<!{SPACED_LETTER})(?:{any_phrase})(?!{SPACED_LETTER})", re.IGNORECASE)

    def _tidied(self, text: str) -> str:
        if self.options.neutral and self.is_english:
            parts = _QUOTATION.split(self._open_quote + text)
            text = "".join(part if part.startswith('"') else _neutral(part) for part in parts)
            text = text.removeprefix(self._open_quote)
        if self.opening:
            return self.opening + text
        first, space, rest = text.strip().partition(" ")
        return (capitalise(first) if first else "") + space + rest


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def _loops(words: list[str]) -> bool:
    """Whether a word came twice in a row, or three words twice. The last word may not be whole yet."""
    triples = list(zip(words, words[1:], words[2:-1], strict=False))
    return len(set(triples)) < len(triples) or (len(words) > 2 and words[-2] == words[-3])


def _neutral(text: str) -> str:
    replaced = _WORD.sub(lambda word: english.NEUTRAL_NOUNS.get(word[0].lower(), word[0]), text)
    if replaced == text:
        return text
    body = re.sub(r"^(An?|The|One|Two|Three|Four)\b", lambda word: word[0].lower(), replaced.strip())
    mended = " ".join(english.agree_articles(english.merge_neutral_twins(body.split())))
    if "two" not in body.split():  # "an elderly man and woman" has become "an elderly two people"
        mended = re.sub(r"\b(?:an?|the) ([\w-]+) two\b", r"two \1", mended)
    return replaced.replace(replaced.strip(), mended)
