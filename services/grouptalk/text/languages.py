"""Notices captions that are not in English, whose rules would spoil them ("an der Wand" to "a der Wand")."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

from grouptalk.text.words import split_words

_SAMPLE = 2000
_TELLTALES = {
    "en": "the of with and on is are at",
    "de": "der die das den dem und ein eine einem einer mit auf im",
    "es": "el los las un una con y en del",
    "fr": "le les un une des avec dans et sur du",
    "it": "il un uno una con che di su della",
    "nl": "een het met op van",
    "pt": "um uma com em do da na no",
}
# By the first word of their letters' names in Unicode. Other scripts serve many languages.
_SCRIPTS = {"CJK": "zh", "HANGUL": "ko", "THAI": "th", "GREEK": "el", "HEBREW": "he"}
_UNDETERMINED = "und"


def guess_language(captions: Sequence[str], default: str) -> str:
    """By their script, or the little words that most of them hold. Bare names keep the `default`."""
    if default.split("-")[0] != "en":
        return default
    captions = captions[:: 1 + len(captions) // _SAMPLE]
    if by_script := _language_of_script("".join(captions)):
        return by_script
    sample = [{word.lower() for word in split_words(text)} for text in captions]
    found = {
        code: [len(words & {*telltales.split()}) for words in sample]
        for code, telltales in _TELLTALES.items()
    }
    likeliest = max(found, key=lambda code: sum(found[code]))
    is_clear = 2 * sum(map(bool, found[likeliest])) > len(sample)
    return likeliest if is_clear and likeliest != "en" else default


def _language_of_script(text: str) -> str | None:
    """None for the Latin script."""
    scripts = Counter(unicodedata.name(c, "").partition(" ")[0] for c in text if c.isalpha())
    if 2 * scripts["LATIN"] >= scripts.total():
        return None
    if 10 * (scripts["HIRAGANA"] + scripts["KATAKANA"]) > scripts.total():
        return "ja"
    del scripts["LATIN"]
    return _SCRIPTS.get(scripts.most_common(1)[0][0], _UNDETERMINED)
