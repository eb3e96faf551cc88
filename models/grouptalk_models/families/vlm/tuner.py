"""Tunes the top layers of a bundle's adapters, cheaply enough for a CPU.

A caption passes the lower layers once, and the output layer is cut to the tokens that are in play.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from grouptalk.families.vlm.language_model import LanguageModel
from grouptalk_models.families.vlm.joint_adapters import JointAdapters
from grouptalk_models.families.vlm.network import Base, Cache
from grouptalk_models.training.hardware import mixed_precision

_RIVALS = 24  # the likeliest tokens at each place, which join the shortlist


class Line(NamedTuple):
    """A caption in a describer's mouth."""

    describer: int
    picture: int
    tokens: Sequence[int]


@dataclass(frozen=True)
class Reading:
    """How a describer followed a line before any training. Each tensor has a row for each token."""

    line: Line
    below: Tensor  # what enters the trained layers
    above: Tensor  # and what left them
    log_probs: list[float]
    likeliest: list[int]  # the tokens that it would have written


@dataclass(frozen=True)
class Lesson:
    """At each place, the target is the token by its share, and by the rest what the describer expected."""

    reading: Reading
    tokens: Sequence[int]  # the line's, but for the last, which may be another or missing
    shares: Sequence[float]


class Tuner(nn.Module):
    def __init__(
        self,
        base: Base,
        adapters: JointAdapters,
        language: LanguageModel,
        caches: Callable[[int], NDArray[np.float16]],
    ) -> None:
        """`caches` gives a picture's, by its number."""
        super().__init__()
        self.base, self.adapters, self.language, self._caches = base, adapters, language, caches
        self._device = base.embedding.device
        self._shortlist = torch.zeros(len(base.head), dtype=torch.bool, device=self._device)
        self._shortlist[[language.end, language.token(".")]] = True
        self.optimizer = torch.optim.AdamW(self.parameters(), betas=(0.9, 0.98), weight_decay=0.0, fused=True)

    def embed(self, texts: Sequence[str]) -> tuple[Tensor, Tensor]:
        """For GroupTalk's classifier: see `Describers.embed`."""
        tokens, present = self._padded([[*self.language.tokens(text), self.language.end] for text in texts])
        embedded = self.base.embedding[tokens]
        return embedded / embedded[present].std(), present

    @torch.no_grad()
    def write(self, openings: Sequence[Line], is_finished: Callable[[list[int]], bool]) -> list[Line]:
        """Greedily, from lines that have no tokens yet."""
        cache = self._cache(openings, range(len(self.base.layers)))
        written: list[list[int]] = [[] for _ in openings]
        rows, last = list(range(len(openings))), torch.full((len(openings), 1), self.language.start)
        while rows:
            gated = self.adapters.of(torch.tensor([openings[r].describer for r in rows], device=self._device))
            with mixed_precision(self._device):
                hidden, cache = self.base.hidden(last.to(self._device), cache, gated)
                last = self.base.logits(hidden).argmax(dim=2)
            for row, token in zip(rows, last[:, 0].tolist(), strict=True):
                written[row].append(token)
            going_on = [i for i, row in enumerate(rows) if not is_finished(written[row])]
            if len(going_on) < len(rows):
                rows, last, cache = [rows[i] for i in going_on], last[going_on], [c[going_on] for c in cache]
        return [line._replace(tokens=tokens) for line, tokens in zip(openings, written, strict=True)]

    @torch.no_grad()
    def read(self, lines: Sequence[Line]) -> list[Reading]:
        """Every line is read before the first is learned."""
        tokens, present = self._padded([line.tokens for line in lines])
        before = nn.functional.pad(tokens[:, :-1], (1, 0), value=self.language.start)
        below = self._through(
            range(self.adapters.trained.start), self.base.embedding[before[present]], lines, present
        )
        above = self._through(self.adapters.trained, below, lines, present)
        with mixed_precision(self._device):
            expected = self.base.logits(above).log_softmax(dim=1)
        self._shortlist[expected.topk(_RIVALS).indices] = True
        self._shortlist[tokens[present]] = True
        log_probs, lengths = expected.gather(1, tokens[present][:, None])[:, 0], present.sum(dim=1).tolist()
        parts = (part.cpu().split(lengths) for part in (below, above, log_probs, expected.argmax(dim=1)))
        return [
            Reading(line, x, y, own.tolist(), likeliest.tolist())
            for line, x, y, own, likeliest in zip(lines, *parts, strict=True)
        ]

    def learn(self, batches: Sequence[Sequence[Lesson]], rates: Sequence[float]) -> float:
        """A step for each batch. Returns the mean loss, which is 0 where a describer meets its targets."""
        head, columns, losses = self.base.head[self._shortlist], self._shortlist.cumsum(dim=0) - 1, []
        for batch, rate in zip(batches, rates, strict=True):
            tokens, present = self._padded([lesson.tokens for lesson in batch])
            below = torch.cat([one.reading.below[: len(one.tokens)] for one in batch]).to(self._device)
            above = torch.cat([one.reading.above[: len(one.tokens)] for one in batch]).to(self._device)
            shares = torch.tensor([[s] for lesson in batch for s in lesson.shares], device=self._device)
            hidden = self._through(self.adapters.trained, below, [one.reading.line for one in batch], present)
            with mixed_precision(self._device):
                logits, former = self.base.logits(hidden, head), self.base.logits(above, head)
            targets = (former.softmax(dim=1) * (1 - shares)).scatter_add(
                1, columns[tokens[present], None], shares
            )
            loss = nn.functional.kl_div(logits.log_softmax(dim=1), targets, reduction="batchmean")
            self.optimizer.param_groups[0]["lr"] = rate
            loss.backward()
            nn.utils.clip_grad_norm_(self.parameters(), 1.0)
            self.optimizer.step()
            self.optimizer.zero_grad()
            losses.append(loss.item())
        return fmean(losses)

    def _through(self, layers: range, x: Tensor, lines: Sequence[Line], present: Tensor) -> Tensor:
        describers = torch.tensor([line.describer for line in lines], device=self._device)
        gated = self.adapters.of(describers.repeat_interleave(present.sum(dim=1)))
        with mixed_precision(self._device):
            return self.base.through(layers, x, present, self._cache(lines, layers), gated)[0]

    def _cache(self, lines: Sequence[Line], layers: range) -> Cache:
        parts = [self._caches(line.picture)[2 * layers.start : 2 * layers.stop] for line in lines]
        return list(torch.from_numpy(np.concatenate(parts, axis=1)).to(self._device))

    def _padded(self, sentences: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
        tokens = pad_sequence([torch.tensor(sentence) for sentence in sentences], True, -1).to(self._device)
        return tokens.clamp(min=0), tokens >= 0
