"""SigLIP2's vision tower: a ViT-B/16 whose tokens are pooled by attention."""

import math

import numpy as np

from grouptalk.encoders.graphs.encoder_graph import EncoderGraph
from grouptalk.graphs import Array, Value, Weights

WIDTH, HIDDEN, HEADS = 768, 3072, 12
PATCH, GRID = 16, 14
TOKENS, HEAD_WIDTH = GRID * GRID, WIDTH // HEADS
EPSILON = 1e-6
LAYERS = [f"vision_model.encoder.layers.{index}" for index in range(12)]


def build(graph: EncoderGraph, weights: Weights) -> Value:
    x = embed(graph, weights)
    for name in LAYERS:
        x = graph.op(
            "Add", x, _attention(graph, weights, name, norm(graph, weights, f"{name}.layer_norm1", x))
        )
        x = graph.op("Add", x, _mlp(graph, weights, name, norm(graph, weights, f"{name}.layer_norm2", x)))
    return pool(graph, weights, x)


def embed(graph: EncoderGraph, weights: Weights, basis: Array | None = None) -> Value:
    """Returns (batch, tokens, width), multiplied by `basis` if that is given."""
    kernel, bias = weights.layer("vision_model.embeddings.patch_embedding", WIDTH, 3, PATCH, PATCH)
    positions = weights.get("vision_model.embeddings.position_embedding.weight", TOKENS, WIDTH)
    x = graph.op("Reshape", graph.normalised_pixels(), [-1, GRID, PATCH, GRID, PATCH * 3])
    x = graph.op("Reshape", graph.op("Transpose", x, perm=[0, 1, 3, 2, 4]), [-1, TOKENS, PATCH * PATCH * 3])
    weight, bias = kernel.transpose(0, 2, 3, 1).reshape(WIDTH, -1), bias + positions
    if basis is not None:
        weight, bias = basis.T @ weight, bias @ basis
    return linear(graph, x, weight, bias)


def pool(graph: EncoderGraph, weights: Weights, x: Value) -> Value:
    """Returns (batch, width).

    The one query is a constant, so it is folded into the key projection, and values are projected after
    they are averaged: neither projection runs over all the tokens.
    """
    name = "vision_model.head"
    query, key, value = np.split(weights.get(f"{name}.attention.in_proj_weight", 3 * WIDTH, WIDTH), 3)
    query_bias, _, value_bias = np.split(weights.get(f"{name}.attention.in_proj_bias", 3 * WIDTH), 3)
    probe = (query @ weights.get(f"{name}.probe", 1, 1, WIDTH).ravel() + query_bias) / math.sqrt(HEAD_WIDTH)
    scorer = (probe[:, None] * key).reshape(HEADS, HEAD_WIDTH, WIDTH).sum(1)

    x = norm(graph, weights, "vision_model.post_layernorm", x)
    scores = graph.op("Transpose", graph.op("MatMul", x, scorer.T), perm=[0, 2, 1])
    x = graph.op("MatMul", graph.op("Softmax", scores), x)  # (batch, heads, width)
    x = graph.op("Reshape", x, [-1, HEADS, 1, WIDTH])
    x = graph.op("MatMul", x, value.reshape(HEADS, HEAD_WIDTH, WIDTH).transpose(0, 2, 1))
    x = graph.op("Add", graph.op("Reshape", x, [-1, WIDTH]), value_bias)
    x = linear(graph, x, *weights.layer(f"{name}.attention.out_proj", WIDTH, WIDTH))
    return graph.op("Add", x, _mlp(graph, weights, name, norm(graph, weights, f"{name}.layernorm", x)))


def linear(graph: EncoderGraph, x: Value, weight: Array, bias: Array) -> Value:
    return graph.op("Add", graph.op("MatMul", x, weight.T), bias)


def norm(graph: EncoderGraph, weights: Weights, name: str, x: Value) -> Value:
    return graph.op("LayerNormalization", x, *weights.layer(name, WIDTH), epsilon=EPSILON)


def _attention(graph: EncoderGraph, weights: Weights, name: str, x: Value) -> Value:
    def heads(part: str, order: list[int], gain: float = 1) -> Value:
        weight, bias = weights.layer(f"{name}.self_attn.{part}_proj", WIDTH, WIDTH)
        y = graph.op("Reshape", linear(graph, x, weight * gain, bias * gain), [-1, TOKENS, HEADS, HEAD_WIDTH])
        return graph.op("Transpose", y, perm=order)

    scores = graph.op("MatMul", heads("q", [0, 2, 1, 3], HEAD_WIDTH**-0.5), heads("k", [0, 2, 3, 1]))
    y = graph.op("MatMul", graph.op("Softmax", scores), heads("v", [0, 2, 1, 3]))
    y = graph.op("Reshape", graph.op("Transpose", y, perm=[0, 2, 1, 3]), [-1, TOKENS, WIDTH])
    return linear(graph, y, *weights.layer(f"{name}.self_attn.out_proj", WIDTH, WIDTH))


def _mlp(graph: EncoderGraph, weights: Weights, name: str, x: Value) -> Value:
    x = linear(graph, x, *weights.layer(f"{name}.mlp.fc1", HIDDEN, WIDTH))
    x = graph.op("Gelu", x, approximate="tanh")
    return linear(graph, x, *weights.layer(f"{name}.mlp.fc2", WIDTH, HIDDEN))
