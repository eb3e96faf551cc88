"""Captions as word numbers, and the batches that are drawn from them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from grouptalk.families.lstm.agreement import Agreement
from grouptalk.families.lstm.vocabulary import END, Vocabulary
from grouptalk.families.lstm.vocabulary import pad as pad_array
from grouptalk.options import MAX_WORDS
from grouptalk.text import split_words
from grouptalk_models.training.similar_batches import similar_batches

# Batches are cut from this many batches' worth of captions sorted by length, which saves most padding.
_BUCKET_BATCHES = 6
_ALIKE_BATCHES = 16
# The weight of a caption that shares no word with the image's others, relative to the average caption's gain.
_WEIGHT_FLOOR = 0.25

# From sentences (count, time) to flags (count, describers): whose habit each sentence shows.
Habits = Callable[[Tensor], Tensor]


def pad(sentences: Sequence[Sequence[int]]) -> Tensor:
    return torch.from_numpy(pad_array(sentences))


@dataclass(frozen=True)
class Batch:
    words: Tensor  # (batch, time), padded with END
    images: Tensor  # (batch, image_dim)
    owners: Tensor  # (batch,): equal for captions of one image

    @property
    def present(self) -> Tensor:
        return presence(self.words)


def presence(words: Tensor) -> Tensor:
    """Flags each sentence's words and its first END."""
    return torch.arange(words.shape[1], device=words.device) <= (words != END).sum(dim=1, keepdim=True)


@dataclass(frozen=True)
class Corpus:
    words: Tensor  # (captions, time), padded with END
    owners: Tensor  # (captions,): the number of each caption's image, in rising order
    weights: Tensor  # (captions,): how often each is drawn
    images: Callable[[Tensor], Tensor]  # from captions' rows to their images' vectors, on the model's device

    @classmethod
    def of(cls, caption_sets: Iterable[Sequence[str]], vocabulary: Vocabulary, images: Tensor) -> Self:
        """A caption weighs more the more it agrees with its image's other captions, which raises CIDEr."""
        sentences: list[list[int]] = []
        owners: list[int] = []
        agreements: list[float] = []
        for owner, captions in enumerate(caption_sets):
            encoded = [words for c in captions if (words := vocabulary.encode(_shortened(split_words(c))))]
            sentences += encoded
            owners += [owner] * len(encoded)
            agreements += _agreements(encoded, vocabulary.rarity)
        gains = torch.tensor(agreements)
        weights = _WEIGHT_FLOOR + (gains / gains.nanmean()).nan_to_num(1.0).clamp(max=3)
        owner_of = torch.tensor(owners)
        return cls(pad(sentences), owner_of, weights, lambda rows: images[owner_of[rows]])

    def __len__(self) -> int:
        return len(self.words)

    def captions_of(self, owner: int) -> list[list[int]]:
        start, end = torch.searchsorted(self.owners, torch.tensor([owner, owner + 1])).tolist()
        return [[word for word in row if word != END] for row in self.words[start:end].tolist()]

    def lengths(self, rows: Tensor | slice = slice(None)) -> Tensor:
        return (self.words[rows] != END).sum(dim=1)

    def draw(self, count: int, among: Tensor | None = None) -> Tensor:
        """Rows in proportion to their weights, as evenly as `count` allows, in random order."""
        among = torch.arange(len(self)) if among is None else among
        among = among[torch.randperm(len(among))]
        edges = self.weights[among].double().cumsum(dim=0)
        marks = (torch.arange(count) + torch.rand(1)).double() * (edges[-1] / count)
        return among[torch.searchsorted(edges, marks).clamp(max=len(among) - 1)][torch.randperm(count)]

    def batches(self, rows: Tensor, size: int, *, alike: bool = False) -> list[Tensor]:
        """Cut rows into batches: of one length or, if `alike`, of similar images."""
        batches: list[Tensor] = []
        for pool in rows.split(size * (_ALIKE_BATCHES if alike else _BUCKET_BATCHES)):
            if alike:
                with torch.no_grad():
                    batches += [pool[part] for part in similar_batches(self.images(pool).cpu(), size)]
            else:
                batches += pool[self.lengths(pool).argsort(stable=True)].split(size)
        return [batches[index] for index in torch.randperm(len(batches))]

    def batch(self, rows: Tensor) -> Batch:
        images = self.images(rows)
        words = self.words[rows, : int(self.lengths(rows).max()) + 1]
        return Batch(words.to(images.device, torch.int64), images, self.owners[rows].to(images.device))


def _shortened(words: list[str]) -> list[str]:
    """A caption past the limit ends at its last pause, so that no describer learns to stop in mid-phrase."""
    if len(words) <= MAX_WORDS:
        return words
    for marks in (".", ",;:"):
        if pauses := [index for index, word in enumerate(words[: MAX_WORDS + 1]) if word in {*marks}]:
            return words[: pauses[-1]]
    return words[:MAX_WORDS]


def _agreements(captions: Sequence[Sequence[int]], rarity: Sequence[float]) -> list[float]:
    """Each caption's agreement with the others; NaN when there are none."""
    if len(captions) < 2:
        return [float("nan")] * len(captions)
    with_all = Agreement([(words, 1.0) for words in captions], rarity)
    return [max(0.0, (with_all(words) * len(captions) - 1) / (len(captions) - 1)) for words in captions]
