"""SigLIP's transformer, as SigLIP2's two towers and SmolVLM's vision tower use it."""

import math
from itertools import count, takewhile

import numpy as np

from grouptalk.encoders.graphs.encoder_graph import EncoderGraph
from grouptalk.graphs import Array, Graph, Value, Weights

PATCH, HEAD_WIDTH, EPSILON = 16, 64, 1e-6
TEXT_TOKENS = 64  # shorter padding gives unrelated vectors
_MERGED = 4  # SmolVLM merges this many patches each way into a token


class Transformer:
    """The layers whose tensors' names start with `prefix`. Their sizes are read from the weights."""

    def __init__(self, graph: Graph, weights: Weights, prefix: str) -> None:
        self.graph, self.weights, self.prefix = graph, weights, prefix
        self.layers = list(
            takewhile(
                lambda name: f"{name}.mlp.fc1.weight" in weights,
                (f"{prefix}.encoder.layers.{index}" for index in count()),
            )
        )
        self.hidden, self.width = weights.shape(f"{prefix}.encoder.layers.0.mlp.fc1.weight")
        self.heads = self.width // HEAD_WIDTH
        self.basis: Array | None = None  # in which `run` takes its tokens

    def run(self, x: Value) -> Value:
        """(batch, tokens, width) to the same, before the last normalisation."""
        for name in self.layers:
            x = self.graph.op("Add", x, self._attention(name, self.norm(f"{name}.layer_norm1", x)))
            x = self.graph.op("Add", x, self.mlp(name, self.norm(f"{name}.layer_norm2", x)))
        return x

    def linear(self, x: Value, weight: Array, bias: Array) -> Value:
        return self.graph.op("Add", self.graph.op("MatMul", x, weight.T), bias)

    def norm(self, name: str, x: Value) -> Value:
        return self.graph.op("LayerNormalization", x, *self.weights.layer(name, self.width), epsilon=EPSILON)

    def mlp(self, name: str, x: Value) -> Value:
        x = self.linear(x, *self.weights.layer(f"{name}.mlp.fc1", self.hidden, self.width))
        x = self.graph.op("Gelu", x, approximate="tanh")
        return self.linear(x, *self.weights.layer(f"{name}.mlp.fc2", self.width, self.hidden))

    def _attention(self, name: str, x: Value) -> Value:
        op, width = self.graph.op, self.width

        def heads(part: str, order: list[int], gain: float = 1) -> Value:
            weight, bias = self.weights.layer(f"{name}.self_attn.{part}_proj", width, width)
            y = op("Reshape", self.linear(x, weight * gain, bias * gain), [0, 0, self.heads, HEAD_WIDTH])
            return op("Transpose", y, perm=order)

        scores = op("MatMul", heads("q", [0, 2, 1, 3], HEAD_WIDTH**-0.5), heads("k", [0, 2, 3, 1]))
        y = op("MatMul", op("Softmax", scores), heads("v", [0, 2, 1, 3]))
        y = op("Reshape", op("Transpose", y, perm=[0, 2, 1, 3]), [0, 0, width])
        return self.linear(y, *self.weights.layer(f"{name}.self_attn.out_proj", width, width))


def image_tower(graph: EncoderGraph, weights: Weights, kind: type[Transformer]) -> None:
    """SigLIP2's ViT-B/16, whose tokens are pooled by attention."""
    tower = kind(graph, weights, "vision_model")
    graph.finish(_pool(tower, _patch_tokens(graph, tower)))


