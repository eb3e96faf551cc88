"""Keeps a fine-tuned model from forgetting: on the base's anchors, it should say what the base said."""

import copy
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from grouptalk_models.families.lstm.corpus import Corpus
from grouptalk_models.families.lstm.network import CaptionModel

# An anchor this like the new pictures shows one of their subjects, which may now have a new name.
_SAME_SUBJECT = 0.33
_NEIGHBOURS = 3
_NEVER = -1e4
_NEAR_ANCHORS = 24
_MAX_BLEND = 1.6  # a picture is blended with up to this much of an anchor like it
_SURPRISING = 3.0  # a word's loss, in nats
_RECURRING = 3


def first_novelties(corpus: Corpus, surprise: Tensor, known_words: int) -> Tensor:
    """Where each caption first shows its owner's wording: a new word, or a surprising one that recurs.

    Describers that all learn a few ordinary captions come to write alike. So only the first learns whole
    captions, and the others keep their own way into a sentence. surprise: (captions, time).
    """
    words = corpus.words.long()
    pairs = pad(words[:, :-1], (1, 0)) * (int(words.max()) + 1) + words
    _, kinds, counts = pairs.unique(return_inverse=True, return_counts=True)
    is_novel: Tensor = (words >= known_words) | ((surprise > _SURPRISING) & (counts[kinds] >= _RECURRING))
    return (is_novel.cumsum(dim=1) == 0).sum(dim=1)


class Imitation:
    def __init__(self, model: CaptionModel, known_words: int, anchors: Tensor, new_images: Tensor) -> None:
        """`model` is not trained yet; its first `known_words` words are the base's."""
        self.teacher = copy.deepcopy(model).requires_grad_(False).eval()
        self.renaming: Renaming | None = None
        self.teacher.word_bias[known_words:] = _NEVER
        count = min(_NEIGHBOURS, len(new_images))
        likeness = torch.cat(
            [(part @ new_images.T).topk(count).values.mean(dim=1) for part in anchors.split(128)]
        )
        # However wide the new set is, the least alike tenth of the anchors stays.
        self.anchors = anchors[likeness <= max(_SAME_SUBJECT, float(likeness.quantile(0.1)))]

    def draw(self, count: int) -> Tensor:
        return self.anchors[torch.randint(len(self.anchors), (count,))]


class Renaming:
    """Teaches a new name to every describer in its own style, from a handful of pictures.

    If a user calls their dog "Rex", what the base says of pictures like theirs, with "Rex" for "dog", is as
    good as a caption of their own. Their few captions alone would only be learned by heart.
    """

    def __init__(self, corpus: Corpus, replaced: Mapping[int, Sequence[int]], anchors: Tensor) -> None:
        """`replaced` gives, for a new word, the words that the base model says in its place."""
        swaps = [
            {old: new for new in words for old in replaced.get(new, ()) if old not in words}
            for words in corpus.words.tolist()
        ]
        rows = [row for row, of_caption in enumerate(swaps) if of_caption]
        self._swaps, self._anchors = [swaps[row] for row in rows], anchors
        self._images = corpus.images(torch.tensor(rows, dtype=torch.int64))
        self._near = (self._images @ anchors.T).topk(min(_NEAR_ANCHORS, len(anchors))).indices

    def __bool__(self) -> bool:
        return bool(self._swaps)

    def draw(self, count: int) -> tuple[Tensor, list[dict[int, int]]]:
        """Variations of the user's pictures, each with the words to swap in its caption."""
        rows = torch.randint(len(self._swaps), (count,))
        near = self._anchors[self._near[rows, torch.randint(self._near.shape[1], (count,))]]
        blend = _MAX_BLEND * torch.rand(count, 1).to(near.device)
        return normalize(self._images[rows] + blend * near, dim=1), [
            self._swaps[row] for row in rows.tolist()
        ]
