"""python -m grouptalk.encoders.graphs NAME PRECISION WEIGHTS FOLDER: the child that `compiled` starts."""

import sys
from pathlib import Path

from safetensors import SafetensorError

from grouptalk.encoders.compiled import DATA_FILE, GRAPH_FILE
from grouptalk.encoders.graphs import llama, resnet, resnet_int8, siglip, vgg
from grouptalk.encoders.graphs.encoder_graph import EncoderGraph
from grouptalk.encoders.graphs.siglip_int8 import Int8Transformer
from grouptalk.encoders.specs import ENCODERS, TEXT_SUFFIX
from grouptalk.graphs import Graph, Weights


def build(name: str, precision: str, weights: Weights, folder: Path) -> None:
    int8 = precision == "int8"
    transformer = Int8Transformer if int8 else siglip.Transformer
    if name == f"siglip2{TEXT_SUFFIX}":
        return siglip.text_tower(Graph(folder / GRAPH_FILE, data_file=DATA_FILE), weights, transformer)
    if name.endswith(TEXT_SUFFIX):
        text_graph = Graph(folder / GRAPH_FILE, data_file=DATA_FILE, opset=llama.OPSET)
        return llama.language_model(text_graph, weights, int8=int8)
    graph = EncoderGraph(ENCODERS[name], precision, folder)
    if name == "siglip2":
        return siglip.image_tower(graph, weights, transformer)
    if name.startswith("smolvlm"):
        return siglip.smolvlm_tower(graph, weights, transformer)
    cnn = vgg if name == "vgg16" else resnet_int8 if int8 else resnet
    return graph.finish(cnn.build(graph, weights))


def main(name: str, precision: str, weights: str, folder: str) -> None:
    try:
        build(name, precision, Weights(Path(weights)), Path(folder))
    except SafetensorError as error:
        sys.exit(f"it is not a safetensors file of {name}'s tensors ({error}).")
    except (OSError, ValueError) as error:
        sys.exit(f"{error}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
