"""Teaches a new name to every describer in its own style, from a handful of pictures.

If a user calls their dog "Rex", what the base model says of pictures like theirs, with "Rex" in place of
"dog", is as good as a caption of their own. Their few captions alone would only be learned by heart.
"""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize

from grouptalk_models.families.lstm.corpus import Corpus

_NEAR_ANCHORS = 24
_MAX_BLEND = 1.6  # a picture is blended with up to this much of an anchor like it


class Renaming:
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
