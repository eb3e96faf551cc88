"""VGG-16 as torchvision lays it out. The features are fc7 after its ReLU."""

from grouptalk.encoders.graphs.encoder_graph import EncoderGraph
from grouptalk.graphs import Value, Weights

_STAGES = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))  # channels, convolutions
_FINAL_GRID = 7


def build(graph: EncoderGraph, weights: Weights) -> Value:
    x = graph.op("Transpose", graph.normalised_pixels(), perm=[0, 3, 1, 2])
    index, channels = 0, 3  # torchvision numbers ReLUs and pools too
    for width, convolutions in _STAGES:
        for _ in range(convolutions):
            kernel, bias = weights.layer(f"features.{index}", width, channels, 3, 3)
            x = graph.op("Relu", graph.op("Conv", x, kernel, bias, pads=[1] * 4))
            index, channels = index + 2, width
        x = graph.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
        index += 1
    x = graph.op("Flatten", x)
    for name, inputs in (("classifier.0", channels * _FINAL_GRID**2), ("classifier.3", graph.spec.dim)):
        x = graph.op("Relu", graph.op("Gemm", x, *weights.layer(name, graph.spec.dim, inputs), transB=1))
    return x
