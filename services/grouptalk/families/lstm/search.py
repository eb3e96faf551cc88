"""Beam search for many groups at once. A group is one describer looking at one image."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from grouptalk.families.base import Floats
from grouptalk.families.lstm.rules import Rules
from grouptalk.families.lstm.vocabulary import END

Integers = NDArray[np.int64]

# Proposals beyond the beam's width, which take the place of those that the rules refuse.
SPARE_PROPOSALS = 4
# A group stops once all that it has left is this much less likely (in nats) than its best sentence.
_GIVE_UP_MARGIN = 1.0


class Proposals(NamedTuple):
    words: Integers  # (groups, beam, count): the likeliest next words
    log_probs: Floats  # (groups, beam, count)
    end_log_probs: Floats  # (groups, beam)


class Stepper(Protocol):
    def __call__(self, groups: Integers, parents: Integers, words: Integers) -> Proposals:
        """Advance the `groups` still searching: row [g, b] goes on from its group's row parents[g, b]."""


@dataclass(frozen=True)
class Sentence:
    words: tuple[int, ...]  # without the prefix and the end
    score: float  # the log-probability, plus the bonus for length


def beam_search(step: Stepper, group_count: int, rules: Rules) -> list[list[Sentence]]:
    """Return each group's likeliest sentences that keep the rules, best first; there may be none."""
    beam = rules.beam_size
    groups = np.arange(group_count)
    parents = np.zeros((group_count, beam), np.int64)
    history = np.broadcast_to(np.array([END, *rules.prefix]), (group_count, beam, 1 + len(rules.prefix)))
    for position in range(len(rules.prefix)):
        step(groups, parents, history[:, :, position])
    scores = np.full((group_count, beam), -np.inf, np.float32)
    scores[:, 0] = 0
    chars = np.zeros((group_count, beam), np.int64)
    finished = _Finished(group_count, beam, rules.max_words)

    for length in range(rules.max_words + 1):
        last = history[:, :, -1]
        proposals = step(groups, parents, last)
        if length >= rules.min_words:
            ended = np.where(rules.can_end[last], scores + proposals.end_log_probs, -np.inf)
            finished.record(groups, history[:, :, history.shape[2] - length :], ended)

        grown_chars = chars[:, :, None] + rules.chars[proposals.words]
        refused = rules.refuses(history, proposals.words) | (grown_chars > rules.max_chars)
        grown = np.where(
            refused, -np.inf, (scores + rules.length_bonus)[:, :, None] + proposals.log_probs
        ).reshape(len(groups), -1)
        going_on = np.flatnonzero(grown.max(axis=1) > finished.best[groups] - _GIVE_UP_MARGIN)
        if going_on.size == 0:
            break
        rows, groups = going_on[:, None], groups[going_on]
        chosen = np.argsort(-grown[going_on], axis=1, kind="stable")[:, :beam]
        parents, picks = np.divmod(chosen, proposals.words.shape[2])
        scores, chars = grown[rows, chosen], grown_chars[rows, parents, picks]
        history = np.concatenate(
            [history[rows, parents], proposals.words[rows, parents, picks, None]], axis=2
        )
    return finished.sentences()


class _Finished:
    """Every way in which a beam could have ended, by group, length and row."""

    def __init__(self, group_count: int, beam: int, max_words: int) -> None:
        self.best = np.full(group_count, -np.inf, np.float32)
        self._scores = np.full((group_count, max_words + 1, beam), -np.inf, np.float32)
        self._words = np.zeros((group_count, max_words + 1, beam, max_words), np.int32)

    def record(self, groups: Integers, words: Integers, scores: Floats) -> None:
        length = words.shape[2]
        self._scores[groups, length] = scores
        self._words[groups, length, :, :length] = words
        self.best[groups] = np.maximum(self.best[groups], scores.max(axis=1))

    def sentences(self) -> list[list[Sentence]]:
        group_count, _, beam = self._scores.shape
        ranked = np.argsort(-self._scores.reshape(group_count, -1), axis=1, kind="stable")[:, : beam + 1]
        return [
            [
                Sentence(tuple(words[length, row, :length].tolist()), float(scores[length, row]))
                for length, row in (divmod(index, beam) for index in indices)
                if scores[length, row] > -np.inf
            ]
            for words, scores, indices in zip(self._words, self._scores, ranked.tolist(), strict=True)
        ]
