"""Beam search for all describers at once. A group is one describer, at one strength of its adapter."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from grouptalk.families.base import Floats
from grouptalk.families.vlm.wording import Wording
from grouptalk.text import is_splittable

_SPARE_TOKENS = 6  # beyond the beam's width; they take the place of those that the wording refuses
_LEAST_STOP = -5.0  # the log-probability of a full stop, below which the sentence would be a stump
# A token that the look-alike makes less likely gains this much of the difference, if it is plausible at all.
_CONTRAST, _PLAUSIBLE_MARGIN = 1.0, 1.5


class Stepper(Protocol):
    log_probs: Floats  # (beams, vocabulary)

    def advance(self, parents: Sequence[int], tokens: Sequence[int]) -> None: ...


@dataclass(frozen=True)
class Draft:
    tokens: tuple[int, ...] = ()
    text: str = ""  # as written, without the prefix
    log_prob: float = 0.0


def beam_search(
    beams: Stepper, decode: Callable[[Sequence[int]], str], stop: int, wording: Wording, margin: float = 0
) -> list[list[Draft]]:
    """Each group's whole sentences, likeliest first, from one beam a group. `stop` is the full stop's token.

    A sentence may stop wherever its describer finds that plausible, so a long one leaves shorter ones behind.
    A beam is dropped once it is `margin` nats behind its group's best sentence.
    """
    finished: list[list[Draft]] = [[] for _ in beams.log_probs]
    live = [(group, Draft()) for group in range(len(finished))]

    def continuations(draft: Draft, log_probs: Floats) -> Iterator[Draft]:
        count = min(wording.beam_size + _SPARE_TOKENS, len(log_probs) - 1)
        likeliest = np.argpartition(-log_probs, count)[:count]
        ranked = likeliest[np.argsort(-log_probs[likeliest], kind="stable")].tolist()
        for token in dict.fromkeys([*ranked, stop]):
            tokens, log_prob = (*draft.tokens, token), float(log_probs[token])
            text = decode(tokens)
            added = text[len(draft.text) :]
            if wording.allows(text, added, log_prob):
                if log_prob >= _LEAST_STOP or not wording.is_ended(text):
                    yield Draft(tokens, text, draft.log_prob + log_prob)
            elif token == ranked[0] and added[:1].isalpha() and is_splittable(added):
                return  # any other end of a refused word would only misspell it

    for _ in range(wording.max_tokens):
        grown: list[list[tuple[int, Draft]]] = [[] for _ in finished]
        for row, (group, draft) in enumerate(live):
            for longer in continuations(draft, beams.log_probs[row]):
                if not wording.is_ended(longer.text):
                    grown[group].append((row, longer))
                elif wording.write(longer.text):
                    finished[group].append(longer)
        live, parents = [], []
        for group, options in enumerate(grown):
            least = max((draft.log_prob for draft in finished[group]), default=-np.inf) - margin
            for row, draft in sorted(options, key=lambda option: -option[1].log_prob)[: wording.beam_size]:
                if draft.log_prob > least:
                    live.append((group, draft))
                    parents.append(row)
        if not live:
            break
        beams.advance(parents, [draft.tokens[-1] for _, draft in live])
    return [sorted(drafts, key=lambda draft: -draft.log_prob) for drafts in finished]


class Contrast:
    """Contrastive decoding (Li et al. 2023): favours what is said of one picture and not of another."""

    def __init__(self, own: Stepper, other: Stepper, starts_word: NDArray[np.bool_]) -> None:
        """Only a word's first token is contrasted, since a misspelling is unlikely for any other picture."""
        self._own, self._other, self._starts_word = own, other, starts_word
        self.log_probs = self._contrasted()

    def advance(self, parents: Sequence[int], tokens: Sequence[int]) -> None:
        self._own.advance(parents, tokens)
        self._other.advance(parents, tokens)
        self.log_probs = self._contrasted()

    def _contrasted(self) -> Floats:
        own = self._own.log_probs
        is_plausible = self._starts_word & (own >= own.max(axis=1, keepdims=True) - _PLAUSIBLE_MARGIN)
        scores = own + _CONTRAST * is_plausible * (own - self._other.log_probs).clip(-3, 3)
        return np.asarray(scores - np.log(np.exp(scores).sum(axis=1, keepdims=True)))
