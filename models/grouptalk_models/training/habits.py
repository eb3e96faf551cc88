"""Says in a sentence how each describer writes, from what it wrote."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean

from grouptalk.scoring.ngrams import tokens

_NOTABLE_LENGTH = 1.0  # words more or fewer than the others' mean
_NOTABLE_OPENING = 0.35  # share of captions, above the others'
_NOTABLE_RATIO = 2.0
_MIN_USES = 3


def describe_habits(captions: Sequence[Sequence[str]]) -> list[str]:
    """`captions[k]` is what describer k says of the same pictures as the others."""
    written = [[tokens(text) for text in texts] for texts in captions]
    descriptions = []
    for index, own in enumerate(written):
        others = [words for k, texts in enumerate(written) if k != index for words in texts] or own
        length, usual = fmean(map(len, own)), fmean(map(len, others))
        kind = "Captions"
        if abs(length - usual) > _NOTABLE_LENGTH:
            kind = "Shorter captions" if length < usual else "Longer captions"
        parts = [f"{kind} of about {length:.0f} word{'' if round(length) == 1 else 's'}."]
        opening, share = _opening(own, others)
        if opening:
            parts.append(f'{share:.0%} start with "{" ".join(opening)}".')
        skipped = len(opening)
        pairs = (
            [[" ".join(pair) for pair in pairwise(words[skipped:])] for words in side]
            for side in (own, others)
        )
        if favourites := _without_overlaps(favourite_words(*pairs))[:2]:
            parts.append("Often says " + " and ".join(f'"{phrase}"' for phrase in favourites) + ".")
        descriptions.append(" ".join(parts))
    return descriptions


def favourite_words(own: Sequence[Sequence[str]], others: Sequence[Sequence[str]]) -> list[str]:
    """Words that `own` sentences hold at least twice as often as the `others`, the widest gap first."""
    ours, theirs = (
        Counter(word for words in side for word in dict.fromkeys(words)) for side in (own, others)
    )
    expected = {word: theirs[word] * len(own) / len(others) for word in ours}
    notable = [word for word, uses in ours.items() if uses >= max(_MIN_USES, _NOTABLE_RATIO * expected[word])]
    return sorted(notable, key=lambda word: expected[word] - ours[word])


def _opening(own: Sequence[Sequence[str]], others: Sequence[Sequence[str]]) -> tuple[tuple[str, ...], float]:
    ours, theirs = (
        Counter(tuple(words[:n]) for words in side for n in (4, 3, 2, 1) if n <= len(words))
        for side in (own, others)
    )
    gaps = {start: uses / len(own) - theirs[start] / len(others) for start, uses in ours.items()}
    start = max(gaps, key=lambda start: gaps[start] + 0.02 * len(start), default=())
    is_notable = gaps.get(start, 0) >= _NOTABLE_OPENING and ours[start] >= _MIN_USES
    return (start, ours[start] / len(own)) if is_notable else ((), 0.0)


def _without_overlaps(phrases: Sequence[str]) -> list[str]:
    kept: list[str] = []
    for phrase in phrases:
        if set(phrase.split()).isdisjoint(" ".join(kept).split()):
            kept.append(phrase)
    return kept
