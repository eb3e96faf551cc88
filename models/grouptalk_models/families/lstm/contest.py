"""Minimum-risk training: say what people said, in words that the other describers do not use.

GroupTalk's groups give each describer habits, but phrases that suit every group stay common to all. Here a
describer's own caption competes with its next-best wordings, and the describer learns to prefer the winner.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from grouptalk.families.lstm.rules import Rules
from grouptalk.scoring.cider import Cider, Profile
from grouptalk_models.families.lstm.corpus import Corpus, Habits, pad

Words = tuple[int, ...]
Phrases = list[set[Words]]  # of each length in _OVERLAP_WEIGHTS

ENTRIES = 4  # sentences that compete, for each describer and image
_OVERLAP_WEIGHTS = {2: 0.2, 3: 0.35, 4: 0.45}
# Rewards are on CIDEr's scale, where a good caption gets about 1. By itself it would like a caption to
# guess at one more object, or to name the subject twice.
_GUESS_COST, _REPEAT_COST, _HABIT_REWARD = 0.12, 0.8, 0.3
_SHARPNESS = 0.7
_MAX_IMAGES_FOR_RARITY = 3000


@dataclass(frozen=True)
class Contest:
    """One describer's sentences for some images: ENTRIES in a row for each."""

    entries: Corpus
    rewards: Tensor  # (images, ENTRIES); NaN where an image had fewer sentences


@dataclass(frozen=True)
class Truth:
    """What people said of an image."""

    profiles: list[Profile]
    words: set[int]


def expected_loss(log_probs: Tensor, rewards: Tensor) -> Tensor:
    """Minus the reward that a describer can expect, if it picks among each image's entries by likelihood."""
    chances = (_SHARPNESS * log_probs).masked_fill(rewards.isnan(), -torch.inf).softmax(dim=1)
    return -(chances * rewards.nan_to_num()).sum(dim=1).mean()


class Judge:
    def __init__(self, corpus: Corpus, rules: Rules, habits: Habits | None = None) -> None:
        self._habits, self._is_content = habits, rules.is_content.tolist()
        images = int(corpus.owners[-1]) + 1
        sampled = range(0, images, 1 + images // _MAX_IMAGES_FOR_RARITY)
        self._cider = Cider([[_text(words) for words in corpus.captions_of(owner)] for owner in sampled])

    def truth(self, captions: Sequence[Sequence[int]]) -> Truth:
        return Truth([self._cider.profile(_text(words)) for words in captions], set().union(*captions))

    def contest(
        self,
        describer: int,
        sentences: Sequence[Sequence[Words]],
        rivals: Sequence[Sequence[Words]],
        truths: Sequence[Truth],
        images: Tensor,
        repulsion: float,
    ) -> Contest:
        """For each image: the describer's `sentences`, and what its `rivals` said."""
        rewards = torch.full((len(images), ENTRIES), torch.nan)
        for image, (own, others, truth) in enumerate(zip(sentences, rivals, truths, strict=True)):
            taken = _phrases(*others)
            scores = [self._merit(words, truth) - repulsion * _overlap(words, taken) for words in own]
            rewards[image, : len(own)] = torch.tensor(scores)
        words = pad([own[entry % len(own)] for own in sentences for entry in range(ENTRIES)])
        if self._habits:
            rewards += _HABIT_REWARD * self._habits(words)[:, describer].view_as(rewards)
        owners = torch.arange(len(words)) // ENTRIES
        return Contest(
            Corpus(words, owners, torch.ones(len(words)), lambda rows: images[owners[rows]]), rewards
        )

    def _merit(self, words: Words, truth: Truth) -> float:
        content = [word for word in words if self._is_content[word]]
        return (
            self._cider.score(self._cider.profile(_text(words)), truth.profiles)
            - _GUESS_COST * len({*content} - truth.words)
            - _REPEAT_COST * (len(content) - len({*content}))
        )


def _text(words: Sequence[int]) -> str:
    return " ".join(map(str, words))


def _phrases(*sentences: Words) -> Phrases:
    return [
        {words[start : start + n] for words in sentences for start in range(len(words) - n + 1)}
        for n in _OVERLAP_WEIGHTS
    ]


def _overlap(words: Words, taken: Phrases) -> float:
    parts = zip(_OVERLAP_WEIGHTS.values(), _phrases(words), taken, strict=True)
    return sum(weight * len(own & others) / max(1, len(own)) for weight, own, others in parts)
