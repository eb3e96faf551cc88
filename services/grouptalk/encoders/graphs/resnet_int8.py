"""ResNet-50 in 8 bits from end to end, with fixed scales from `resnet50_calibration.safetensors`.

The integer kernels allow a tensor one step size. Channels get a size of their own all the same: a ReLU
network does not mind a channel being scaled, as long as the next layer's weights undo it.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from grouptalk.encoders.graphs.encoder_graph import EncoderGraph
from grouptalk.encoders.graphs.resnet import STEM_POOL, Block, Convolution, read_layers
from grouptalk.graphs import Array, Value, Weights, byte, weight_steps

# For each tensor that `resnet.build` names: its channels' usual lowest value, highest value and mean.
CALIBRATION = Path(__file__).with_name("resnet50_calibration.safetensors")

_PIXEL_STEP, _PIXEL_ZERO = 4.76 / 255, 114  # normalised pixels run from -2.12 to 2.64
_SMALLEST_CHANNEL = 0.02  # of the largest: a channel that calibration saw asleep may wake


@dataclass(frozen=True)
class _Rounded:
    """A uint8 tensor (batch, height, width, channel), standing for `(value - zero) * step * sizes`."""

    name: str
    value: Value
    sizes: Array  # per channel
    step: float
    zero: int


def build(graph: EncoderGraph, weights: Weights) -> Value:
    return _Network(graph).features(*read_layers(weights))


class _Network:
    def __init__(self, graph: EncoderGraph) -> None:
        self._graph = graph
        seen = {name: rows.astype(np.float32) for name, rows in load_file(CALIBRATION).items()}
        self._depth = {name: np.maximum(-rows[0], 0) for name, rows in seen.items()}  # below zero
        self._height = {name: np.maximum(rows[1], 0) for name, rows in seen.items()}
        self._mean = {"pixels": np.zeros(3)} | {name: rows[2] for name, rows in seen.items()}

    def features(self, stem: Convolution, stages: list[list[Block]]) -> Value:
        graph = self._graph
        pixels = graph.op("QuantizeLinear", graph.normalised_pixels(), _PIXEL_STEP, byte(_PIXEL_ZERO))
        x = _Rounded("pixels", pixels, np.ones(3), _PIXEL_STEP, _PIXEL_ZERO)
        x = self._convolve(x, stem, self._sizes([stem.name], power=1))
        x = replace(x, name="maxpool", value=graph.op("com.microsoft.NhwcMaxPool", x.value, **STEM_POOL))
        outputs = []
        for stage in stages:
            sizes = self._sizes([block.name for block in stage])  # tensors that are added must agree
            for block in stage:
                x = self._block(x, block, sizes)
            outputs.append(x)
        return graph.op("Concat", *map(self._average, outputs[:0:-1]), axis=1)

    def _block(self, x: _Rounded, block: Block, sizes: Array) -> _Rounded:
        y = x
        for layer in block.inner:
            y = self._convolve(y, layer, self._sizes([layer.name]))
        if block.shortcut:
            x = self._convolve(x, block.shortcut, sizes, added_to=block.last.name)
        y = self._convolve(y, block.last, sizes, added_to=x.name)
        step, zero = self._grid(block.name, sizes)
        total = self._graph.op(
            "com.microsoft.QLinearAdd",
            *(y.value, y.step, byte(y.zero)),
            *(x.value, x.step, byte(x.zero)),
            *(step, byte(zero)),
        )
        return _Rounded(block.name, total, sizes, step, zero)

    def _sizes(self, names: list[str], power: float = 0.5) -> Array:
        """The square root shares the channels' unevenness between this tensor and the next weights."""
        height = np.max([self._height[name] for name in names], axis=0)
        return np.asarray(np.maximum(height, height.max() * _SMALLEST_CHANNEL) ** power)

    def _grid(self, name: str, sizes: Array, added_to: str | None = None) -> tuple[float, int]:
        """The step and the zero point, which is 0 after a ReLU: clipping then does the ReLU's work."""
        depth = self._depth[name]
        if added_to:  # lower than its partner is high, the sum is cut to zero anyway
            depth = np.minimum(depth, self._height[added_to])
        below, above = float((depth / sizes).max()), float((self._height[name] / sizes).max())
        step = (below + above) / 255
        return step, round(below / step)

    def _convolve(
        self, x: _Rounded, layer: Convolution, sizes: Array, added_to: str | None = None
    ) -> _Rounded:
        step, zero = self._grid(layer.name, sizes, added_to)
        unit_in, unit_out = x.sizes * x.step, sizes * step
        kernel = layer.kernel * (unit_in / unit_out[:, None])[:, :, None, None]
        bias = layer.bias / unit_out
        as_read = kernel.transpose(0, 2, 3, 1).reshape(len(kernel), -1)
        # A dead channel has a bias and next to no weights; its bias must still fit 32 bits.
        steps = np.maximum(weight_steps(as_read), np.abs(bias) / 2**30 + 1e-9)
        exact = kernel / steps[:, None, None, None]
        levels = _round_keeping_sums(exact)
        # What rounding the weights takes from the average input is given back through the bias.
        bias = bias / steps + (exact - levels).sum((2, 3)) @ (self._mean[x.name] / unit_in)
        value = self._graph.op(
            "com.microsoft.QLinearConv",
            *(x.value, 1.0, byte(x.zero)),
            *(levels.astype(np.int8), steps, np.array(0, np.int8)),
            *(1.0, byte(zero), np.rint(bias).astype(np.int32)),
            channels_last=1,
            **layer.geometry,
        )
        return _Rounded(layer.name, value, sizes, step, zero)

    def _average(self, x: _Rounded) -> Value:
        """In float, since a mean is finer than one step."""
        graph = self._graph
        planes = graph.cast(graph.op("Transpose", x.value, perm=[0, 3, 1, 2]))
        return graph.op("Mul", graph.op("Flatten", graph.op("GlobalAveragePool", planes)), x.sizes * x.step)


def _round_keeping_sums(kernel: Array) -> Array:
    """Pass each weight's rounding error on to the next in its window: neighbouring pixels are alike."""
    totals = np.rint(kernel.reshape(*kernel.shape[:2], -1).cumsum(-1))
    return np.reshape(np.diff(totals, prepend=0).clip(-127, 127), kernel.shape)
