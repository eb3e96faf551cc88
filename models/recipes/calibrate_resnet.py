"""Measures the ranges from which ResNet-50's int8 graph takes its scales.

    python -m recipes.calibrate_resnet FOLDER_OF_PHOTOS

Raise `GRAPH_VERSION` in `grouptalk.encoders.compiled` when the result changes.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from grouptalk.encoders import ENCODERS, encoder_weights
from grouptalk.encoders.graphs import resnet
from grouptalk.encoders.graphs.encoder_graph import EncoderGraph
from grouptalk.encoders.graphs.resnet_int8 import CALIBRATION
from grouptalk.graphs import Array, Value, Weights
from grouptalk.images import decode_image
from grouptalk.runtime import Runtime
from grouptalk.settings import Settings

PHOTOS = 200
CLIPPED_SHARE = 0.01  # of photos, in which a channel may reach past its range


def measure(photos: list[Path], settings: Settings) -> dict[str, Array]:
    """For each tensor, (3, channels): lowest, highest, mean."""
    names: list[str] = []
    with tempfile.TemporaryDirectory() as folder:
        graph = EncoderGraph(ENCODERS["resnet50"], "fp32", Path(folder))

        def watch(name: str, x: Value) -> Value:
            rows = [graph.op(f"Reduce{kind}", x, [2, 3], keepdims=0) for kind in ("Min", "Max", "Mean")]
            graph.output(name, graph.op("Concat", *rows, axis=0), None)
            names.append(name)
            return x

        graph.finish(resnet.build(graph, Weights(encoder_weights("resnet50", settings)), watch))
        session = Runtime(settings).session(graph.path)
        by_photo = [session.run(names, {"pixels": decode_image(photo).pixels[None]}) for photo in photos]
    ranges = {}
    for name, rows in zip(names, zip(*by_photo, strict=True), strict=True):
        lows, highs, means = np.stack(rows, axis=1)
        low, high = np.quantile(lows, CLIPPED_SHARE, axis=0), np.quantile(highs, 1 - CLIPPED_SHARE, axis=0)
        ranges[name] = np.stack([low, high, means.mean(0)]).astype(np.float16)
    return ranges


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help=f"its first {PHOTOS} JPEGs, by name, are used")
    folder = parser.parse_args().folder
    photos = sorted(folder.glob("*.jpg"))[:PHOTOS]
    if len(photos) < PHOTOS:
        parser.error(f"{folder} holds {len(photos)} .jpg files, and {PHOTOS} are needed")
    save_file(measure(photos, Settings()), CALIBRATION)


if __name__ == "__main__":
    main()
