"""Captions from a model in torch, by the same search that serves them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from grouptalk.families.lstm.rules import Rules
from grouptalk.families.lstm.search import SPARE_PROPOSALS, Integers, Proposals, Sentence, beam_search
from grouptalk.families.lstm.vocabulary import END, UNKNOWN, pad
from grouptalk_models.families.lstm.network import CaptionModel, Describer
from grouptalk_models.training.hardware import mixed_precision

Said = list[tuple[int, ...]]  # a caption for each image

ROWS_AT_ONCE = 768
_AVOIDANCE, _PHRASE_WORDS = 0.5, 4  # in nats, for each word of a phrase that is taken


class TorchStepper:
    """One describer looking at many images; each image is a group of the search."""

    def __init__(self, model: CaptionModel, describer: Describer, images: Tensor, rules: Rules) -> None:
        self._model, self._describer = model, describer
        self._context, self._hints = model.context(images), model.ranker.hints(images)
        self._penalty = torch.from_numpy(rules.penalty).to(images.device)
        self._count = min(rules.beam_size + SPARE_PROPOSALS, len(rules.penalty))
        shape = (2, len(images), rules.beam_size, model.architecture.hidden_dim)
        self._states = torch.zeros(shape, device=images.device)

    def logits(self, groups: Integers, parents: Integers, words: Integers) -> Tensor:
        """Advance, and return (groups, beam, words)."""
        device, beam = self._states.device, words.shape[1]
        rows, parent_rows, last = (torch.tensor(array, device=device) for array in (groups, parents, words))
        hidden, cell = self._states[:, rows[:, None], parent_rows].flatten(1, 2)[:, None]
        context = self._context[rows].repeat_interleave(beam, dim=0)
        queries, state = self._describer(self._model.embed(last.reshape(-1, 1)), context, (hidden, cell))
        self._states[:, rows] = torch.cat(state).view(2, len(rows), beam, -1).float()
        return self._model.logits(queries.view(len(rows), beam, -1), self._hints[rows])

    def propose(self, log_probs: Tensor) -> Proposals:
        ends = log_probs[..., END].cpu().numpy().copy()
        top = log_probs.add_(self._penalty).topk(self._count)
        return Proposals(top.indices.cpu().numpy(), top.values.cpu().numpy(), ends)

    def __call__(self, groups: Integers, parents: Integers, words: Integers) -> Proposals:
        return self.propose(self.logits(groups, parents, words).float().log_softmax(dim=-1))


class _Avoiding:
    """Makes a word cost _AVOIDANCE if it ends 3 words of a caption that is taken, and twice that for 4."""

    def __init__(self, step: TorchStepper, others: Integers, rules: Rules) -> None:
        """others: (images, length), each image's taken captions end to end, with END between them."""
        self._step, self._others = step, others
        # For each beam and position in `others`: how many of the beam's last words match those before it.
        self._runs = np.zeros((len(others), rules.beam_size, others.shape[1]), np.int8)

    def __call__(self, groups: Integers, parents: Integers, words: Integers) -> Proposals:
        proposals, others = self._step(groups, parents, words), self._others[groups]
        matches = (others[:, None] == words[:, :, None]) & (words[:, :, None] != END)
        runs = np.roll((self._runs[groups[:, None], parents] + 1) * matches, 1, axis=2)
        self._runs[groups] = runs
        continued = (runs[:, :, None] * (others[:, None, None] == proposals.words[..., None])).max(axis=3)
        costs = _AVOIDANCE * np.clip(continued - 1, 0, _PHRASE_WORDS - 2).astype(np.float32)
        return proposals._replace(log_probs=proposals.log_probs - costs)


@torch.no_grad()
def search(
    model: CaptionModel, describer: Describer, images: Tensor, rules: Rules, avoid: Sequence[Said] = ()
) -> list[list[Sentence]]:
    """Each image's sentences, best first. `avoid` is what other describers said of the same images."""
    model.eval()
    describer.eval()
    taken = np.concatenate([np.full((len(images), 1), END), *map(pad, avoid)], axis=1)
    found, size = [], max(1, ROWS_AT_ONCE // rules.beam_size)
    with mixed_precision(model.device):
        for start in range(0, len(images), size):
            part = slice(start, start + size)
            step = TorchStepper(model, describer, images[part], rules)
            found += beam_search(
                _Avoiding(step, taken[part], rules) if avoid else step, len(taken[part]), rules
            )
    return found


def generate(
    model: CaptionModel, describer: Describer, images: Tensor, rules: Rules, *, beam_size: int | None = None
) -> Said:
    """Each image's likeliest sentence."""
    found = search(model, describer, images, replace(rules, beam_size=beam_size or rules.beam_size))
    return [sentences[0].words if sentences else (UNKNOWN,) for sentences in found]
