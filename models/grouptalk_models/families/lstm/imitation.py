"""Keeps a fine-tuned model from forgetting: on the base's anchors, it should say what the base said."""

import copy

import torch
from torch import Tensor

from grouptalk_models.families.lstm.network import CaptionModel
from grouptalk_models.families.lstm.renaming import Renaming

# An anchor this like the new pictures shows one of their subjects, which may now have a new name.
_SAME_SUBJECT = 0.33
_NEIGHBOURS = 3
_NEVER = -1e4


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
