"""python -m grouptalk.encoders.graphs NAME PRECISION WEIGHTS FOLDER: the child that `compiled` starts."""

import sys
from pathlib import Path

from safetensors import SafetensorError

from grouptalk.encoders.graphs import resnet, resnet_int8, siglip, siglip_int8, vgg
from grouptalk.encoders.graphs.encoder_graph import EncoderGraph
from grouptalk.encoders.specs import ENCODERS
from grouptalk.graphs import Weights

_FLOAT = {"siglip2": siglip.build, "resnet50": resnet.build, "vgg16": vgg.build}
_INTEGER = {"siglip2": siglip_int8.build, "resnet50": resnet_int8.build}


def main(name: str, precision: str, weights: str, folder: str) -> None:
    build = (_FLOAT if precision.startswith("fp") else _INTEGER)[name]
    try:
        graph = EncoderGraph(ENCODERS[name], precision, Path(folder))
        graph.finish(build(graph, Weights(Path(weights))))
    except SafetensorError as error:
        sys.exit(f"it is not a safetensors file of {name}'s tensors ({error}).")
    except (OSError, ValueError) as error:
        sys.exit(f"{error}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
