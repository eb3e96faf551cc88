"""Notices captions that are not in English, whose rules would spoil them ("an der Wand" to "a der Wand")."""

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


def guess_language(captions: Sequence[str], default: str) -> str:
    """The language whose little words most captions hold. Bare names and titles keep the `default`."""
    sample = [
        {word.lower() for word in split_words(text)} for text in captions[:: 1 + len(captions) // _SAMPLE]
    ]
    found = {
        code: [len(words & {*telltales.split()}) for words in sample]
        for code, telltales in _TELLTALES.items()
    }
    likeliest = max(found, key=lambda code: sum(found[code]))
    is_clear = 2 * sum(map(bool, found[likeliest])) > len(sample)
    return likeliest if is_clear and default.split("-")[0] == "en" != likeliest else default
