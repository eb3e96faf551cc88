"""SmolVLM's language model in torch, frozen, with an adapter that acts only on the caption's tokens."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, rms_norm, scaled_dot_product_attention, silu

from grouptalk.encoders.graphs import llama
from grouptalk.graphs import Weights

Cache = list[Tensor]  # each layer's keys, then its values: (batch, heads, tokens, head width)

_ADAPTER_GAIN = 2.0  # LoRA's alpha over its rank


class Adapts(Protocol):
    def add_to(self, y: Tensor, x: Tensor, name: str) -> Tensor:
        """`y` is the base's product `name`, such as "31_qkv", of `x`. Both are (tokens, width)."""


class Adapter(nn.Module):
    """LoRA (Hu et al. 2021) on every product of the top layers. The lower ones then need no gradients."""

    def __init__(self, base: "Base", rank: int, layer_count: int) -> None:
        super().__init__()
        self.a, self.b = nn.ParameterDict(), nn.ParameterDict()
        for layer in range(len(base.layers))[-layer_count:]:
            for product in llama.PRODUCTS:
                outputs, inputs = base.layers[layer][product].shape
                self.a[f"{layer}_{product}"] = nn.Parameter(torch.randn(inputs, rank) * (3 * inputs) ** -0.5)
                self.b[f"{layer}_{product}"] = nn.Parameter(torch.zeros(rank, outputs))

    def add_to(self, y: Tensor, x: Tensor, name: str) -> Tensor:
        return y + (_ADAPTER_GAIN * (x @ self.a[name])) @ self.b[name] if name in self.a else y

    def matrices(self) -> dict[str, Tensor]:
        """By the names of the ONNX graph's inputs."""
        return {
            f"{name.replace('_', '.', 1)}.{part}": matrix.detach()
            for name in self.a
            for part, matrix in (("a", self.a[name]), ("b", _ADAPTER_GAIN * self.b[name]))
        }


class Base:
    """No module, so that its weights stay out of optimisers and checkpoints."""

    def __init__(self, file: Path, device: torch.device) -> None:
        weights = Weights(file)

        def tensor(name: str) -> Tensor:
            return torch.from_numpy(weights.whole(f"{name}.weight")).to(device)

        self.layers = [
            {
                product: torch.from_numpy(llama.stacked(weights, name, product)).to(device)
                for product in llama.PRODUCTS
            }
            | {norm: tensor(f"{name}.{norm}") for norm in ("input_layernorm", "post_attention_layernorm")}
            for name in llama.layer_names(weights)
        ]
        self.embedding, self.head = tensor(f"{llama.PREFIX}.embed_tokens"), tensor("lm_head")
        self._last_norm = tensor(f"{llama.PREFIX}.norm")
        angles = torch.from_numpy(llama.rotary_angles())
        self._cos, self._sin = angles.cos().float().to(device), angles.sin().float().to(device)

    def hidden(self, tokens: Tensor, cache: Sequence[Tensor], adapter: Adapts | None) -> tuple[Tensor, Cache]:
        """tokens: (batch, time), after those in `cache`. Returns (batch, time, width) and the new cache."""
        present, layers = torch.ones_like(tokens, dtype=torch.bool), range(len(self.layers))
        x, next_cache = self.through(layers, self.embedding[tokens.flatten()], present, cache, adapter)
        return x.unflatten(0, tokens.shape), next_cache

    def through(
        self, layers: range, x: Tensor, present: Tensor, cache: Sequence[Tensor], adapter: Adapts | None
    ) -> tuple[Tensor, Cache]:
        """x: (tokens, width), the tokens that are `present` (batch, time). `cache` is that of `layers`."""

        def product(x: Tensor, layer: int, name: str) -> Tensor:
            y = linear(x, self.layers[layer][name])
            return adapter.add_to(y, x, f"{layer}_{name}") if adapter else y

        next_cache = []
        for index, keys, values in zip(layers, cache[::2], cache[1::2], strict=True):
            layer = self.layers[index]
            y = product(_norm(x, layer["input_layernorm"]), index, "qkv")
            y, keys, values = self._attend(y, present, keys, values)
            next_cache += [keys, values]
            x = x + product(y, index, "out")
            gate, up = product(_norm(x, layer["post_attention_layernorm"]), index, "gate_up").chunk(2, dim=1)
            x = x + product(silu(gate) * up, index, "down")
        return x, next_cache

    def logits(self, hidden: Tensor, head: Tensor | None = None) -> Tensor:
        """`head` holds some of the rows of `self.head`, for the logits of those tokens alone."""
        return linear(_norm(hidden, self._last_norm), self.head if head is None else head).float()

    def _attend(
        self, qkv: Tensor, present: Tensor, keys: Tensor, values: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Only here are the captions padded to one length."""
        old, new, shared_heads = keys.shape[2], present.shape[1], keys.shape[1]
        cos, sin = self._cos[old : old + new], self._sin[old : old + new]
        visible = torch.ones(new, old + new, dtype=torch.bool, device=qkv.device).tril(old)

        def rotated(x: Tensor) -> Tensor:
            first, second = x.chunk(2, dim=-1)
            return torch.cat([first * cos - second * sin, second * cos + first * sin], dim=-1)

        y = qkv.new_zeros(*present.shape, qkv.shape[1]).index_put((present,), qkv)
        y = y.unflatten(2, (-1, llama.HEAD_WIDTH)).transpose(1, 2)
        query, key, value = y.split([y.shape[1] - 2 * shared_heads, shared_heads, shared_heads], dim=1)
        keys = torch.cat([keys.to(key.dtype), rotated(key).to(key.dtype)], dim=2)
        values = torch.cat([values.to(value.dtype), value], dim=2)
        y = scaled_dot_product_attention(rotated(query), keys, values, visible, enable_gqa=True)
        return y.transpose(1, 2).flatten(2)[present], keys, values


def _norm(x: Tensor, gain: Tensor) -> Tensor:
    return rms_norm(x, gain.shape, gain, llama.EPSILON)
