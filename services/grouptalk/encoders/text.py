"""The half of a pretrained model that reads text: SigLIP2's text tower, or SmolVLM's language model."""

import threading
from pathlib import Path
from weakref import WeakValueDictionary

from grouptalk.encoders.compiled import GRAPH_VERSION, compiled_graph
from grouptalk.encoders.specs import TEXT_SUFFIX, find_spec
from grouptalk.encoders.weights import digest_of, text_weights, tokenizer_file
from grouptalk.runtime import Runtime
from grouptalk.settings import Settings


class TextModel:
    def __init__(self, graph: Path, tokenizer: Path, runtime: Runtime) -> None:
        self.fingerprint, self.device = graph.parent.name, runtime.device
        self.session, self.tokenizer_file = runtime.session(graph), tokenizer


# Held weakly: the memory is freed with the last model that uses it.
_loaded: WeakValueDictionary[tuple[Path, str, int], TextModel] = WeakValueDictionary()
_loading = threading.Lock()


def load_text_model(name: str, settings: Settings) -> TextModel:
    """The process's one copy of the text half of the encoder `name`."""
    runtime = Runtime(settings)
    key = (_graph_folder(name, settings), runtime.device, runtime.threads)
    with _loading:
        model = _loaded.get(key)
        if model is None:
            model = _loaded[key] = TextModel(*prepare_text_model(name, settings), runtime)
    return model


def prepare_text_model(name: str, settings: Settings) -> tuple[Path, Path]:
    """Download and build what is missing. Returns the graph and the tokenizer's file."""
    folder, tokenizer = _graph_folder(name, settings), tokenizer_file(name, settings)
    precision = _precision(settings)
    return compiled_graph(
        folder, name + TEXT_SUFFIX, precision, lambda: text_weights(name, settings)
    ), tokenizer


def _precision(settings: Settings) -> str:
    """Never fp16, which the language model's largest channels could overflow."""
    return "fp32" if settings.precision == "fp32" or Runtime(settings).device == "cuda" else "int8"


def _graph_folder(name: str, settings: Settings) -> Path:
    published = find_spec(name).hub_file
    digest = published.sha256 if published else digest_of(text_weights(name, settings))
    folder = f"{name}{TEXT_SUFFIX}-{digest[:16]}-{_precision(settings)}-v{GRAPH_VERSION}"
    return settings.cache / "encoders" / folder
