"""What the search may say, as tables by word number."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Rules:
    """The limits on words and characters count only what follows the prefix."""

    beam_size: int
    min_words: int
    max_words: int
    max_chars: int
    length_bonus: float
    prefix: tuple[int, ...]
    banned_phrases: tuple[tuple[int, ...], ...]
    avoided_pairs: NDArray[np.int64]  # sorted: the first word times the vocabulary's size, plus the second
    penalty: NDArray[np.float32]  # added to each word's log-probability: 0, or -inf to ban it
    chars: NDArray[np.int64]  # what each word adds to the text, with its space
    singular: NDArray[np.int64]  # the number of a plural's singular, and of any other word itself
    can_end: Flags
    is_content: Flags  # false for words such as "a" and "of"
    is_link: Flags  # "and", "or" and the comma
    first_penalty: NDArray[np.float32] | None = None  # replaces `penalty` for the word after the prefix

    def names_a_thing_twice(self, words: Sequence[int]) -> bool:
        """True of "a bus in front of a large bus", and not of "a train on the train tracks"."""
        words = self.singular[list(words)].tolist()
        is_content = [*self.is_content[list(words)].tolist(), False]
        return any(
            is_content[i] and not is_content[i + 1] and words[i] in words[:i] for i in range(len(words))
        )

    def refuses(self, history: NDArray[np.int64], words: NDArray[np.int64]) -> Flags:
        """Which next `words` (groups, beam, count) would make a loop or a banned phrase.

        `history` (groups, beam, length) starts with END.
        """
        said, proposed = history[:, :, :, None], words[:, :, None, :]
        last = said[:, :, -1]
        refused: Flags = words == last
        if self.avoided_pairs.size:
            codes = last * len(self.penalty) + words
            refused |= self.avoided_pairs.take(self.avoided_pairs.searchsorted(codes), mode="clip") == codes
        if history.shape[2] >= 3:
            before_last = said[:, :, -2]
            refused |= (words == before_last) & self.is_link[last]  # "a sink and sink"
            same_pair = (said[:, :, :-1] == last[:, :, None]) & (said[:, :, 1:] == proposed)
            refused |= same_pair.any(axis=2) & self.is_content[words]  # "on a leash on a leash"
            refused |= (same_pair[:, :, 1:] & (said[:, :, :-2] == before_last[:, :, None])).any(axis=2)
        for *start, final in self.banned_phrases:
            if history.shape[2] > len(start):
                refused |= (history[:, :, -len(start) :] == start).all(axis=2, keepdims=True) & (
                    words == final
                )
        return refused
