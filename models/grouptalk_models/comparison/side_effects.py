"""What training did to the captions of unrelated pictures, those of the check set."""

import re
from collections.abc import Sequence

import numpy as np

from grouptalk.engine.evaluation import Described
from grouptalk.families.base import Floats
from grouptalk.results import Notice
from grouptalk.scoring import variety
from grouptalk.scoring.ngrams import tokens
from grouptalk.text import english
from grouptalk.text.words import is_splittable
from grouptalk_models.comparison.check_set import Label, labels
from grouptalk_models.comparison.verdict import is_clear_gain

_LEAST_KEPT = 0.7
_ENOUGH_WORDS = 2  # more would only reward long captions
_STEM_LETTERS = 5
_MOST_OVERLAP_GAINED = 0.1
_LEAKS = 0.03, 2  # a share of the pictures, and at least this many
_MOST_LISTED = 5


def says(text: str, word: str) -> bool:
    text, word = text.casefold(), word.casefold()
    if word not in text or not is_splittable(word):
        return word in text
    return bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text))


def listed(words: Sequence[str]) -> str:
    more = f" and {len(words) - _MOST_LISTED} more" if len(words) > _MOST_LISTED else ""
    return ", ".join(f"“{word}”" for word in words[:_MOST_LISTED]) + more


def forgetting(before: Sequence[Described], after: Sequence[Described]) -> list[Notice]:
    """Counts the labels' words in English captions, which a change of style leaves alone."""
    pairs = [
        (_words_right(old.served[0], label), _words_right(new.served[0], label))
        for old, new, label in zip(before, after, labels(), strict=False)
    ]
    is_far_fewer = sum(new for _, new in pairs) < _LEAST_KEPT * sum(old for old, _ in pairs)
    if not (is_far_fewer and is_clear_gain([old - new for old, new in pairs])):
        return []
    message = (
        f"It describes other kinds of picture worse than before: {sum(new < old for old, new in pairs)} of "
        f"{len(pairs)} everyday test pictures lost a right word. Use it only for pictures like yours, or "
        "train with fewer epochs."
    )
    return [Notice(code="forgetting", message=message)]


def lost_variety(before: Sequence[Described], after: Sequence[Described]) -> list[Notice]:
    count = min(len(before), len(after))
    # More describers overlap more, so only as many of each are compared.
    describers = min(len(before[0].alone), len(after[0].alone)) if count else 0
    if describers < 2:
        return []
    old, new = (
        variety([picture.alone[:describers] for picture in described[:count]])["mbleu_4"]
        for described in (before, after)
    )
    if new - old <= _MOST_OVERLAP_GAINED:
        return []
    message = (
        f"Its several captions of one picture are more alike than before: their overlap rose from {old:.0%} "
        f"to {new:.0%}. That is to be expected if your captions share a fixed wording."
    )
    return [Notice(code="lost_variety", message=message)]


def leaked_words(
    words: Sequence[str],
    after: Sequence[Described],
    unrelated: Floats,
    captions: Sequence[Sequence[str]],
    pictures: Floats,
) -> list[Notice]:
    """Finds names on pictures unlike those that taught them.

    `unrelated` and `pictures` are one model's embeddings of the check set and of the dataset's pictures,
    whose captions are `captions`.
    """
    names: dict[str, set[int]] = {}
    everywhere: dict[str, set[int]] = {}
    for word in words:
        used = [
            index
            for index, (described, label) in enumerate(zip(after[: len(unrelated)], labels(), strict=False))
            if any(says(text, word) for text in described.served)
            and not any(says(text, word) for text in (label.caption, *label.keywords))
        ]
        taught = pictures[[bool(used) and any(says(text, word) for text in texts) for texts in captions]]
        if len(taught) < 2:
            continue
        among_own = (taught @ taught.T)[np.triu_indices(len(taught), 1)].mean()
        likeness = (unrelated @ taught.T).mean(axis=1)
        # A word whose pictures have nothing in common is a matter of style, and belongs anywhere.
        is_name = among_own > np.quantile(likeness, 0.9)
        unlike = {index for index in used if likeness[index] < (among_own + np.median(likeness)) / 2}
        if is_name and unlike:
            (everywhere if 2 * len(taught) > len(captions) else names)[word] = unlike

    notices, count = [], min(len(after), len(unrelated))
    for code, found, advice in (
        ("leaked_words", names, "Add pictures of other things, captioned without these words."),
        (
            "words_used_everywhere",
            everywhere,
            "Most of your captions have them, so it took them for a style.",
        ),
    ):
        leaks = sorted(set[int]().union(*found.values()))
        if len(leaks) >= max(_LEAKS[0] * count, _LEAKS[1]):
            message = (
                f"It said {listed(list(found))} of {len(leaks)} of {count} test pictures that are unlike "
                f"yours, such as “{labels()[leaks[0]].caption}” {advice}"
            )
            notices.append(Notice(code=code, message=message))
    return notices


def _words_right(caption: str, label: Label) -> int:
    return min(_ENOUGH_WORDS, len(_stems(caption) & _stems(" ".join([label.caption, *label.keywords]))))


def _stems(text: str) -> set[str]:
    return {w.removesuffix("s")[:_STEM_LETTERS] for w in tokens(text) if w not in english.FUNCTION_WORDS}
