"""Token merging (Bolya et al. 2023): a tower carries its most alike patches on as one token.

Blank margins and sky go first. The graph takes one picture at a time.
"""

import numpy as np

from grouptalk.encoders.graphs.siglip import HEAD_WIDTH
from grouptalk.graphs import Graph, Value

_GRID = 32  # patches a side
# By layer: the tokens that go before its MLP. Half are left. Merging more or sooner lost details on dev.
_LEAVING = {2: 288, 4: 144, 6: 80}
_EXTRA = 4  # channels added to each head


class Merger:
    """The tokens of SmolVLM's tower, as they get fewer."""

    def __init__(self, graph: Graph, width: int) -> None:
        self._graph, self._width, self._count = graph, width, _GRID**2
        self._sizes: Value | None = None  # (tokens, 1): the patches in each
        self._owners: Value | None = None  # (patches,): the token of each

    def attention(self, query: Value, key: Value, value: Value) -> Value:
        """A token counts for as many patches as it holds.

        The log of its size rides on its key, since the fast kernel takes no bias.
        """
        op, heads, count = self._graph.op, self._width // HEAD_WIDTH, self._count

        def widened(x: Value, extra: Value) -> Value:
            x = op("Concat", op("Reshape", x, [count, heads, HEAD_WIDTH]), extra, axis=2)
            return op("Reshape", x, [1, count, -1])

        if self._sizes:
            shape = [count, heads, _EXTRA]
            query = widened(query, op("Expand", HEAD_WIDTH**0.5 / _EXTRA, shape))
            key = widened(key, op("Expand", op("Unsqueeze", op("Log", self._sizes), [2]), shape))
        return op(
            "com.microsoft.MultiHeadAttention", query, key, value, num_heads=heads, scale=HEAD_WIDTH**-0.5
        )

    def merge(self, layer: int, x: Value, key: Value) -> Value:
        """Of every second token, those whose key is nearest to one of the others' join that token."""
        if layer not in _LEAVING:
            return x
        op, count, leaving = self._graph.op, self._count, _LEAVING[layer]
        places = np.arange(count)
        is_host = (places + (0 if self._sizes else places // _GRID)) % 2 == 1  # at first, a chessboard
        guests, hosts, staying = places[~is_host], places[is_host], int((~is_host).sum()) - leaving
        x, sizes = op("Squeeze", x, [0]), self._sizes or self._graph.constant(np.ones((count, 1)))

        key = op("Squeeze", key, [0])
        of_guests, of_hosts = op("Gather", key, guests), op("Gather", key, hosts)
        lengths = op(
            "Add",
            op("ReduceSumSquare", of_guests, [1]),
            op("Transpose", op("ReduceSumSquare", of_hosts, [1])),
        )
        likeness = op(
            "Gemm", of_guests, of_hosts, lengths, transB=1, alpha=2.0, beta=-1.0
        )  # minus the squared distance
        _, order = self._graph.multi_op(
            "TopK", op("ReduceMax", likeness, [1], keepdims=0), [len(guests)], outputs=2
        )
        gone, kept = self._graph.multi_op("Split", order, [leaving, staying], outputs=2)
        targets = op("Gather", op("ArgMax", likeness, axis=1, keepdims=0), gone)
        gone, kept = op("Gather", guests, gone), op("Gather", guests, kept)
        # A product and no scatter, whose threads could add in any order.
        joins = self._graph.cast(op("Equal", np.arange(len(hosts))[:, None], targets))

        def summed(values: Value) -> Value:
            joined = op("Add", op("Gather", values, hosts), op("MatMul", joins, op("Gather", values, gone)))
            return op("Concat", joined, op("Gather", values, kept), axis=0)

        self._count, self._sizes = count - leaving, summed(sizes)
        moves = op(
            "ScatterElements",
            np.cumsum(is_host) - 1,
            op("Concat", gone, kept, axis=0),
            op("Concat", targets, len(hosts) + np.arange(staying), axis=0),
        )
        self._owners = op("Gather", moves, self._owners) if self._owners else moves
        return op("Unsqueeze", op("Div", summed(op("Mul", x, sizes)), self._sizes), [0])

    def unmerge(self, x: Value) -> Value:
        """A token for each patch again."""
        return self._graph.op("Gather", x, self._owners, axis=1) if self._owners else x
