"""The network: K LSTM describers on one image vector, and the ranker that scores their sentences."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self, cast

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, embedding_bag, linear, normalize

from grouptalk.families.lstm.vocabulary import END

State = tuple[Tensor, Tensor]

_CERTAIN_LOGIT = 20.0
ROOT_FLOOR = 1e-6  # keeps the square root's gradient finite when a CNN is fine-tuned
FLUENCY_EMBED_DIM, FLUENCY_HIDDEN_DIM = 32, 96
# What a sentence loses when its words are out of order.
FLUENCY_WEIGHT = 0.1
# In standard deviations. Looking still less like a word is no further evidence against it.
HINT_THRESHOLD = -1.0


@dataclass(frozen=True)
class Architecture:
    """The sizes of a model, as its manifest records them."""

    feature_dim: int  # the encoder's output
    image_dim: int  # the space that images and the ranker's sentences share
    trunk_dim: int = 1024
    context_dim: int = 256
    embed_dim: int = 256
    hidden_dim: int = 512
    # 1 for a CNN, whose features are counts of a kind: their square roots serve a linear map better.
    square_root: int = 0


class Describer(nn.Module):
    """The part of the language model that a describer does not share."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        context, embed, hidden = architecture.context_dim, architecture.embed_dim, architecture.hidden_dim
        self.lstm = nn.LSTM(embed + context, hidden, batch_first=True)
        # One output more than the embedding has: the weight of the hints for this word.
        self.output = nn.Linear(hidden + context, embed + 1)
        self.dropout = nn.Dropout(0.0)
        with torch.no_grad():
            self.get_parameter("lstm.bias_hh_l0")[hidden : 2 * hidden] = 1  # remember by default

    def forward(self, embedded: Tensor, context: Tensor, state: State | None = None) -> tuple[Tensor, State]:
        """embedded: (batch, time, embed_dim); context: (batch, context_dim).

        Returns queries (batch, time, embed_dim + 1) for `CaptionModel.logits`, and the LSTM's state.
        """
        context = context[:, None].expand(-1, embedded.shape[1], -1).to(embedded.dtype)
        hidden, next_state = self.lstm(self.dropout(torch.cat([embedded, context], dim=-1)), state)
        return self.output(self.dropout(torch.cat([hidden, context.to(hidden.dtype)], dim=-1))), next_state


def _registered(describers: Iterable[Describer]) -> Sequence[Describer]:
    """A ModuleList does not say what it holds."""
    return cast(Sequence[Describer], nn.ModuleList(describers))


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
        self.describers = _registered(Describer(architecture) for _ in range(describer_count))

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
        model.describers = _registered(
            copy.deepcopy(self.describers[k % len(self.describers)]) for k in range(describer_count)
        )
        grown = model.state_dict()
        for name, weights in self.state_dict().items():
            if not name.startswith("describers."):
                grown[name][: len(weights)] = weights
        return model


class Reader(nn.Module):
    """Maps an encoder's features into the model's own image space.

    Fitted once in closed form and then fixed, so that a bundle's anchors stay valid in its successors.
    """

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.square_root = bool(architecture.square_root)
        self.projection = nn.Linear(architecture.feature_dim, architecture.image_dim)
        self.photo_probe = nn.Linear(architecture.feature_dim, 1)
        self.requires_grad_(False)
        self.accept_every_picture()

    def accept_every_picture(self) -> None:
        self.photo_probe.weight.zero_()
        self.photo_probe.bias.fill_(_CERTAIN_LOGIT)

    @property
    def accepts_every_picture(self) -> bool:
        return not self.photo_probe.weight.any()

    def prepare(self, features: Tensor) -> Tensor:
        features = features.float()
        return normalize(features.clamp(min=ROOT_FLOOR).sqrt() if self.square_root else features, dim=-1)

    def forward(self, features: Tensor) -> Tensor:
        """(batch, feature_dim) to unit vectors (batch, image_dim)."""
        with torch.autocast(features.device.type, enabled=False):
            return normalize(self.projection(self.prepare(features)), dim=-1)

    def is_photo(self, features: Tensor) -> Tensor:
        logits: Tensor = self.photo_probe(self.prepare(features))[:, 0]
        return logits >= 0

    def fit_principal_axes(self, features: Tensor) -> None:
        """Keep the directions in which these images differ most, and even out their spread by half."""
        prepared = self.prepare(features)
        mean = prepared.mean(dim=0)
        rank = min(self.projection.out_features, *prepared.shape)
        _, spreads, axes = torch.svd_lowrank(prepared - mean, q=rank)
        self.projection.weight.zero_()
        self.projection.weight[:rank] = (axes / (spreads / spreads[0].clamp(min=1e-6) + 0.02).sqrt()).T
        self.projection.bias.copy_(-self.projection.weight @ mean)


def sum_of_words(word_vectors: Tensor, words: Tensor) -> Tensor:
    """Sentences (batch, time), padded with END, to (batch, dim). END's vector is the constant term."""
    return embedding_bag(words.long(), word_vectors, mode="sum", padding_idx=END) + word_vectors[END]


class Ranker(nn.Module):
    """The cosine between the image and the sum of the words' vectors, less a penalty for bad word order."""

    word_vectors: Tensor
    hint_scales: Tensor

    def __init__(self, word_count: int, image_dim: int) -> None:
        super().__init__()
        self.register_buffer("word_vectors", torch.zeros(word_count, image_dim))
        self.register_buffer("hint_scales", torch.zeros(word_count))  # 0 never hints at the word
        self.fluency = Fluency(word_count)

    def forward(self, images: Tensor, words: Tensor) -> Tensor:
        """Returns (images, sentences). Each sentence must be followed by at least one END."""
        order: Tensor = torch.sigmoid(self.fluency(words))
        return images @ normalize(sum_of_words(self.word_vectors, words), dim=1).T + FLUENCY_WEIGHT * (
            order - 1
        )

    def hints(self, images: Tensor, among: Tensor | slice = slice(None)) -> Tensor:
        """How much each image looks like each word: (batch, words)."""
        likeness = images @ self.word_vectors[among].T
        return torch.relu(likeness * self.hint_scales[among].to(likeness.dtype) - HINT_THRESHOLD)


class Fluency(nn.Module):
    """Tells sentences from the same words in a wrong order."""

    def __init__(self, word_count: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(word_count, FLUENCY_EMBED_DIM)
        self.lstm = nn.LSTM(FLUENCY_EMBED_DIM, FLUENCY_HIDDEN_DIM, batch_first=True)
        self.output = nn.Linear(FLUENCY_HIDDEN_DIM, 1)
        nn.init.normal_(self.embedding.weight, std=0.3)

    def forward(self, words: Tensor) -> Tensor:
        """Logits (batch,), read at each sentence's END."""
        hidden, _ = self.lstm(self.embedding(words))
        logits: Tensor = self.output(hidden[torch.arange(len(words)), (words != END).sum(dim=1)])
        return logits[:, 0]
