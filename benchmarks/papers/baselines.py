"""Other ways to get K captions, all from the one base model. Each returns K captions for each image."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from grouptalk.families.lstm.search import Integers, Proposals, beam_search
from grouptalk.families.lstm.vocabulary import END, UNKNOWN
from grouptalk_models.families.lstm.generation import ROWS_AT_ONCE, TorchStepper, search
from grouptalk_models.families.lstm.trainer import Trainer
from grouptalk_models.training.hardware import mixed_precision

Captions = list[list[tuple[int, ...]]]


def top_beams(base: Trainer, images: Tensor, count: int) -> Captions:
    found = search(base.model, base.model.describers[0], images, replace(base.rules, beam_size=count))
    return [[sentences[rank % len(sentences)].words for rank in range(count)] for sentences in found]


@torch.no_grad()
def sampled(base: Trainer, images: Tensor, count: int, temperature: float) -> Captions:
    torch.manual_seed(0)
    images, rules = images.repeat_interleave(count, dim=0), replace(base.rules, beam_size=1)
    words = torch.full((len(images), rules.max_words), END)
    with mixed_precision(images.device):
        for part in torch.arange(len(images)).split(ROWS_AT_ONCE):
            step = TorchStepper(base.model.eval(), base.model.describers[0], images[part], rules)
            going, last = torch.arange(len(part)), torch.full((len(part), 1), END)
            for position in range(rules.max_words):
                logits = step.logits(going.numpy(), torch.zeros_like(last).numpy(), last.numpy())[:, 0]
                logits[:, UNKNOWN] = -torch.inf
                last = torch.multinomial((logits.float() / temperature).softmax(dim=1), 1).cpu()
                words[part[going], position] = last[:, 0]
                going, last = going[last[:, 0] != END], last[last[:, 0] != END]
                if not len(going):
                    break
    return [[tuple(row[row != END].tolist()) for row in rows] for rows in words.split(count)]


@torch.no_grad()
def diverse_beams(base: Trainer, images: Tensor, count: int, strength: float) -> Captions:
    """Diverse beam search (Vijayakumar et al. 2016): a word costs for each group that put it there."""
    earlier = torch.full((len(images), base.rules.max_words + 1, 0), END, device=images.device)
    groups_said = []
    for _ in range(count):
        with mixed_precision(images.device):
            found = beam_search(_Penalised(base, images, earlier, strength), len(images), base.rules)
        groups_said.append([sentences[0].words for sentences in found])
        padded = [[*words, *[END] * (earlier.shape[1] - len(words))] for words in groups_said[-1]]
        earlier = torch.cat([earlier, torch.tensor(padded, device=images.device)[:, :, None]], dim=2)
    return [list(of_image) for of_image in zip(*groups_said, strict=True)]


class _Penalised(TorchStepper):
    def __init__(self, base: Trainer, images: Tensor, earlier: Tensor, strength: float) -> None:
        super().__init__(base.model.eval(), base.model.describers[0], images, base.rules)
        self._earlier, self._strength, self._position = earlier, strength, 0

    def __call__(self, groups: Integers, parents: Integers, words: Integers) -> Proposals:
        log_probs = self.logits(groups, parents, words).float().log_softmax(dim=-1)
        taken = self._earlier[np.array(groups), self._position][:, None].expand(-1, words.shape[1], -1)
        self._position += 1
        return self.propose(log_probs.scatter_add_(2, taken, -self._strength * (taken != END).float()))
