"""SigLIP2 with the matrix products of its layers in 8 bits, and no calibration.

A few of a token's channels are far larger than the rest, so rounding it as it is loses most of it. The graph
therefore keeps its tokens in a randomly rotated basis, which is folded into the weights. There every
channel of a normalised token is close to a unit Gaussian whatever the photo, and one fixed scale fits.
The inputs that are not normalised tokens get a scale per token. No scale spans two photos.
"""

import numpy as np

from grouptalk.encoders.graphs.encoder_graph import EncoderGraph
from grouptalk.encoders.graphs.siglip import EPSILON, HEADS, HIDDEN, LAYERS, WIDTH, embed, pool
from grouptalk.graphs import Array, Value, Weights, byte, weight_steps

_UNIT_STEP = 4.2 / 127  # clips a unit Gaussian at 4.2 deviations
_MIDDLE = 128
_GELU_ZERO, _GELU_MINIMUM = 32, -0.17  # GELU is hardly ever negative, so few levels lie below zero

Layer = tuple[Array, Array]  # weight (out, in) and bias


def build(graph: EncoderGraph, weights: Weights) -> Value:
    basis = _rotation()

    def read(x: Value, norm: str, layer: Layer, *, gain_first: bool = False) -> Value:
        """Layer normalisation, then a linear layer."""
        (gain, shift), (weight, bias) = weights.layer(norm, WIDTH), layer
        x = graph.op("LayerNormalization", x, np.ones(WIDTH), epsilon=EPSILON)
        bias = bias + weight @ shift
        if gain_first:
            x = graph.op("MatMul", x, (basis.T * gain) @ basis)
            return _scaled_per_token(graph, x, (weight @ basis, bias))
        rounded = graph.op("QuantizeLinear", x, _UNIT_STEP, byte(_MIDDLE))
        return _product(graph, rounded, _UNIT_STEP, _MIDDLE, (weight * gain) @ basis, bias)

    def write(x: Value, update: Value, layer: Layer, *, after_gelu: bool = False) -> Value:
        """A linear layer, added to the tokens. Every reader subtracts a token's mean, so none is written."""
        weight, bias = layer
        rotated = basis.T @ (weight - weight.mean(0)), (bias - bias.mean()) @ basis
        return graph.op("Add", x, _scaled_per_token(graph, update, rotated, after_gelu=after_gelu))

    x = embed(graph, weights, basis)
    for name in LAYERS:
        parts = [weights.layer(f"{name}.self_attn.{part}_proj", WIDTH, WIDTH) for part in "qkv"]
        stacked = np.concatenate([weight for weight, _ in parts]), np.concatenate([bias for _, bias in parts])
        y = read(x, f"{name}.layer_norm1", stacked)
        query, key, value = graph.multi_op("Split", y, outputs=3, axis=2, num_outputs=3)
        y = graph.op("com.microsoft.MultiHeadAttention", query, key, value, num_heads=HEADS)
        x = write(x, y, weights.layer(f"{name}.self_attn.out_proj", WIDTH, WIDTH))
        # The first MLP's gains range from 0 to 20 and would magnify the rounding, so they go before it.
        fc1 = weights.layer(f"{name}.mlp.fc1", HIDDEN, WIDTH)
        y = graph.op(
            "com.microsoft.FastGelu", read(x, f"{name}.layer_norm2", fc1, gain_first=name == LAYERS[0])
        )
        x = write(x, y, weights.layer(f"{name}.mlp.fc2", WIDTH, HIDDEN), after_gelu=True)
    return pool(graph, weights, graph.op("MatMul", x, basis.T))


def _rotation() -> Array:
    """A random orthogonal matrix that leaves (1, ..., 1) in place, and so commutes with normalisation."""
    matrices = np.random.RandomState(0).normal(size=(2, WIDTH, WIDTH))  # this generator never changes
    matrices[:, :, 0] = 1
    first, second = np.linalg.qr(matrices).Q
    return np.asarray(first @ second.T, np.float32)


def _scaled_per_token(graph: EncoderGraph, x: Value, layer: Layer, *, after_gelu: bool = False) -> Value:
    weight, bias = layer
    zero, least_step = (_GELU_ZERO, -_GELU_MINIMUM / _GELU_ZERO) if after_gelu else (_MIDDLE, 1e-6)
    peak = graph.op("ReduceMax", x if after_gelu else graph.op("Abs", x), [-1])
    step = graph.op("Max", graph.op("Mul", peak, 1 / (255 - zero)), least_step)
    rounded = graph.op("QuantizeLinear", graph.op("Div", x, step), 1.0, byte(zero))
    return graph.op("Add", graph.op("Mul", _product(graph, rounded, 1.0, zero, weight), step), bias)


def _product(
    graph: EncoderGraph, x: Value, step: float, zero: int, weight: Array, bias: Array | Value = ""
) -> Value:
    steps = weight_steps(weight)
    levels = np.rint(weight.T / steps).astype(np.int8)
    return graph.op("com.microsoft.MatMulIntegerToFloat", x, levels, step, steps, byte(zero), "", bias)
