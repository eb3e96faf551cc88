"""What GroupTalk's loop needs of a family. Only pictures, by their numbers, and text cross."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor


class Caption(NamedTuple):
    picture: int  # as the family numbers them
    text: str


class Describers(ABC):
    """A model's describers, with the captioned pictures that they are trained on.

    Use torch's generator for anything random: each phase seeds it, so that a resumed run repeats itself.
    """

    @abstractmethod
    def draw(self, count: int) -> list[Caption]:
        """People's captions, at random."""

    @abstractmethod
    def write(self, describer: int, pictures: Sequence[int]) -> list[str]:
        """A caption for each picture."""

    @abstractmethod
    def embed(self, texts: Sequence[str]) -> tuple[Tensor, Tensor]:
        """Word embeddings (texts, time, dim) of about unit variance, and flags (texts, time) for the words.

        Padding comes last. A text's end counts as a word, so that none is empty.
        """

    @abstractmethod
    def log_likelihoods(self, describer: int, captions: Sequence[Caption]) -> Tensor:
        """(captions,): the log-probability that the describer writes each text for its picture."""

    @abstractmethod
    def learn(self, describer: int, captions: Sequence[Caption]) -> float:
        """Train once on each caption, and leave the other describers as they are. Returns the mean loss."""

    def habits(self, texts: Sequence[str]) -> Tensor | None:
        """Flags (texts, describers), on the CPU, for whose habit each text shows, if habits were chosen."""
        return None
