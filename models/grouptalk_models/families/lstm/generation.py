"""Captions from a model in torch, by the same search that serves them."""

from dataclasses import replace

import torch
from torch import Tensor

from grouptalk.families.lstm.rules import Rules
from grouptalk.families.lstm.search import SPARE_PROPOSALS, Integers, Proposals, Sentence, beam_search
from grouptalk.families.lstm.vocabulary import END, UNKNOWN
from grouptalk_models.families.lstm.network import CaptionModel, Describer
from grouptalk_models.training.hardware import mixed_precision

ROWS_AT_ONCE = 768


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


@torch.no_grad()
def search(model: CaptionModel, describer: Describer, images: Tensor, rules: Rules) -> list[list[Sentence]]:
    """Each image's sentences, best first."""
    model.eval()
    describer.eval()
    found = []
    with mixed_precision(model.device):
        for part in images.split(max(1, ROWS_AT_ONCE // rules.beam_size)):
            found += beam_search(TorchStepper(model, describer, part, rules), len(part), rules)
    return found


def generate(
    model: CaptionModel, describer: Describer, images: Tensor, rules: Rules, *, beam_size: int | None = None
) -> list[tuple[int, ...]]:
    """Each image's likeliest sentence."""
    found = search(model, describer, images, replace(rules, beam_size=beam_size or rules.beam_size))
    return [sentences[0].words if sentences else (UNKNOWN,) for sentences in found]
