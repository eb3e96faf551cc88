"""Scores how well a sentence fits an image."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag, normalize

from grouptalk.families.lstm.vocabulary import END

FLUENCY_EMBED_DIM, FLUENCY_HIDDEN_DIM = 32, 96
# What a sentence loses when its words are out of order.
FLUENCY_WEIGHT = 0.1
# In standard deviations. Looking still less like a word is no further evidence against it.
HINT_THRESHOLD = -1.0


class Ranker(nn.Module):
    """The cosine between the image and the sum of the words' vectors, less a penalty for bad word order."""

    word_vectors: Tensor
    hint_scales: Tensor

    def __init__(self, word_count: int, image_dim: int) -> None:
        super().__init__()
        # END's row is the constant term: each sentence holds it once.
        self.register_buffer("word_vectors", torch.zeros(word_count, image_dim))
        self.register_buffer("hint_scales", torch.zeros(word_count))  # 0 never hints at the word
        self.fluency = Fluency(word_count)

    def embed(self, words: Tensor) -> Tensor:
        """Sentences (batch, time), padded with END, to unit vectors (batch, image_dim)."""
        summed = embedding_bag(words.long(), self.word_vectors, mode="sum", padding_idx=END)
        return normalize(summed + self.word_vectors[END], dim=-1)

    def forward(self, images: Tensor, words: Tensor) -> Tensor:
        """Returns (images, sentences). Each sentence must be followed by at least one END."""
        order: Tensor = torch.sigmoid(self.fluency(words))
        return images @ self.embed(words).T + FLUENCY_WEIGHT * (order - 1)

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
