"""The products in 8 bits that the LSTM's graphs are made of, on the bundle's stored weights."""

from collections.abc import Sequence

import numpy as np

from grouptalk.families.manifest import WEIGHTS
from grouptalk.graphs import Graph, Value, byte
from grouptalk_models.families.lstm.export.weights import SCALE_SUFFIX

UNIT, _ZERO = 1 / 127, 128


class LstmGraph(Graph):
    def weights(self, name: str) -> Value:
        return self.stored(WEIGHTS, name)

    def linear(self, rows: Value, layer: str) -> Value:
        weight = self.cast(self.weights(f"{layer}.weight"))
        return self.op("Gemm", rows, weight, self.weights(f"{layer}.bias"), transB=1)

    def quantised(self, rows: Value) -> tuple[Value, Value]:
        """Bytes, and the size of a unit in each row. No row depends on the others."""
        largest = self.op("Max", self.op("ReduceMax", self.op("Abs", rows), [-1]), 1e-9)
        return self.unit_bytes(self.op("Div", rows, largest)), self.op("Mul", largest, UNIT)

    def unit_bytes(self, values: Value) -> Value:
        """Values from -1 to 1 as bytes that count in UNITs."""
        return self.op("QuantizeLinear", values, UNIT, byte(_ZERO))

    def as_bytes(self, integers: Value) -> Value:
        return self.cast(self.op("Add", self.cast(integers), float(_ZERO)), np.uint8)

    def integer_product(self, row_bytes: Value, matrix: Value) -> Value:
        return self.op("MatMulInteger", row_bytes, matrix, byte(_ZERO))

    def products(self, row_bytes: Value, matrices: Sequence[str], inputs: range, unit: float = 1.0) -> Value:
        """Each part of the first axis times the `inputs` rows of its own stored matrix.

        From (matrices, a, b, len(inputs)) to (matrices, a, b, outputs).
        """
        parts = self.multi_op("Split", row_bytes, outputs=len(matrices), num_outputs=len(matrices))
        products = [
            self.integer_product(part, self.op("Slice", self.weights(name), [inputs.start], [inputs.stop]))
            for part, name in zip(parts, matrices, strict=True)
        ]
        scales = self.stacked([name + SCALE_SUFFIX for name in matrices])
        return self.op("Mul", self.cast(self.op("Concat", *products, axis=0)), self.op("Mul", scales, unit))

    def stacked(self, vectors: Sequence[str]) -> Value:
        """Stored vectors as (vectors, 1, 1, length)."""
        joined = self.op("Concat", *map(self.weights, vectors), axis=0)
        return self.op("Reshape", joined, [len(vectors), 1, 1, -1])

    def by_word(self, matrix: str) -> Value:
        """A stored matrix (dim, words) with a row for each word, which is quicker to look up."""
        return self.op("Transpose", self.weights(matrix))

    def scales(self, matrix: str, words: Value) -> Value:
        return self.op("Gather", self.weights(matrix + SCALE_SUFFIX), words)
