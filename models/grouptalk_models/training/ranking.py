"""The ranking objective of "Show, Discriminate, and Tell": a caption should pick out its own image."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

_MARGIN = 1.0
# Similarities are cosines times this. Unbounded dot products would meet any margin by growing.
_SCALE = 5.0
_HIDDEN_DIM = 128
_DOUBLINGS = 4


class RankingObjective(nn.Module):
    """A second LSTM embeds each sentence of a batch, and the paper's J compares them with its images.

    embedded: (batch, time, embed_dim); present: (batch, time), flags for the words before the padding;
    images: (batch, image_dim), unit vectors; pictures: (batch,), equal for captions of one picture.
    """

    def __init__(self, embed_dim: int, image_dim: int, *, bidirectional: bool = False) -> None:
        super().__init__()
        self.lstms = nn.ModuleList(
            nn.LSTM(embed_dim, _HIDDEN_DIM, batch_first=True) for _ in range(1 + bidirectional)
        )
        self.output = nn.Linear(_HIDDEN_DIM * len(self.lstms), image_dim)

    def head_loss(self, embedded: Tensor, present: Tensor, images: Tensor, pictures: Tensor) -> Tensor:
        """Trains this module, on the embeddings of people's captions."""
        return margin_loss(self.similarity(embedded, present, images.detach()), pictures[:, None] == pictures)

    def describer_loss(self, soft: Tensor, present: Tensor, images: Tensor, pictures: Tensor) -> Tensor:
        """Trains a describer. `soft` is its word probabilities times the embedding table.

        This module does not learn from them: the two could agree on a private code, hidden in unlikely words.
        """
        self.requires_grad_(False)
        loss = self.head_loss(soft, present, images, pictures)
        self.requires_grad_(True)
        return loss

    def similarity(self, embedded: Tensor, present: Tensor, images: Tensor) -> Tensor:
        """Returns (sentences, images)."""
        rows, last = torch.arange(len(embedded), device=embedded.device), present.sum(dim=1) - 1
        # Reversed within each sentence's own length, so that padding stays at the end.
        backwards = (last[:, None] - torch.arange(embedded.shape[1], device=embedded.device)).clamp(min=0)
        ends = [
            lstm(embedded[rows[:, None], backwards] if is_reversed else embedded)[0][rows, last]
            for is_reversed, lstm in enumerate(self.lstms)
        ]
        sentences = normalize(self.output(torch.cat(ends, dim=1)).float(), dim=1)
        return _SCALE * (sentences @ images.T).float()


def margin_loss(similarity: Tensor, same_image: Tensor) -> Tensor:
    """The paper's J. similarity[i, j] is of sentence i and image j; pairs of the same image cost nothing."""
    aligned = similarity.diagonal()
    rows = (similarity - aligned[:, None] + _MARGIN).clamp(min=0)
    columns = (similarity - aligned[None, :] + _MARGIN).clamp(min=0)
    return (rows + columns).masked_fill(same_image, 0).sum() / len(similarity)


def doubling_weight(final_weight: float, fraction: float) -> float:
    """The weight starts small and doubles at even intervals, as `fraction` goes from 0 to 1."""
    doublings_left = _DOUBLINGS - min(_DOUBLINGS, int(fraction * (_DOUBLINGS + 1)))
    return final_weight / (1 << doublings_left)
