"""Everything that a bundle holds weights for."""

import copy
from typing import Self, cast

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, linear

from grouptalk_models.networks.architecture import Architecture
from grouptalk_models.networks.describer import Describer
from grouptalk_models.networks.ranker import Ranker
from grouptalk_models.networks.reader import Reader


class CaptionModel(nn.Module):
    """K describers that share the way they see an image, and one embedding for words in and words out."""

    def __init__(self, architecture: Architecture, word_count: int, describer_count: int) -> None:
        super().__init__()
        self.architecture = architecture
        self.image_scale = architecture.image_dim**0.5  # unit vectors to unit variance
        self.embed_scale = architecture.embed_dim**0.5
        self.reader = Reader(architecture)
        self.ranker = Ranker(word_count, architecture.image_dim)
        self.trunk = nn.Sequential(
            nn.Linear(architecture.image_dim, architecture.trunk_dim),
            nn.GELU(),
            nn.Dropout(0.0),
            nn.Linear(architecture.trunk_dim, architecture.context_dim),
            nn.LayerNorm(architecture.context_dim),
        )
        self.embedding = nn.Parameter(torch.randn(word_count, architecture.embed_dim) / self.embed_scale / 2)
        self.word_bias = nn.Parameter(torch.zeros(word_count))
        self.voices = nn.ModuleList(Describer(architecture) for _ in range(describer_count))

    @property
    def describers(self) -> list[Describer]:
        return cast(list[Describer], list(self.voices))

    @property
    def device(self) -> torch.device:
        return self.embedding.device

    def context(self, images: Tensor) -> Tensor:
        context: Tensor = self.trunk(images * self.image_scale)
        return context

    def embed(self, words: Tensor) -> Tensor:
        return embedding(words, self.embedding).mul(self.embed_scale)

    def logits(
        self, queries: Tensor, hints: Tensor, among: Tensor | slice = slice(None), boost: Tensor | float = 0.0
    ) -> Tensor:
        """queries: (batch, time, embed_dim + 1); hints: (batch, words). Returns (batch, time, words)."""
        logits = linear(queries[..., :-1], self.embedding[among], self.word_bias[among] + boost)
        return logits.baddbmm_(queries[..., -1:].to(logits.dtype), hints[:, None].to(logits.dtype))

    def set_dropout(self, rate: float) -> None:
        for module in self.modules():
            if isinstance(module, nn.Dropout):
                module.p = rate

    def resized(self, word_count: int, describer_count: int) -> Self:
        """A copy with room for more words. Describers are dropped from the end, or repeated."""
        model = type(self)(self.architecture, word_count, describer_count).to(self.device)
        model.voices = nn.ModuleList(
            copy.deepcopy(self.describers[k % len(self.voices)]) for k in range(describer_count)
        )
        grown = model.state_dict()
        for name, weights in self.state_dict().items():
            if not name.startswith("voices."):
                grown[name][: len(weights)] = weights
        return model
