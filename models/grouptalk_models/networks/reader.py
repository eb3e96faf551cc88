"""Maps an encoder's features into the model's own image space."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from grouptalk_models.networks.architecture import Architecture

_CERTAIN_LOGIT = 20.0
ROOT_FLOOR = 1e-6  # keeps the square root's gradient finite when a CNN is fine-tuned


class Reader(nn.Module):
    """Fitted once in closed form and then fixed, so that a bundle's anchors stay valid in its successors."""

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
