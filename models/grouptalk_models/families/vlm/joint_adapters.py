"""A bundle's adapters side by side along their rank, as they are served, so that a batch can mix describers.

In its top layers a job adds columns that all describers share. What one of them learns there, such as a new
word for a thing, the others know too.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from grouptalk.encoders.graphs import llama
from grouptalk_models.families.vlm.network import Base

_SHARED_RANK = 8
_OWN_PACE = 0.15  # at which a describer's own columns learn, beside the shared ones
_EVERYONE = -1
# A tensor of the bundle's: for each layer, how many of each describer's last columns are shared.
_SHARED_RANKS = "shared_ranks"


class JointAdapters(nn.Module):
    """Its parameters are the changes to the matrices of the `trained` layers."""

    def __init__(
        self, base: Base, tensors: Mapping[str, Tensor], sources: Sequence[int], trained: range
    ) -> None:
        """`tensors` are a bundle's. Describer k starts as a copy of its describer `sources[k]`."""
        super().__init__()
        self.count, self.trained, device = len(sources), trained, base.embedding.device
        self._shared_ranks = tensors.get(
            _SHARED_RANKS, torch.zeros(len(base.layers), dtype=torch.int32)
        ).clone()
        self._first: dict[str, tuple[Tensor, Tensor]] = {}
        self.owners: dict[str, Tensor] = {}  # the describer of each column
        self.changes = nn.ParameterDict()
        for layer, weights in enumerate(base.layers):
            shared = int(self._shared_ranks[layer])
            for product in llama.PRODUCTS:
                outputs, inputs = weights[product].shape
                # Both matrices with the rank first, so that they are cut and joined as one.
                own = [_rows(tensors, f"describers.{k}.{layer}.{product}", inputs, outputs) for k in sources]
                parts = [rows[: len(rows) - shared] for rows in own] + [own[0][len(own[0]) - shared :]]
                if layer in trained and not shared:
                    a = torch.randn(_SHARED_RANK, inputs) * inputs**-0.5
                    parts[-1] = torch.cat([a, torch.zeros(_SHARED_RANK, outputs)], dim=1)
                self._shared_ranks[layer] = len(parts[-1])
                name, joined = f"{layer}_{product}", torch.cat(parts).to(device)
                if not len(joined):
                    continue
                a, b = joined[:, :inputs].T.contiguous(), joined[:, inputs:].contiguous()
                if layer in trained:
                    self.changes[f"{name}_a"] = nn.Parameter(torch.zeros_like(a))
                    self.changes[f"{name}_b"] = nn.Parameter(torch.zeros_like(b))
                self._first[name] = (a, b)
                ranks = torch.tensor([len(part) for part in parts])
                self.owners[name] = (
                    torch.tensor([*range(self.count), _EVERYONE]).repeat_interleave(ranks).to(device)
                )

    def matrices(self, name: str) -> tuple[Tensor, Tensor]:
        """(inputs, rank) and (rank, outputs)"""
        a, b = self._first[name]
        if f"{name}_a" not in self.changes:
            return a, b
        pace = torch.where(self.owners[name] == _EVERYONE, 1.0, _OWN_PACE)
        return a + self.changes[f"{name}_a"] * pace, b + self.changes[f"{name}_b"] * pace[:, None]

    def of(self, describers: Tensor) -> "Gated":
        """describers: (tokens,), who writes each."""
        return Gated(self, describers[:, None])

    def describer(self, describer: int) -> dict[str, Tensor]:
        """Its matrices, by the names of the ONNX graph's inputs."""
        found: dict[str, Tensor] = {}
        for name, owners in self.owners.items():
            (a, b), columns, product = (
                self.matrices(name),
                _uses(describer, owners),
                name.replace("_", ".", 1),
            )
            found |= {f"{product}.a": a.detach()[:, columns], f"{product}.b": b.detach()[columns]}
        return found

    def layout(self) -> dict[str, Tensor]:
        """For the bundle, so that a later job goes on with the same shared columns."""
        return {_SHARED_RANKS: self._shared_ranks}


@dataclass(frozen=True)
class Gated:
    adapters: JointAdapters
    describers: Tensor  # (tokens, 1)

    def add_to(self, y: Tensor, x: Tensor, name: str) -> Tensor:
        if name not in self.adapters.owners:
            return y
        a, b = self.adapters.matrices(name)
        return y + (x @ a * _uses(self.describers, self.adapters.owners[name])) @ b


def _uses(describers: Tensor | int, owners: Tensor) -> Tensor:
    return (owners == describers) | (owners == _EVERYONE)


def _rows(tensors: Mapping[str, Tensor], name: str, inputs: int, outputs: int) -> Tensor:
    """(rank, inputs + outputs)"""
    if f"{name}.a" not in tensors:
        return torch.zeros(0, inputs + outputs)
    return torch.cat([tensors[f"{name}.a"].T, tensors[f"{name}.b"]], dim=1).float()
