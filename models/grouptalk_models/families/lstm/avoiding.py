"""Finds what a describer would say if the other describers' phrases were taken."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from grouptalk.families.lstm.rules import Rules
from grouptalk.families.lstm.search import Integers, Proposals, Sentence, beam_search
from grouptalk.families.lstm.vocabulary import END
from grouptalk_models.families.lstm.corpus import pad
from grouptalk_models.families.lstm.generation import ROWS_AT_ONCE, TorchStepper
from grouptalk_models.families.lstm.network import CaptionModel, Describer
from grouptalk_models.training.hardware import mixed_precision

Said = list[tuple[int, ...]]  # a caption for each image

_PHRASE_WORDS = 4


@torch.no_grad()
def search_avoiding(
    model: CaptionModel,
    network: Describer,
    images: Tensor,
    rules: Rules,
    taken: Sequence[Said],
    penalty: float,
) -> list[list[Sentence]]:
    """Search as usual, but a word costs `penalty` if it ends 3 words of a `taken` caption, twice for 4."""
    model.eval()
    others = np.concatenate([np.full((len(images), 1), END), *(pad(said).numpy() for said in taken)], axis=1)
    found = []
    with mixed_precision(model.device):
        for rows in torch.arange(len(images)).split(ROWS_AT_ONCE // rules.beam_size):
            step = _Avoiding(
                TorchStepper(model, network, images[rows], rules), others[rows.numpy()], rules, penalty
            )
            found += beam_search(step, len(rows), rules)
    return found


class _Avoiding:
    def __init__(self, step: TorchStepper, others: Integers, rules: Rules, penalty: float) -> None:
        """others: (images, length), each image's taken captions end to end, with END between them."""
        self._step, self._others, self._penalty = step, others, penalty
        # For each beam and position in `others`: how many of the beam's last words match those before it.
        self._runs = np.zeros((len(others), rules.beam_size, others.shape[1]), np.int8)

    def __call__(self, groups: Integers, parents: Integers, words: Integers) -> Proposals:
        proposals, others = self._step(groups, parents, words), self._others[groups]
        matches = (others[:, None] == words[:, :, None]) & (words[:, :, None] != END)
        runs = np.roll((self._runs[groups[:, None], parents] + 1) * matches, 1, axis=2)
        self._runs[groups] = runs
        continued = (runs[:, :, None] * (others[:, None, None] == proposals.words[..., None])).max(axis=3)
        costs = self._penalty * np.clip(continued - 1, 0, _PHRASE_WORDS - 2).astype(np.float32)
        return proposals._replace(log_probs=proposals.log_probs - costs)
