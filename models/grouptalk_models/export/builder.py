"""Builds ONNX graphs whose weights lie in a safetensors file. torch's exporter would copy them into each.

Operators on weights alone cost nothing at run time: ONNX Runtime works them out as it loads a graph.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from grouptalk.bundles.bundle import WEIGHTS
from grouptalk_models.export.weights import SCALE_SUFFIX, Stored

_OPSET, _IR_VERSION = 20, 9
UNIT, _ZERO = 1 / 127, 128
_TYPES = {"F32": TensorProto.FLOAT, "F16": TensorProto.FLOAT16, "I8": TensorProto.INT8}

Shape = Sequence[int | str]


class Builder:
    def __init__(self, stored: dict[str, Stored]) -> None:
        self._stored = stored
        self._nodes: list[onnx.NodeProto] = []
        self._tensors: dict[str, TensorProto] = {}
        self._renamed: dict[str, str] = {}
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []

    def input(self, name: str, shape: Shape, kind: int = TensorProto.FLOAT) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def output(self, name: str, value: str, shape: Shape, kind: int = TensorProto.FLOAT) -> None:
        for node in self._nodes:  # renamed, since an Identity node would copy the value
            for names in (node.input, node.output):
                names[:] = [name if old == value else old for old in names]
        self._renamed[value] = name
        self._outputs.append(helper.make_tensor_value_info(name, kind, shape))

    def ops(self, operator: str, count: int, *inputs: str, **attributes: Any) -> list[str]:
        names = [f"{operator}_{len(self._nodes)}_{index}" for index in range(count)]
        self._nodes.append(
            helper.make_node(operator, [self._renamed.get(i, i) for i in inputs], names, **attributes)
        )
        return names

    def op(self, operator: str, *inputs: str, **attributes: Any) -> str:
        return self.ops(operator, 1, *inputs, **attributes)[0]

    def constant(self, value: Any, dtype: type = np.float32) -> str:
        name = f"constant_{len(self._tensors)}"
        self._tensors[name] = numpy_helper.from_array(np.array(value, dtype), name)
        return name

    def ints(self, *values: int) -> str:
        return self.constant(values, np.int64)

    def weights(self, name: str) -> str:
        stored = self._stored[name]
        tensor = TensorProto(name=name, data_type=_TYPES[stored.dtype], dims=stored.shape)
        tensor.data_location = TensorProto.EXTERNAL
        for key, value in (("location", WEIGHTS), ("offset", stored.offset), ("length", stored.length)):
            tensor.external_data.add(key=key, value=str(value))
        self._tensors[name] = tensor
        return self.floats(name) if stored.dtype == "F16" else name

    def linear(self, rows: str, layer: str) -> str:
        return self.op("Gemm", rows, self.weights(f"{layer}.weight"), self.weights(f"{layer}.bias"), transB=1)

    def reshaped(self, values: str, *shape: int) -> str:
        """0 keeps an axis as it is, and -1 takes what is left."""
        return self.op("Reshape", values, self.ints(*shape))

    def quantised(self, rows: str) -> tuple[str, str]:
        """Bytes, and the size of a unit in each row. No row depends on the others."""
        largest = self.op("ReduceMax", self.op("Abs", rows), self.ints(-1))
        largest = self.op("Max", largest, self.constant(1e-9))
        return self.unit_bytes(self.op("Div", rows, largest)), self.op("Mul", largest, self.constant(UNIT))

    def unit_bytes(self, values: str) -> str:
        """Values from -1 to 1 as bytes that count in UNITs."""
        return self.op("QuantizeLinear", values, self.constant(UNIT), self.constant(_ZERO, np.uint8))

    def as_bytes(self, integers: str) -> str:
        shifted = self.op("Add", self.floats(integers), self.constant(_ZERO))
        return self.op("Cast", shifted, to=TensorProto.UINT8)

    def floats(self, values: str) -> str:
        return self.op("Cast", values, to=TensorProto.FLOAT)

    def integer_product(self, row_bytes: str, matrix: str) -> str:
        return self.op("MatMulInteger", row_bytes, matrix, self.constant(_ZERO, np.uint8))

    def products(self, row_bytes: str, matrices: Sequence[str], inputs: range, unit: float = 1.0) -> str:
        """Each part of the first axis times the `inputs` rows of its own stored matrix.

        From (matrices, a, b, len(inputs)) to (matrices, a, b, outputs).
        """
        parts = self.ops("Split", len(matrices), row_bytes, num_outputs=len(matrices))
        bounds = self.ints(inputs.start), self.ints(inputs.stop)
        products = [
            self.integer_product(part, self.op("Slice", self.weights(name), *bounds))
            for part, name in zip(parts, matrices, strict=True)
        ]
        scales = self.stacked([name + SCALE_SUFFIX for name in matrices])
        product = self.floats(self.op("Concat", *products, axis=0))
        return self.op("Mul", product, self.op("Mul", scales, self.constant(unit)))

    def stacked(self, vectors: Sequence[str]) -> str:
        """Stored vectors as (vectors, 1, 1, length)."""
        return self.reshaped(self.op("Concat", *map(self.weights, vectors), axis=0), len(vectors), 1, 1, -1)

    def by_word(self, matrix: str) -> str:
        """A stored matrix (dim, words) with a row for each word, which is quicker to look up."""
        return self.op("Transpose", self.weights(matrix))

    def scales(self, matrix: str, words: str) -> str:
        return self.op("Gather", self.weights(matrix + SCALE_SUFFIX), words)

    def model(self, name: str) -> bytes:
        graph = helper.make_graph(
            self._nodes, name, self._inputs, self._outputs, list(self._tensors.values())
        )
        opsets = [helper.make_opsetid("", _OPSET)]
        serialized: bytes = helper.make_model(
            graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="grouptalk"
        ).SerializeToString()
        return serialized
