"""A sentence without its last phrases. Most false captions start right, and go wrong in a closing detail."""

import re

from grouptalk.text import english

_LEAST_WORDS = 3
# Each of these starts a phrase that a sentence can do without.
_PREPOSITIONS = (
    "with on in at that near by for from against under over above below behind beside inside along "
    "across through around during while next"
)
_PARTICIPLES = (
    "holding wearing standing sitting lying hanging riding flying playing running walking looking showing "
    "displaying featuring carrying taking connected divided filled covered topped surrounded arranged parked"
)
_PREPOSITION, _PARTICIPLE = (f"(?:{'|'.join(words.split())})" for words in (_PREPOSITIONS, _PARTICIPLES))
# What follows tells "walking a dog" from "walking path", and "and a fork" from "and gold".
_PHRASE = re.compile(rf",? (?:{_PREPOSITION}|(?:and|{_PARTICIPLE}) (?:an?|the|two|to|into|{_PREPOSITION})) ")
_NEEDS_MORE = {*english.DANGLING, *_PARTICIPLES.split(), "side", "back", "lies", "stands", "appears"}


def shortenings(sentence: str) -> list[str]:
    """Longest first. "A dog with a collar on a lawn." gives "A dog with a collar."."""
    found = []
    for space in re.finditer(r",? ", sentence):
        start = sentence[: space.start()]
        words = start.rpartition(", ")[2].split()  # so that "On a lawn, a dog runs" keeps its verb
        if _PHRASE.match(sentence, space.start()) and len(words) >= _LEAST_WORDS:
            is_open = words[-1] in _NEEDS_MORE or words[-1].endswith(("ed", ",")) or "between" in words
            if not is_open and start.count('"') % 2 == 0:
                found.append(f"{start}.")
    return found[::-1]
