"""A bundle's weights: stored once, in the form that its ONNX graphs multiply by."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from grouptalk_models.families.lstm.network import CaptionModel

SCALE_SUFFIX = ".scale"
# Seven bits, because without VNNI ONNX Runtime adds pairs of u8 x s8 products in 16 bits, and they saturate.
_LARGEST_INTEGER = 63


def save_weights(model: CaptionModel, path: Path) -> None:
    """The matrices that each word passes through become integers (inputs, outputs), scaled by output."""
    tensors = {}
    for name, weights in model.state_dict().items():
        weights = weights.detach().cpu().float()
        if weights.ndim == 2 and name.startswith(("describers.", "embedding", "ranker.word_vectors")):
            integers, tensors[name + SCALE_SUFFIX] = quantise(weights)
            tensors[name] = integers.T.contiguous()
        else:
            tensors[name] = weights.half() if weights.ndim == 2 else weights
    save_tensors(tensors, path)


def load_weights(model: CaptionModel, path: Path) -> None:
    # Bundles of format 1 name the describers' weights "voices".
    tensors = {name.replace("voices.", "describers."): value for name, value in load_file(path).items()}
    state = {}
    for name in model.state_dict():
        scales = tensors.get(name + SCALE_SUFFIX)
        state[name] = tensors[name].float() if scales is None else tensors[name].T * scales[:, None]
    model.load_state_dict(state)


def quantise(rows: Tensor) -> tuple[Tensor, Tensor]:
    scales = rows.abs().amax(dim=1).clamp(min=1e-12) / _LARGEST_INTEGER
    return (rows / scales[:, None]).round().to(torch.int8), scales


def save_tensors(tensors: dict[str, Tensor], path: Path) -> None:
    save_file({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}, path)