def smolvlm_tower(graph: EncoderGraph, weights: Weights, kind: type[Transformer]) -> None:
    """The 64 tokens that SmolVLM's language model reads, end to end."""
    tower = kind(graph, weights, "model.vision_model")
    side, merged_width = graph.spec.side // PATCH // _MERGED, _MERGED**2 * tower.width
    x = graph.op("Reshape", _patch_tokens(graph, tower), [-1, side, _MERGED, side, _MERGED * tower.width])
    x = graph.op("Reshape", graph.op("Transpose", x, perm=[0, 1, 3, 2, 4]), [-1, side**2, merged_width])
    name = "model.connector.modality_projection.proj.weight"
    width, _ = weights.shape(name)
    x = graph.op("MatMul", x, weights.get(name, width, merged_width).T)
    graph.finish(graph.op("Reshape", x, [-1, side**2 * width]), side**2 * width)


def text_tower(graph: Graph, weights: Weights, kind: type[Transformer]) -> None:
    """From one text's `tokens`, padded to 64, to its `vector` in the image tower's space."""
    tower = kind(graph, weights, "text_model")
    name, width = "text_model.embeddings", tower.width
    tokens = graph.input("tokens", [1, TEXT_TOKENS], np.int64)
    x = graph.look_up(weights, f"{name}.token_embedding.weight", tokens)
    x = graph.op("Add", x, weights.get(f"{name}.position_embedding.weight", TEXT_TOKENS, width))
    x = tower.run(x if tower.basis is None else graph.op("MatMul", x, tower.basis))
    x = tower.norm("text_model.final_layer_norm", graph.op("Gather", x, TEXT_TOKENS - 1, axis=1))
    graph.output("vector", tower.linear(x, *weights.layer("text_model.head", width, width)), [1, width])
    graph.save()


def _patch_tokens(graph: EncoderGraph, tower: Transformer) -> Value:
    """Returns (batch, patches, width)."""
    name, grid, width = f"{tower.prefix}.embeddings", graph.spec.side // PATCH, tower.width
    kernel, bias = tower.weights.layer(f"{name}.patch_embedding", width, 3, PATCH, PATCH)
    positions = tower.weights.get(f"{name}.position_embedding.weight", grid**2, width)
    x = graph.op("Reshape", graph.normalised_pixels(), [-1, grid, PATCH, grid, PATCH * 3])
    x = graph.op("Reshape", graph.op("Transpose", x, perm=[0, 1, 3, 2, 4]), [-1, grid**2, PATCH * PATCH * 3])
    weight, bias = kernel.transpose(0, 2, 3, 1).reshape(width, -1), bias + positions
    if tower.basis is not None:
        weight, bias = tower.basis.T @ weight, bias @ tower.basis
    return tower.norm(f"{tower.prefix}.post_layernorm", tower.run(tower.linear(x, weight, bias)))


def _pool(tower: Transformer, x: Value) -> Value:
    """Returns (batch, width).

    The one query is a constant, so it is folded into the key projection, and values are projected after
    they are averaged: neither projection runs over all the tokens.
    """
    op, weights, width, heads = tower.graph.op, tower.weights, tower.width, tower.heads
    name = "vision_model.head"
    query, key, value = np.split(weights.get(f"{name}.attention.in_proj_weight", 3 * width, width), 3)
    query_bias, _, value_bias = np.split(weights.get(f"{name}.attention.in_proj_bias", 3 * width), 3)
    probe = (query @ weights.get(f"{name}.probe", 1, 1, width).ravel() + query_bias) / math.sqrt(HEAD_WIDTH)
    scorer = (probe[:, None] * key).reshape(heads, HEAD_WIDTH, width).sum(1)

    scores = op("Transpose", op("MatMul", x, scorer.T), perm=[0, 2, 1])
    x = op("MatMul", op("Softmax", scores), x)  # (batch, heads, width)
    x = op("Reshape", x, [-1, heads, 1, width])
    x = op("MatMul", x, value.reshape(heads, HEAD_WIDTH, width).transpose(0, 2, 1))
    x = op("Add", op("Reshape", x, [-1, width]), value_bias)
    x = tower.linear(x, *weights.layer(f"{name}.attention.out_proj", width, width))
    return op("Add", x, tower.mlp(name, tower.norm(f"{name}.layernorm", x)))
