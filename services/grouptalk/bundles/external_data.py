"""An ONNX file names the files that hold its weights; an imported one could name any file on the host."""

from collections.abc import Iterator
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError, Message

from grouptalk.errors import InvalidBundle


def check_external_data(graph_file: Path, *, allowed: str) -> None:
    try:
        model = onnx.load_model_from_string(graph_file.read_bytes())
    except DecodeError as error:
        raise InvalidBundle(f"The bundle's {graph_file.name} is not an ONNX model.") from error
    for tensor in _tensors(model):
        for entry in tensor.external_data:
            if entry.key == "location" and entry.value != allowed:
                raise InvalidBundle(
                    f"The bundle's {graph_file.name} reads weights from {entry.value!r}; "
                    f"only {allowed} is allowed."
                )


def _tensors(message: Message) -> Iterator[onnx.TensorProto]:
    """Every tensor at any depth: they also hide in attributes, subgraphs and functions."""
    if isinstance(message, onnx.TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type is not None:
            for child in [value] if isinstance(value, Message) else value:
                yield from _tensors(child)
