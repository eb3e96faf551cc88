"""The sizes of a model, as its manifest records them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    feature_dim: int  # the encoder's output
    image_dim: int  # the space that images and the ranker's sentences share
    trunk_dim: int = 1024
    context_dim: int = 256
    embed_dim: int = 256
    hidden_dim: int = 512
    # 1 for a CNN, whose features are counts of a kind: their square roots serve a linear map better.
    square_root: int = 0
