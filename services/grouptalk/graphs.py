"""Builds ONNX graphs: a thin layer over `onnx.helper`, with which a graph reads like a forward pass.

Operators on constants alone cost nothing at run time: ONNX Runtime works them out as it loads a graph.
"""

import json
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

Array = NDArray[Any]
Value = str  # the name of a tensor in the graph; "" leaves an optional input out
Operand = Value | Array | float | Sequence[int]
Shape = Sequence[int | str]  # a name stands for a size that varies

_TABLE_ROWS = 8192  # rounded at once
_INLINE_BYTES = 1024
_ALIGNMENT = 64
_SAFETENSORS_TYPES = {
    "F32": TensorProto.FLOAT,
    "F16": TensorProto.FLOAT16,
    "BF16": TensorProto.BFLOAT16,
    "I8": TensorProto.INT8,
    "U8": TensorProto.UINT8,
}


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

    def __contains__(self, name: str) -> bool:
        with safe_open(self._path, "numpy") as file:
            return name in file.keys()  # noqa: SIM118 (it is no dict)

    def shape(self, name: str) -> list[int]:
        with safe_open(self._path, "numpy") as file:
            return list(file.get_slice(name).get_shape())

    def rows(self, name: str, start: int, stop: int) -> Array:
        with safe_open(self._path, "numpy") as file:
            return np.asarray(file.get_slice(name)[start:stop], np.float32)

    def whole(self, name: str) -> Array:
        return self.get(name, *self.shape(name))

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
    """The graph that `save` writes to `path`.

    Constants that are floats take the type `floats`. Large ones go to `data_file`, beside `path`, if that is
    given. They are written at once, so that building never holds the whole model.
    """

    def __init__(
        self, path: Path, *, data_file: str | None = None, floats: DTypeLike = np.float32, opset: int = 21
    ) -> None:
        self.path, self.floats, self._opset = path, np.dtype(floats), opset
        self._names = (f"t{number}" for number in count())
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[Value, TensorProto] = {}
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: dict[Value, onnx.ValueInfoProto] = {}
        self._data = path.with_name(data_file) if data_file else None
        if self._data:
            self._data.write_bytes(b"")

    def input(self, name: str, shape: Shape, dtype: DTypeLike = np.float32) -> Value:
        self._inputs.append(helper.make_tensor_value_info(name, _onnx_type(dtype), shape))
        return name

    def output(self, name: str, value: Value, shape: Shape | None, dtype: DTypeLike = np.float32) -> None:
        """Give an operator's result out under `name`. Further operators may still use `value`."""
        self._outputs[value] = helper.make_tensor_value_info(name, _onnx_type(dtype), shape)

    def op(self, kind: str, *inputs: Operand, **attributes: Any) -> Value:
        """Add an operator, such as "com.microsoft.FastGelu". An input that is no name becomes a constant."""
        return self.multi_op(kind, *inputs, outputs=1, **attributes)[0]

    def multi_op(self, kind: str, *inputs: Operand, outputs: int, **attributes: Any) -> list[Value]:
        domain, _, operator = kind.rpartition(".")
        names = [value if isinstance(value, str) else self.constant(np.asarray(value)) for value in inputs]
        results = [next(self._names) for _ in range(outputs)]
        self._nodes.append(helper.make_node(operator, names, results, domain=domain, **attributes))
        return results

    def cast(self, value: Value, dtype: DTypeLike = np.float32) -> Value:
        return self.op("Cast", value, to=_onnx_type(dtype))

    def constant(self, array: Array) -> Value:
        """Only needed for a constant that several operators share."""
        if array.dtype.kind == "f":
            array = array.astype(self.floats, copy=False)
        name = next(self._names)
        if self._data is None or array.nbytes <= _INLINE_BYTES:
            self._constants[name] = numpy_helper.from_array(array, name)
            return name
        with self._data.open("ab") as file:
            file.write(bytes(-file.tell() % _ALIGNMENT))
            tensor = TensorProto(name=name, data_type=_onnx_type(array.dtype), dims=array.shape)
            self._add_external(tensor, self._data.name, file.tell(), array.nbytes)
            file.write(np.ascontiguousarray(array).data)
        return name

    def look_up(self, weights: Weights, table: str, tokens: Value) -> Value:
        """Tokens' embeddings. The table is kept in 8 bits, and only the rows in use are read from disk."""
        length, width = weights.shape(table)
        levels, steps = np.empty((length, width), np.int8), np.empty((length, 1), np.float32)
        for start in range(0, length, _TABLE_ROWS):
            part = slice(start, min(length, start + _TABLE_ROWS))
            rows = weights.rows(table, part.start, part.stop)
            steps[part] = np.abs(rows).max(axis=1, keepdims=True) / 127 + 1e-12
            levels[part] = np.rint(rows / steps[part])
        return self.op("Mul", self.cast(self.op("Gather", levels, tokens)), self.op("Gather", steps, tokens))

    def stored(self, file: str, name: str) -> Value:
        """A tensor that stays in a safetensors file beside the graph, so that several graphs can share it."""
        data_start, header = _header(self.path.with_name(file))
        entry = header[name]
        start, end = entry["data_offsets"]
        tensor = TensorProto(name=name, data_type=_SAFETENSORS_TYPES[entry["dtype"]], dims=entry["shape"])
        self._add_external(tensor, file, data_start + start, end - start)
        return name

    def save(self) -> None:
        renamed = {value: output.name for value, output in self._outputs.items()}  # Identity would copy them
        for node in self._nodes:
            for names in (node.input, node.output):
                names[:] = [renamed.get(name, name) for name in names]
        outputs, constants = list(self._outputs.values()), list(self._constants.values())
        graph = helper.make_graph(self._nodes, self.path.stem, self._inputs, outputs, constants)
        domains = sorted({"", *(node.domain for node in self._nodes)})
        opsets = [helper.make_opsetid(domain, 1 if domain else self._opset) for domain in domains]
        model = helper.make_model(
            graph,
            opset_imports=opsets,
            ir_version=helper.find_min_ir_version_for(opsets[:1]),
            producer_name="grouptalk",
        )
        self.path.write_bytes(model.SerializeToString())

    def _add_external(self, tensor: TensorProto, file: str, offset: int, length: int) -> None:
        tensor.data_location = TensorProto.EXTERNAL
        for key, value in {"location": file, "offset": offset, "length": length}.items():
            tensor.external_data.add(key=key, value=str(value))
        self._constants[tensor.name] = tensor


def relink(graph: Path, file: str) -> None:
    """Find a graph's `stored` tensors again, after the file that holds them was written anew."""
    model, (data_start, header) = onnx.load(graph, load_external_data=False), _header(graph.with_name(file))
    for tensor in model.graph.initializer:
        for entry in tensor.external_data:
            if entry.key == "offset":
                entry.value = str(data_start + header[tensor.name]["data_offsets"][0])
    graph.write_bytes(model.SerializeToString())


def _header(file: Path) -> tuple[int, dict[str, Any]]:
    """Where a safetensors file's data starts, and its entry for each tensor."""
    with file.open("rb") as stream:
        length = int.from_bytes(stream.read(8), "little")
        return 8 + length, json.loads(stream.read(length))


def _onnx_type(dtype: DTypeLike) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
