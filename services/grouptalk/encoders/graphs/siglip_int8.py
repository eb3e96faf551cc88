"""SigLIP's transformer with the matrix products of its layers in 8 bits, and no calibration.

A few of a token's channels are far larger than the rest, so rounding it as it is loses most of it. The graph
therefore keeps its tokens in a randomly rotated basis, which is folded into the weights. There every
channel of a normalised token is close to a unit Gaussian whatever the photo, and one fixed scale fits.
The inputs that are not normalised tokens get a scale per token. No scale spans two photos.
"""

import numpy as np

from grouptalk.encoders.graphs.int8 import MIDDLE, product, scaled_per_token
from grouptalk.encoders.graphs.siglip import EPSILON, Transformer
from grouptalk.graphs import Array, Graph, Value, Weights, byte

_UNIT_STEP = 4.2 / 127  # clips a unit Gaussian at 4.2 deviations

Layer = tuple[Array, Array]  # weight (out, in) and bias


class Int8Transformer(Transformer):
    basis: Array

    def __init__(self, graph: Graph, weights: Weights, prefix: str) -> None:
        super().__init__(graph, weights, prefix)
        self.basis = _rotation(self.width)

    def run(self, x: Value) -> Value:
        graph, weights, width, hidden = self.graph, self.weights, self.width, self.hidden
        for name in self.layers:
            matrices, biases = zip(
                *(weights.layer(f"{name}.self_attn.{part}_proj", width, width) for part in "qkv"), strict=True
            )
            y = self._read(x, f"{name}.layer_norm1", (np.concatenate(matrices), np.concatenate(biases)))
            query, key, value = graph.multi_op("Split", y, outputs=3, axis=2, num_outputs=3)
            y = graph.op("com.microsoft.MultiHeadAttention", query, key, value, num_heads=self.heads)
            x = self._write(x, y, weights.layer(f"{name}.self_attn.out_proj", width, width))
            # The first MLP's gains range from 0 to 20 and would magnify the rounding, so they go before it.
            fc1 = weights.layer(f"{name}.mlp.fc1", hidden, width)
            y = self._read(x, f"{name}.layer_norm2", fc1, gain_first=name == self.layers[0])
            y = graph.op("com.microsoft.FastGelu", y)
            x = self._write(x, y, weights.layer(f"{name}.mlp.fc2", width, hidden), after_gelu=True)
        return graph.op("MatMul", x, self.basis.T)

    def _read(self, x: Value, norm: str, layer: Layer, *, gain_first: bool = False) -> Value:
        """Layer normalisation, then a linear layer."""
        graph, basis = self.graph, self.basis
        (gain, shift), (weight, bias) = self.weights.layer(norm, self.width), layer
        x = graph.op("LayerNormalization", x, np.ones(self.width), epsilon=EPSILON)
        bias = bias + weight @ shift
        if gain_first:
            x = graph.op("MatMul", x, (basis.T * gain) @ basis)
            return graph.op("Add", scaled_per_token(graph, x, weight @ basis), bias)
        rounded = graph.op("QuantizeLinear", x, _UNIT_STEP, byte(MIDDLE))
        return product(graph, rounded, _UNIT_STEP, MIDDLE, (weight * gain) @ basis, bias)

    def _write(self, x: Value, update: Value, layer: Layer, *, after_gelu: bool = False) -> Value:
        """A linear layer, added to the tokens. Every reader subtracts a token's mean, so none is written."""
        graph, (weight, bias) = self.graph, layer
        y = scaled_per_token(graph, update, self.basis.T @ (weight - weight.mean(0)), after_gelu=after_gelu)
        return graph.op("Add", x, graph.op("Add", y, (bias - bias.mean()) @ self.basis))


def _rotation(width: int) -> Array:
    """A random orthogonal matrix that leaves (1, ..., 1) in place, and so commutes with normalisation."""
    matrices = np.random.RandomState(0).normal(size=(2, width, width))  # this generator never changes
    matrices[:, :, 0] = 1
    first, second = np.linalg.qr(matrices).Q
    return np.asarray(first @ second.T, np.float32)
