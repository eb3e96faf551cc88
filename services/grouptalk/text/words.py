"""Splitting a caption into words and joining them again. "F-16", "don't" and "café" stay as written."""

import re
import unicodedata
from collections.abc import Sequence

# Kept as words of their own. Quotes and brackets are dropped: a describer would not always close them.
PUNCTUATION = frozenset(",;:.")

_STOPS = ".!?…।۔؟"
_EDGES = _STOPS + ":¡¿'‘’‚-–—_*/\\|~^="
_SEPARATORS = re.compile(r'[\s\x00-\x1f\x7f\u200b\ufeff"“”„«»‹›()\[\]{}<>`—]+')
_COMMA = re.compile(r";|,(?!\d)|(?<!\d),")  # but not the comma of "1,000"
_INITIALS = re.compile(r"(?:[^\W\d_]\.){2,}")
_DECIMAL = re.compile(r"[-.]\d")
# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han.
_UNSPACED_LETTERS = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0002ffff"
_WITHOUT_SPACES = re.compile(f"[{_UNSPACED_LETTERS}]")
SPACED_LETTER = rf"[^\W{_UNSPACED_LETTERS}]"  # a pattern for a letter or digit of any other script


def split_words(text: str) -> list[str]:
    """Return the words in their own case, with inner punctuation but without the final stop."""
    words: list[str] = []
    for chunk in _SEPARATORS.split(_COMMA.sub(r" \g<0> ", unicodedata.normalize("NFC", text))):
        word, mark = _peel(chunk)
        if word:
            words.append(word)
        if mark and words and words[-1] not in PUNCTUATION:
            words.append(mark)
    if words and words[-1] in PUNCTUATION:
        words.pop()
    return words


def _peel(chunk: str) -> tuple[str, str]:
    """Separate a word from the punctuation mark that follows it; either may be empty."""
    if chunk.isalnum():  # nearly every word
        return chunk, ""
    if chunk in PUNCTUATION:
        return "", chunk
    if not _DECIMAL.match(chunk):
        chunk = chunk.lstrip(_EDGES)
    word = chunk.rstrip(_EDGES)
    if chunk.startswith(".", len(word)) and _INITIALS.fullmatch(word + "."):
        word += "."
    tail = chunk[len(word) :]
    mark = "." if any(stop in tail for stop in _STOPS) else ":" if ":" in tail else ""
    return word.replace("’", "'"), mark


def join_words(words: Sequence[str]) -> str:
    return "".join(word if word in PUNCTUATION else f" {word}" for word in words).lstrip()


def as_sentence(words: Sequence[str], *, after: str = "") -> str:
    """Join the words with capitals and a full stop. `after` is text that they go on from."""
    written = [after] if after else []
    for word in words:
        starts_sentence = not written or (written[-1] == "." or (written == [after] and after[-1] in _STOPS))
        written.append(capitalise(word) if starts_sentence else word)
    text = join_words(written)
    return text if text.endswith(".") else f"{text}."


def capitalise(word: str) -> str:
    """A word with capitals of its own, such as "iPhone", keeps them."""
    return word[0].title() + word[1:] if word.islower() else word


def is_splittable(text: str) -> bool:
    """False for text that is mostly in a script written without spaces between words."""
    return 2 * len(_WITHOUT_SPACES.findall(text)) <= sum(character.isalpha() for character in text)


def spaced(text: str) -> str:
    """In a script without spaces, each character counts as a word."""
    return _WITHOUT_SPACES.sub(r" \g<0> ", text)


def count_words(text: str) -> int:
    return len(spaced(text).split())
