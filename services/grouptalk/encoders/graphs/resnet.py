"""ResNet-50 as torchvision lays it out. The features are the means of stages 4, 3 and 2, in that order."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from grouptalk.encoders.graphs.encoder_graph import EncoderGraph
from grouptalk.graphs import Array, Value, Weights

_STAGES = ((64, 3), (128, 4), (256, 6), (512, 3))  # inner channels, blocks
_EXPANSION = 4
_EPSILON = 1e-5
STEM_POOL = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}


@dataclass(frozen=True)
class Convolution:
    """With its batch normalisation folded in."""

    name: str
    kernel: Array  # (out, in, size, size)
    bias: Array
    stride: int

    @property
    def geometry(self) -> dict[str, list[int]]:
        return {"pads": [self.kernel.shape[-1] // 2] * 4, "strides": [self.stride] * 2}


@dataclass(frozen=True)
class Block:
    name: str
    inner: tuple[Convolution, Convolution]  # each followed by a ReLU
    last: Convolution
    shortcut: Convolution | None


def read_layers(weights: Weights) -> tuple[Convolution, list[list[Block]]]:
    """The stem, and the blocks of each stage."""

    def read(name: str, out: int, inputs: int, size: int, stride: int = 1) -> Convolution:
        norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
        gamma, beta = weights.layer(norm, out)
        gain = gamma / np.sqrt(weights.get(f"{norm}.running_var", out) + _EPSILON)
        kernel = weights.get(f"{name}.weight", out, inputs, size, size) * gain[:, None, None, None]
        return Convolution(name, kernel, beta - gain * weights.get(f"{norm}.running_mean", out), stride)

    channels = 64
    stem = read("conv1", channels, 3, 7, stride=2)
    stages: list[list[Block]] = []
    for number, (width, blocks) in enumerate(_STAGES, 1):
        stages.append([])
        for index in range(blocks):
            name, out = f"layer{number}.{index}", width * _EXPANSION
            stride = 2 if number > 1 and index == 0 else 1
            inner = read(f"{name}.conv1", width, channels, 1), read(f"{name}.conv2", width, width, 3, stride)
            shortcut = read(f"{name}.downsample.0", out, channels, 1, stride) if index == 0 else None
            stages[-1].append(Block(name, inner, read(f"{name}.conv3", out, width, 1), shortcut))
            channels = out
    return stem, stages


def build(
    graph: EncoderGraph, weights: Weights, watch: Callable[[str, Value], Value] = lambda _, x: x
) -> Value:
    """Calibration passes `watch`, which is shown each tensor that the int8 graph rounds."""

    def convolve(x: Value, layer: Convolution, *, relu: bool = False) -> Value:
        x = graph.op("Conv", x, layer.kernel, layer.bias, **layer.geometry)
        return watch(layer.name, graph.op("Relu", x) if relu else x)

    stem, stages = read_layers(weights)
    x = graph.op("Transpose", graph.normalised_pixels(), perm=[0, 3, 1, 2])
    x = watch("maxpool", graph.op("MaxPool", convolve(x, stem, relu=True), **STEM_POOL))
    means = []
    for stage in stages:
        for block in stage:
            y = x
            for layer in block.inner:
                y = convolve(y, layer, relu=True)
            y = convolve(y, block.last)
            x = convolve(x, block.shortcut) if block.shortcut else x
            x = watch(block.name, graph.op("Relu", graph.op("Add", y, x)))
        means.append(x)
    pooled = [graph.op("Flatten", graph.op("GlobalAveragePool", x)) for x in means[:0:-1]]
    return graph.op("Concat", *pooled, axis=1)
