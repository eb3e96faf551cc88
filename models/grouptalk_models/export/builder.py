"""Builds ONNX graphs whose weights lie in a safetensors file. torch's exporter would copy them into each."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from grouptalk.bundles.bundle import WEIGHTS
from grouptalk_models.export.weights import SCALE_SUFFIX, Stored

_OPSET, _IR_VERSION = 20, 9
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
        return self.op("Cast", name, to=TensorProto.FLOAT) if stored.dtype == "F16" else name

    def linear(self, rows: str, layer: str) -> str:
        return self.op("Gemm", rows, self.weights(f"{layer}.weight"), self.weights(f"{layer}.bias"), transB=1)

    def integer_product(self, rows: str, *matrices: str) -> str:
        """rows @ matrix in int8. Several matrices each take an equal part of the rows.

        Returns (matrices, rows of each, outputs). Each row has its own scale, so none depends on the others.
        """
        count = len(matrices)
        rows = self.op("Reshape", rows, self.ints(count, -1, self._stored[matrices[0]].shape[0]))
        largest = self.op(
            "Max", self.op("ReduceMax", self.op("Abs", rows), self.ints(2)), self.constant(1e-9)
        )
        step, zero = self.constant(1 / 127), self.constant(128, np.uint8)
        parts = self.ops(
            "Split",
            count,
            self.op("QuantizeLinear", self.op("Div", rows, largest), step, zero),
            num_outputs=count,
        )
        products = [
            self.op("MatMulInteger", part, self.weights(name), zero)
            for part, name in zip(parts, matrices, strict=True)
        ]
        product = self.op("Cast", self.op("Concat", *products, axis=0), to=TensorProto.FLOAT)
        scales = self.op("Mul", self.stacked(*(name + SCALE_SUFFIX for name in matrices)), step)
        return self.op("Mul", self.op("Mul", product, scales), largest)

    def stacked(self, *vectors: str) -> str:
        """Stored vectors as (vectors, 1, length)."""
        joined = self.op("Concat", *map(self.weights, vectors), axis=0)
        return self.op("Reshape", joined, self.ints(len(vectors), 1, -1))

    def rows(self, values: str, width: int) -> str:
        return self.op("Reshape", values, self.ints(-1, width))

    def columns(self, matrix: str, indices: str) -> str:
        """Look words up in an integer matrix (dim, words); returns (dim, *indices' shape)."""
        integers = self.op("Gather", self.weights(matrix), indices, axis=1)
        scales = self.op("Gather", self.weights(matrix + SCALE_SUFFIX), indices)
        return self.op("Mul", self.op("Cast", integers, to=TensorProto.FLOAT), scales)

    def model(self, name: str) -> bytes:
        graph = helper.make_graph(
            self._nodes, name, self._inputs, self._outputs, list(self._tensors.values())
        )
        opsets = [helper.make_opsetid("", _OPSET)]
        serialized: bytes = helper.make_model(
            graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="grouptalk"
        ).SerializeToString()
        return serialized
