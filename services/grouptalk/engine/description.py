"""`detail=long`: the best caption, then what the other describers add to it.

Each sentence was written by itself and states one fact, so a doubtful one can be left out. A model that
writes a whole paragraph goes on inventing details instead.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

from grouptalk.engine.choice import Candidate, choose, confidences, scored
from grouptalk.families.base import Encoded, Model
from grouptalk.options import CaptionOptions
from grouptalk.text import english, split_words
from grouptalk.text.words import count_words, is_splittable, spaced

_LEAST_SENTENCES, _MOST_SENTENCES = 2, 4
_LEAST_CONFIDENCE = 0.6  # of a third or fourth sentence
_LEAST_NEW_SHARE = 1 / 3  # of a sentence's content words
_STEM_LETTERS = 4
# The describers' habits bring these along, and they state nothing.
_EMPTY_WORDS = {*english.FUNCTION_WORDS, "shows", "view", "setting", "stands", "displayed", "visible", "held"}


def opening_options(options: CaptionOptions) -> CaptionOptions:
    """Those of a description's first sentence."""
    return options.model_copy(update={"min_words": None}) if options.detail == "long" else options


def lengthened(
    model: Model[Encoded],
    picture: Encoded,
    first: Candidate,
    options: CaptionOptions,
    reword: Callable[[str], str],
) -> list[Candidate]:
    """One description, which scores as its weakest sentence; or none, if it cannot reach `min_words`."""
    free = CaptionOptions(
        diverse=True, beam_size=options.beam_size, exclude=options.exclude, neutral=options.neutral
    )
    _, *others = choose(scored(model, picture, model.propose([picture], free)[0]), free, first=first) or [
        first
    ]
    others = [replace(other, text=reword(other.text)) for other in others]
    sure = confidences(model.manifest.calibration, [other.score for other in others], is_describable=True)
    chosen = [first]
    # The surest first. A sentence with little news is taken only if it is needed, and nothing better was.
    for least_new, (other, confidence) in product((_LEAST_NEW_SHARE, 0), zip(others, sure, strict=True)):
        so_far, longer = _joined(chosen), _joined([*chosen, other])
        is_needed = len(chosen) < _LEAST_SENTENCES or count_words(so_far) < (options.min_words or 0)
        is_sure = confidence >= max(options.min_confidence, 0 if is_needed else _LEAST_CONFIDENCE)
        if (
            is_sure
            and (least_new or is_needed)
            and len(chosen) < _MOST_SENTENCES
            and _adds_to(so_far, other.text, least_new)
            and _fits(longer, options)
        ):
            chosen.append(other)
    text = _joined([first, *sorted(chosen[1:], key=lambda candidate: candidate.describer)])
    if count_words(text) < (options.min_words or 0):
        return []
    return [replace(first, text=text, score=min(candidate.score for candidate in chosen))]


def _joined(sentences: list[Candidate]) -> str:
    """In an owner's style a caption may have no full stop."""
    texts = [sentence.text for sentence in sentences]
    stop, space = (".", " ") if is_splittable(texts[0]) else ("。", "")
    return space.join(text + stop * (len(texts) > 1 and text[-1].isalnum()) for text in texts)


def _fits(text: str, options: CaptionOptions) -> bool:
    words = count_words(text)
    return words <= (options.max_words or words) and len(text) <= (options.max_chars or len(text))


def _adds_to(said: str, sentence: str, least_share: float) -> bool:
    stems = _stems(sentence)
    return len(stems - _stems(said)) >= max(1, least_share * len(stems))


def _stems(text: str) -> set[str]:
    words = (word.lower() for word in split_words(spaced(text)))
    return {word.removesuffix("s")[:_STEM_LETTERS] for word in words if word not in _EMPTY_WORDS}
