"""GroupTalk's weak sentence classifier. With two classes it is also the adversarial term's discriminator."""

from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

_HIDDEN_DIM = 128
_BATCH_SIZE, _TEXTS_AT_ONCE = 64, 1024


class Embeds(Protocol):
    def embed(self, texts: Sequence[str]) -> tuple[Tensor, Tensor]:
        """As `Describers.embed`."""


class SentenceClassifier(nn.Module):
    """Small on purpose: it should see the describers' habits, and not learn their sentences by heart."""

    def __init__(self, embed_dim: int, class_count: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(embed_dim, _HIDDEN_DIM, batch_first=True)
        self.output = nn.Linear(_HIDDEN_DIM, class_count)

    def features(self, embedded: Tensor, present: Tensor) -> Tensor:
        """The mean hidden state. embedded: (batch, time, embed_dim); present: (batch, time) flags."""
        hidden: Tensor = self.lstm(embedded)[0]
        return (hidden * present[..., None]).sum(dim=1) / present.sum(dim=1, keepdim=True)

    def forward(self, embedded: Tensor, present: Tensor) -> Tensor:
        logits: Tensor = self.output(self.features(embedded, present))
        return logits.float()

    @torch.no_grad()
    def classify(self, describers: Embeds, texts: Sequence[str]) -> Tensor:
        """Logits (texts, classes), on the CPU."""
        parts = (texts[start : start + _TEXTS_AT_ONCE] for start in range(0, len(texts), _TEXTS_AT_ONCE))
        return torch.cat([self(*describers.embed(part)) for part in parts]).cpu()

    def fit(self, embedded: Tensor, present: Tensor, labels: Tensor, *, epochs: int) -> float:
        """Train on nine tenths of the sentences; returns the accuracy on the rest."""
        order = torch.randperm(len(labels))
        unseen, seen = order.tensor_split([max(1, len(order) // 10)])
        optimizer = torch.optim.Adam(self.parameters(), lr=3e-3)
        batch_size = max(4, min(_BATCH_SIZE, len(seen) // 16))
        for _ in range(epochs):
            for rows in seen[torch.randperm(len(seen))].split(batch_size):
                optimizer.zero_grad()
                cross_entropy(self(embedded[rows], present[rows]), labels[rows]).backward()
                optimizer.step()
        self.requires_grad_(False)
        guesses = self(embedded[unseen], present[unseen]).argmax(dim=1)
        return float((guesses == labels[unseen]).float().mean())


def fit_classifier(
    describers: Embeds, written: Sequence[Sequence[str]], *, epochs: int
) -> tuple[SentenceClassifier, float]:
    """Teach a fresh classifier that `written[k]` is describer k's. Also returns its accuracy."""
    embedded, present = describers.embed([text for texts in written for text in texts])
    labels = torch.tensor([k for k, texts in enumerate(written) for _ in texts], device=embedded.device)
    classifier = SentenceClassifier(embedded.shape[2], len(written)).to(embedded.device)
    return classifier, classifier.fit(embedded.detach(), present, labels, epochs=epochs)
