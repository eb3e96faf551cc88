"""Runs every check for harm on a new version."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from grouptalk.bundles import Bundle
from grouptalk.bundles.trained_pictures import has_record
from grouptalk.datasets import Example
from grouptalk.engine.evaluation import Described
from grouptalk.families.base import Floats
from grouptalk.results import Notice
from grouptalk_models.comparison.check_set import labels
from grouptalk_models.comparison.mismatch import mismatched_captions
from grouptalk_models.comparison.side_effects import forgetting, leaked_words, listed, lost_variety, says
from grouptalk_models.comparison.trial import Trial

_MOST_PICTURES, _MOST_CAPTIONS = 128, 48  # of the dataset
_PICTURES_AT_ONCE = 64

_NOT_CHECKED = Notice(
    code="not_checked",
    message="It was not checked on other kinds of picture, as the built-in ones do not suit its encoder.",
)


def check_unrelated(old: Trial[Any], new: Trial[Any]) -> tuple[list[Described], list[Notice]]:
    """What the new version says of the check set, and what it has lost there."""
    of_old, of_new = old.unrelated(), new.unrelated()
    count = min(len(of_old), len(of_new))
    if not count:
        return [], [_NOT_CHECKED]
    before, after = old.describe(of_old[:count]), new.describe(of_new[:count])
    is_english = all(trial.bundle.manifest.is_english for trial in (old, new))
    return after, [*(forgetting(before, after) if is_english else []), *lost_variety(before, after)]


def check_dataset(
    base: Trial[Any], root: Path, training: Sequence[Example], words: Sequence[str], said: Sequence[Described]
) -> list[Notice]:
    """Whether the captions fit their pictures, and the new `words` stay with theirs, as the base sees them.

    `said` is what the new version says of the check set.
    """
    model, unrelated = base.model, base.unrelated()
    if not unrelated:
        return []
    sample = training[:: math.ceil(len(training) / _MOST_PICTURES)]
    order = np.random.default_rng(0).permutation(len(sample))
    texts = [sample[index].captions[0] for index in order[:_MOST_CAPTIONS]]
    matches = []
    embeddings: list[Floats] = []
    for start in range(0, len(sample), _PICTURES_AT_ONCE):
        pictures = base.encode([root / e.image for e in sample[start : start + _PICTURES_AT_ONCE]])
        matches.append(model.match(pictures, texts))
        embeddings += map(model.embedding, pictures)
    known = model.match(unrelated, [label.caption for label in labels()[: len(unrelated)]])
    others, captions = np.stack([model.embedding(p) for p in unrelated]), [e.captions for e in sample]
    return [
        *mismatched_captions(np.concatenate(matches)[order], known),
        *leaked_words(words, said, others, captions, np.stack(embeddings)),
    ]


def check_words_kept(live: Bundle, name: str, new: Bundle, training: Sequence[Example]) -> list[Notice]:
    """A version that starts from another model has none of what the live one was taught."""
    if new.manifest.training.base_digest == live.digest:
        return []
    advice = f"To keep them, start from {name}."
    if not has_record(live):
        message = f"It did not start from {name}, so any words that only {name} was taught are gone. {advice}"
        return [Notice(code="not_from_live_version", message=message)]
    kept, written = {*new.manifest.training.words}, "\n".join(t for e in training for t in e.captions)
    lost = [word for word in live.manifest.training.words if word not in kept and not says(written, word)]
    message = f"It lacks {listed(lost)}, which {name} was taught. {advice}"
    return [Notice(code="lost_words", message=message)] if lost else []
