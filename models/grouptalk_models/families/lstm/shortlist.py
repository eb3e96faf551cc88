"""Sampled softmax: a training step scores a part of the vocabulary, and estimates the rest's share."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

_COMMONEST, _HINTED, _SIZE = 640, 4, 1536


class Shortlist(NamedTuple):
    numbers: Tensor  # the words that are scored
    boost: Tensor  # added to their logits: a sampled word stands for many
    targets: Tensor  # the batch's words, as positions in `numbers`


def shortlist(words: Tensor, hints: Tensor, *, newest: int = 0) -> Shortlist:
    """The commonest words, the batch's own, each image's strongest hints, the `newest`, and a sample."""
    word_count = hints.shape[1]
    certain = torch.zeros(word_count, dtype=torch.bool, device=words.device)
    certain[: word_count if word_count <= _SIZE else _COMMONEST] = True
    certain[word_count - min(newest, _COMMONEST) :] = True
    certain[words] = True
    certain[hints.topk(min(_HINTED, word_count)).indices] = True
    kept, rest = certain.nonzero()[:, 0], (~certain).nonzero()[:, 0]
    # One size for nearly every batch, because the matrix library prepares each new shape at a cost.
    sampled = rest[torch.randperm(len(rest))[: max(_SIZE - len(kept), _SIZE // 8)]]
    boost = torch.zeros(len(kept) + len(sampled), device=words.device)
    if len(sampled):
        boost[len(kept) :] = math.log(len(rest) / len(sampled))
    return Shortlist(torch.cat([kept, sampled]), boost, (certain.cumsum(dim=0) - 1)[words])
