"""Trains the adapters: on seed captions with a habit each, and as the describers of GroupTalk's loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from grouptalk_models.families.vlm.network import Adapter, Base, Cache
from grouptalk_models.families.vlm.pictures import CachedPictures
from grouptalk_models.training.describers import Caption, Describers
from grouptalk_models.training.hardware import mixed_precision
from grouptalk_models.training.phases import Phase
from grouptalk_models.training.ranking import RankingObjective
from grouptalk_models.training.similar_batches import similar_batches

Item = TypeVar("Item")

_PHASE_STEPS = 16
_WARM_UP = 0.04
_WRITING_BATCH, _MAX_TOKENS = 32, 24
_HEAD_BATCH, _HEAD_RATE = 64, 3e-3
_SOFT_TOKENS = 16  # the likeliest, which stand for the whole distribution in the ranking objective
_LEAST_WEIGHT = 0.2


@dataclass(frozen=True)
class Seeding:
    rank: int = 8
    layers: int = 20  # from the top
    batch_size: int = 8
    learning_rate: float = 6e-4
    # A token that the describer gives this chance is learned at half weight (TaiLr, Ji et al. 2023). One that
    # it cannot foresee at all is mostly a detail that it cannot see, and would teach it to invent.
    doubt: float = 0.05


@dataclass(frozen=True)
class RoundLearning:
    learning_rate: float
    ranking_weight: float
    rehearsal: float = 0.5  # seed captions for each of people's, which keep the habit


class AdapterTrainer(nn.Module, Describers):
    """`seeds[k]` are describer k's seed captions, and `captions` people's."""

    def __init__(
        self,
        base: Base,
        pictures: CachedPictures,
        seeds: Sequence[Sequence[Caption]],
        captions: Sequence[Caption],
        seeding: Seeding,
        rounds: RoundLearning,
    ) -> None:
        super().__init__()
        self.base, self.pictures, self._seeds, self._captions = base, pictures, seeds, captions
        self._seeding, self.rounds = seeding, rounds
        self._language, self._device = pictures.encoder.language_model, base.embedding.device
        self._vectors = torch.tensor(np.stack([pictures.vector(p) for p in range(len(pictures))]))
        self._embedding_scale = 1 / float(base.embedding.std())
        self.adapters = [Adapter(base, seeding.rank, seeding.layers) for _ in seeds]
        self.describers = nn.ModuleList(self.adapters)
        self.ranking = RankingObjective(base.embedding.shape[1], self._vectors.shape[1])
        self.to(self._device)
        self.optimizer = torch.optim.AdamW(self.parameters(), betas=(0.9, 0.98), weight_decay=0.0, fused=True)

    def seed_phases(self) -> list[Phase]:
        """One pass of each describer over its seed captions."""
        phases, size = [], _PHASE_STEPS * self._seeding.batch_size
        for describer, seeds in enumerate(self._seeds):
            for start in range(0, len(seeds), size):
                stop = min(len(seeds), start + size)
                phases.append(Phase("base", stop - start, partial(self._seed, describer, start, stop)))
        return phases

    def _seed(self, describer: int, start: int, stop: int) -> dict[str, float]:
        seeds = self._seeds[describer]

        def rate(share_done: float) -> float:
            fraction = (start + share_done * (stop - start)) / len(seeds)
            return self._seeding.learning_rate * min(fraction / _WARM_UP, 1 - fraction)

        return {"loss": self._train(describer, self._by_length(seeds[start:stop]), rate, 0.0)}

    def train_ranking_head(self, steps: int) -> dict[str, float]:
        """Before a describer is asked to please it."""
        known, losses = [*self._captions, *(caption for seeds in self._seeds for caption in seeds)], []
        for step in range(steps):
            batch = _sample(known, _HEAD_BATCH)
            loss = self.ranking.head_loss(*self.embed([c.text for c in batch]), *self._images(batch))
            self._descend(loss, _HEAD_RATE * (1 - step / steps))
            losses.append(loss.item())
        return {"loss": fmean(losses[-10:])}

    def draw(self, count: int) -> list[Caption]:
        return _sample(self._captions, count)

    def learn(self, describer: int, captions: Sequence[Caption]) -> float:
        rounds = self.rounds
        mixed = [*captions, *_sample(self._seeds[describer], round(rounds.rehearsal * len(captions)))]
        parts = similar_batches(self._vectors[[c.picture for c in mixed]], self._seeding.batch_size)
        batches = [[mixed[row] for row in parts[part].tolist()] for part in torch.randperm(len(parts))]
        return self._train(
            describer, batches, lambda done: rounds.learning_rate * (1 - done), rounds.ranking_weight
        )

    def embed(self, texts: Sequence[str]) -> tuple[Tensor, Tensor]:
        tokens, present = self._padded(
            [self._language.tokens(text) or [self._language.end] for text in texts]
        )
        return self.base.embedding[tokens] * self._embedding_scale, present

    @torch.no_grad()
    def write(self, describer: int, pictures: Sequence[int]) -> list[str]:
        """Greedily, up to the first full stop."""
        texts = []
        for start in range(0, len(pictures), _WRITING_BATCH):
            cache = self._cache(pictures[start : start + _WRITING_BATCH])
            written: list[list[int]] = [[] for _ in cache[0]]
            rows, last = list(range(len(written))), torch.full((len(written), 1), self._language.start)
            while rows:
                with mixed_precision(self._device):
                    hidden, cache = self.base.hidden(last.to(self._device), cache, self.adapters[describer])
                    last = self.base.logits(hidden).argmax(dim=2)
                for row, token in zip(rows, last[:, 0].tolist(), strict=True):
                    written[row].append(token)
                going_on = [i for i, row in enumerate(rows) if not self._is_finished(written[row])]
                if len(going_on) < len(rows):
                    rows, last, cache = (
                        [rows[i] for i in going_on],
                        last[going_on],
                        [c[going_on] for c in cache],
                    )
            texts += [self._language.tokenizer.decode(tokens).strip() for tokens in written]
        return texts

    @torch.no_grad()
    def log_likelihoods(self, describer: int, captions: Sequence[Caption]) -> Tensor:
        totals = []
        for start in range(0, len(captions), _WRITING_BATCH):
            logits, tokens, present = self._predict(describer, captions[start : start + _WRITING_BATCH])
            losses = cross_entropy(logits, tokens[present], reduction="none")
            totals += [-part.sum() for part in losses.split(present.sum(dim=1).tolist())]
        return torch.stack(totals).cpu()

    def _train(
        self,
        describer: int,
        batches: Sequence[Sequence[Caption]],
        rate: Callable[[float], float],
        ranking: float,
    ) -> float:
        seen, doubt = [], self._seeding.doubt
        for step, batch in enumerate(batches):
            logits, tokens, present = self._predict(describer, batch)
            losses = cross_entropy(logits, tokens[present], reduction="none")
            chances = (-losses.detach()).exp()
            loss = (losses * (chances / (doubt + (1 - doubt) * chances)).clamp(min=_LEAST_WEIGHT)).mean()
            if ranking:
                loss = loss + ranking * self.ranking.describer_loss(
                    self._soft(logits, present), present, *self._images(batch)
                )
            self._descend(loss, rate((step + 0.5) / len(batches)))
            seen.append(losses.mean().item())
        return fmean(seen)

    def _predict(self, describer: int, batch: Sequence[Caption]) -> tuple[Tensor, Tensor, Tensor]:
        """Logits (tokens, vocabulary) for the tokens (batch, time) that are present (batch, time)."""
        tokens, present = self._padded([self._language.tokens(caption.text) for caption in batch])
        before = nn.functional.pad(tokens[:, :-1], (1, 0), value=self._language.start)
        with mixed_precision(self._device):
            hidden, _ = self.base.hidden(
                before, self._cache([c.picture for c in batch]), self.adapters[describer]
            )
            return self.base.logits(hidden[present]), tokens, present

    def _soft(self, logits: Tensor, present: Tensor) -> Tensor:
        top = logits.topk(_SOFT_TOKENS)
        blends = (top.values.softmax(dim=1)[:, None] @ self.base.embedding[top.indices])[:, 0]
        return pad_sequence(list((blends * self._embedding_scale).split(present.sum(dim=1).tolist())), True)

    def _images(self, batch: Sequence[Caption]) -> tuple[Tensor, Tensor]:
        """Less the mean picture, which makes up half of every SigLIP2 vector."""
        pictures = torch.tensor([caption.picture for caption in batch])
        images = nn.functional.normalize(self._vectors[pictures] - self._vectors.mean(dim=0), dim=1)
        return images.to(self._device), pictures.to(self._device)

    def _cache(self, pictures: Sequence[int]) -> Cache:
        caches = np.concatenate([self.pictures.cache(picture) for picture in pictures], axis=1)
        return list(torch.from_numpy(caches).to(self._device))

    def _padded(self, sentences: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
        tokens = pad_sequence([torch.tensor(sentence) for sentence in sentences], True, -1).to(self._device)
        return tokens.clamp(min=0), tokens >= 0

    def _by_length(self, captions: Sequence[Caption]) -> list[list[Caption]]:
        ordered, size = (
            sorted(captions, key=lambda c: len(self._language.tokens(c.text))),
            self._seeding.batch_size,
        )
        batches = [ordered[start : start + size] for start in range(0, len(ordered), size)]
        return _sample(batches, len(batches))

    def _is_finished(self, tokens: list[int]) -> bool:
        is_stopped = tokens[-1] == self._language.end or self._language.tokenizer.decode(tokens).endswith(".")
        return is_stopped or len(tokens) == _MAX_TOKENS

    def _descend(self, loss: Tensor, rate: float) -> None:
        self.optimizer.param_groups[0]["lr"] = rate
        loss.backward()
        nn.utils.clip_grad_norm_(self.parameters(), 1.0)
        self.optimizer.step()
        self.optimizer.zero_grad()


def _sample(items: Sequence[Item], count: int) -> list[Item]:
    return [items[index] for index in torch.randperm(len(items))[:count].tolist()]
