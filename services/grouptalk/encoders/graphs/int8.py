"""A transformer's matrix products in 8 bits. No token's result depends on another token."""

import numpy as np

from grouptalk.graphs import Array, Graph, Value, byte, weight_steps

MIDDLE = 128
_GELU_ZERO, _GELU_MINIMUM = 32, -0.17  # GELU is hardly ever negative, so few levels lie below zero


def scaled_per_token(graph: Graph, x: Value, weight: Array, *, after_gelu: bool = False) -> Value:
    """`x` times `weight` (outputs, inputs), with each token rounded on a scale of its own."""
    zero, least_step = (_GELU_ZERO, -_GELU_MINIMUM / _GELU_ZERO) if after_gelu else (MIDDLE, 1e-6)
    peak = graph.op("ReduceMax", x if after_gelu else graph.op("Abs", x), [-1])
    step = graph.op("Max", graph.op("Mul", peak, 1 / (255 - zero)), least_step)
    rounded = graph.op("QuantizeLinear", graph.op("Div", x, step), 1.0, byte(zero))
    return graph.op("Mul", product(graph, rounded, 1.0, zero, weight), step)


def product(graph: Graph, x: Value, step: float, zero: int, weight: Array, bias: Array | Value = "") -> Value:
    """`x` is bytes that count in `step`s from `zero`."""
    steps = weight_steps(weight)
    levels = np.rint(weight.T / steps).astype(np.int8)
    return graph.op("com.microsoft.MatMulIntegerToFloat", x, levels, step, steps, byte(zero), "", bias)
