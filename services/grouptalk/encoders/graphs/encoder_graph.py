"""What every encoder's graph begins and ends with."""

from pathlib import Path

import numpy as np

from grouptalk.encoders.compiled import DATA_FILE, GRAPH_FILE
from grouptalk.encoders.specs import EncoderSpec
from grouptalk.graphs import Graph, Value


class EncoderGraph(Graph):
    """Takes `pixels`, uint8 (batch, side, side, 3), and gives `features`, float32 (batch, dim)."""

    def __init__(self, spec: EncoderSpec, precision: str, folder: Path) -> None:
        floats = np.float16 if precision == "fp16" else np.float32
        super().__init__(folder / GRAPH_FILE, data_file=DATA_FILE, floats=floats)
        self.spec = spec

    def normalised_pixels(self) -> Value:
        """The input as the network was trained on it, still (batch, height, width, channel)."""
        mean, std, side = np.array(self.spec.mean), np.array(self.spec.std), self.spec.side
        pixels = self.cast(self.input("pixels", ["batch", side, side, 3], np.uint8), self.floats)
        # Tiled over a row: ONNX Runtime is slow to broadcast over an axis of three.
        scale, shift = (np.tile(values, (side, 1)) for values in (1 / (255 * std), -mean / std))
        return self.op("Add", self.op("Mul", pixels, scale), shift)

    def finish(self, features: Value, dim: int | None = None) -> None:
        self.output("features", self.cast(features), ["batch", dim or self.spec.dim])
        self.save()
