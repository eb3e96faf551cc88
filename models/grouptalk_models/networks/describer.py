"""One voice: the part of the language model that a describer does not share."""

import torch
from torch import Tensor, nn

from grouptalk_models.networks.architecture import Architecture

State = tuple[Tensor, Tensor]


class Describer(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        context, embed, hidden = architecture.context_dim, architecture.embed_dim, architecture.hidden_dim
        self.lstm = nn.LSTM(embed + context, hidden, batch_first=True)
        # One output more than the embedding has: how much to heed the hints for this word.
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
