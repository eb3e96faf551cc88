"""A thin layer over `onnx.helper`, with which a graph reads like the forward pass that it is."""

from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Any, Self

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

from grouptalk.encoders.compiled import DATA_FILE, GRAPH_FILE
from grouptalk.encoders.specs import SIDE, EncoderSpec

Array = NDArray[Any]
Value = str  # the name of a tensor in the graph

_OPSET, _IR_VERSION = 21, 10
_INLINE_BYTES = 1024
_ALIGNMENT = 64


def byte(value: int) -> Array:
    return np.array(value, np.uint8)


def weight_steps(weight: Array) -> Array:
    """For each row of (outputs, inputs), the finest step at which 8-bit kernels are exact on every CPU.

    x86 without VNNI adds the products of two neighbouring inputs in 16 bits, and silently clips the sum. It
    cannot reach that far while the two weights add up to 128 steps at most, rounding included.
    """
    pairs = np.add.reduceat(weight, np.arange(0, weight.shape[1], 2), axis=1)
    return np.asarray(np.maximum(np.abs(weight).max(1) / 127, np.abs(pairs).max(1) / 126) + 1e-12)


class Weights:
    """A safetensors file, read one tensor at a time."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def get(self, name: str, *shape: int) -> Array:
        with safe_open(self._path, "numpy") as file:  # reopened, so that pages once read are let go
            tensor: Array = file.get_tensor(name)
        if tensor.shape != shape:
            raise ValueError(f"its {name} has shape {tensor.shape}, not {shape}")
        if not np.isfinite(tensor).all():
            raise ValueError(f"its {name} holds values that are not finite")
        return tensor.astype(np.float32, copy=False)

    def layer(self, name: str, *shape: int) -> tuple[Array, Array]:
        """A layer's weight and bias."""
        return self.get(f"{name}.weight", *shape), self.get(f"{name}.bias", shape[0])


class Graph:
    """Takes `pixels`, uint8 (batch, 224, 224, 3), and gives `features`, float32 (batch, dim)."""

    def __init__(self, spec: EncoderSpec, precision: str, folder: Path) -> None:
        self.spec = spec
        self._float = np.dtype(np.float16 if precision == "fp16" else np.float32)
        self._folder = folder
        self._names = (f"t{number}" for number in count())
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self._data = (folder / DATA_FILE).open("wb")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._data.close()

    def op(self, kind: str, *inputs: Value | Array | float | list[int], **attributes: Any) -> Value:
        """Add an operator. An input that is not a name becomes a constant."""
        return self.multi_op(kind, *inputs, outputs=1, **attributes)[0]

    def multi_op(
        self, kind: str, *inputs: Value | Array | float | list[int], outputs: int, **attributes: Any
    ) -> list[Value]:
        domain, _, operator = kind.rpartition(".")
        names = [value if isinstance(value, str) else self._constant(np.asarray(value)) for value in inputs]
        results = [next(self._names) for _ in range(outputs)]
        self._nodes.append(helper.make_node(operator, names, results, domain=domain, **attributes))
        return results

    def normalised_pixels(self) -> Value:
        """The input as the network was trained on it, still (batch, height, width, channel)."""
        mean, std = np.array(self.spec.mean), np.array(self.spec.std)
        pixels = self.op("Cast", "pixels", to=helper.np_dtype_to_tensor_dtype(self._float))
        # Tiled over a row: ONNX Runtime is slow to broadcast over an axis of three.
        scale, shift = (np.tile(values, (SIDE, 1)) for values in (1 / (255 * std), -mean / std))
        return self.op("Add", self.op("Mul", pixels, scale), shift)

    def finish(self, features: Value, also: Iterable[Value] = ()) -> None:
        """Write the graph. `also` names further outputs."""
        self._nodes.append(helper.make_node("Cast", [features], ["features"], to=TensorProto.FLOAT))
        graph = helper.make_graph(
            self._nodes,
            self.spec.name,
            [helper.make_tensor_value_info("pixels", TensorProto.UINT8, ["batch", SIDE, SIDE, 3])],
            [
                helper.make_tensor_value_info("features", TensorProto.FLOAT, ["batch", self.spec.dim]),
                *map(helper.make_empty_tensor_value_info, also),
            ],
            self._constants,
        )
        opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        (self._folder / GRAPH_FILE).write_bytes(model.SerializeToString())

    def _constant(self, array: Array) -> Value:
        if array.dtype.kind == "f":
            array = array.astype(self._float, copy=False)
        name = next(self._names)
        if array.nbytes <= _INLINE_BYTES:
            tensor = numpy_helper.from_array(array, name)
        else:
            # Written at once, so that building never holds the whole model.
            self._data.write(bytes(-self._data.tell() % _ALIGNMENT))
            kind = helper.np_dtype_to_tensor_dtype(array.dtype)
            tensor = TensorProto(name=name, data_type=kind, dims=array.shape, data_location="EXTERNAL")
            place = {"location": DATA_FILE, "offset": self._data.tell(), "length": array.nbytes}
            for key, value in place.items():
                tensor.external_data.add(key=key, value=str(value))
            self._data.write(np.ascontiguousarray(array).data)
        self._constants.append(tensor)
        return name
