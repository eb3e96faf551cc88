"""Batches of similar images, in which the ranking objective has to tell fine details apart."""

import torch
from torch import Tensor


def similar_batches(images: Tensor, size: int) -> list[Tensor]:
    """Split along the main axis of the images' differences until the parts, as row numbers, are batches."""
    if len(images) <= size:
        return [torch.arange(len(images))]
    centred = images - images.mean(dim=0)
    axis = torch.randn(images.shape[1])
    for _ in range(4):
        axis = torch.nn.functional.normalize(centred.T @ (centred @ axis), dim=0)
    halves = (centred @ axis).argsort().tensor_split([size * max(1, len(images) // size // 2)])
    return [half[part] for half in halves for part in similar_batches(images[half], size)]
