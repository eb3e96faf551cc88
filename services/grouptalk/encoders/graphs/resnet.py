import numpy as np

from grouptalk.encoders.graphs.builder import Graph, Value, Weights


def build(graph: Graph, weights: Weights) -> Value:
    def conv(x: Value, name: str, norm: str, shape: tuple[int, int, int], stride: int = 1) -> Value:
        out, inputs, size = shape
        gain = weights.get(f"{norm}.weight", out) / np.sqrt(weights.get(f"{norm}.running_var", out) + 1e-5)
        kernel = weights.get(f"{name}.weight", out, inputs, size, size) * gain[:, None, None, None]
        bias = weights.get(f"{norm}.bias", out) - gain * weights.get(f"{norm}.running_mean", out)
        return graph.op("Conv", x, kernel, bias, pads=[size // 2] * 4, strides=[stride] * 2)

    x = graph.op("Transpose", graph.normalised_pixels(), perm=[0, 3, 1, 2])
    x = graph.op("Relu", conv(x, "conv1", "bn1", (64, 3, 7), 2))
    x = graph.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    channels, pooled = 64, []
    for stage, (width, blocks) in enumerate(((64, 3), (128, 4), (256, 6), (512, 3)), 1):
        for block in range(blocks):
            p, stride = f"layer{stage}.{block}.", 2 if stage > 1 and not block else 1
            y = graph.op("Relu", conv(x, p + "conv1", p + "bn1", (width, channels, 1)))
            y = graph.op("Relu", conv(y, p + "conv2", p + "bn2", (width, width, 3), stride))
            y = conv(y, p + "conv3", p + "bn3", (4 * width, width, 1))
            if not block:
                x = conv(x, p + "downsample.0", p + "downsample.1", (4 * width, channels, 1), stride)
            x, channels = graph.op("Relu", graph.op("Add", y, x)), 4 * width
        if stage > 1:
            pooled.append(graph.op("Flatten", graph.op("GlobalAveragePool", x)))
    return graph.op("Concat", *reversed(pooled), axis=1)
