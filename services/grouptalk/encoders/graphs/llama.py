"""SmolVLM's language model, a Llama, as one graph that reads a picture, writes and scores.

It takes any new tokens with the positions that they stand at and a mask of what each may see, so the
tokens of many sentences can share one cache. Adapters are inputs, so every bundle shares the graph.
"""

from functools import partial
from itertools import count, takewhile

import numpy as np

from grouptalk.encoders.graphs.int8 import scaled_per_token
from grouptalk.graphs import Array, Graph, Value, Weights

OPSET = 23  # for Attention, RotaryEmbedding and RMSNormalization
HEAD_WIDTH, ROPE_THETA, EPSILON, MAX_POSITIONS = 64, 100_000, 1e-5, 2048
PREFIX = "model.text_model"
# A layer's four products, by the name of their adapters, each with the published matrices that it stacks.
PRODUCTS = {
    "qkv": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    "out": ["self_attn.o_proj"],
    "gate_up": ["mlp.gate_proj", "mlp.up_proj"],
    "down": ["mlp.down_proj"],
}
_BLOCK = 64


def layer_names(weights: Weights) -> list[str]:
    names = (f"{PREFIX}.layers.{index}" for index in count())
    return list(takewhile(lambda name: f"{name}.mlp.up_proj.weight" in weights, names))


def stacked(weights: Weights, layer: str, product: str) -> Array:
    """(outputs, inputs)"""
    return np.concatenate([weights.whole(f"{layer}.{name}.weight") for name in PRODUCTS[product]])


def rotary_angles() -> Array:
    """(positions, HEAD_WIDTH / 2)"""
    return np.arange(MAX_POSITIONS)[:, None] * ROPE_THETA ** -(np.arange(0, HEAD_WIDTH, 2) / HEAD_WIDTH)


def language_model(graph: Graph, weights: Weights, *, int8: bool) -> None:
    op = graph.op
    shared_width, width = weights.shape(f"{PREFIX}.layers.0.self_attn.k_proj.weight")
    heads, shared_heads = width // HEAD_WIDTH, shared_width // HEAD_WIDTH
    tokens = graph.look_up(weights, f"{PREFIX}.embed_tokens.weight", graph.input("tokens", ["n"], np.int64))
    x = op("Unsqueeze", op("Concat", graph.input("picture", ["patches", width]), tokens, axis=0), [0])
    positions, visible = (
        graph.input("positions", [1, "new"], np.int64),
        graph.input("visible", ["new", "all"], bool),
    )
    cos, sin = (graph.constant(wave(rotary_angles())) for wave in (np.cos, np.sin))
    mixer = _hadamard()

    def multiply(x: Value, weight: Array) -> Value:
        if not int8:
            return op("MatMul", x, weight.T)
        # A few channels are hundreds of times the rest. Mixed with their neighbours, they survive rounding.
        x = op("MatMul", op("Reshape", x, [-1, _BLOCK]), mixer)
        mixed = (weight.reshape(-1, _BLOCK) @ mixer).reshape(weight.shape)
        return scaled_per_token(graph, op("Reshape", x, [1, -1, weight.shape[1]]), mixed)

    def norm(name: str, x: Value) -> Value:
        return op("RMSNormalization", x, weights.get(f"{name}.weight", width), epsilon=EPSILON)

    def with_adapter(index: int, name: str, strengths: Value, product: str, x: Value) -> Value:
        weight = stacked(weights, name, product)
        a = graph.input(f"{index}.{product}.a", [weight.shape[1], f"rank.{index}"])
        b = graph.input(f"{index}.{product}.b", [f"rank.{index}", len(weight)])
        return op("Add", multiply(x, weight), op("MatMul", op("Mul", op("MatMul", x, a), strengths), b))

    for index, name in enumerate(layer_names(weights)):
        # A layer without adapters is given some of rank 0.
        adapted = partial(
            with_adapter, index, name, graph.input(f"{index}.strengths", ["new", f"rank.{index}"])
        )
        y = adapted("qkv", norm(f"{name}.input_layernorm", x))
        query, key, value = graph.multi_op("Split", y, [width, shared_width, shared_width], outputs=3, axis=2)
        query = op("RotaryEmbedding", query, cos, sin, positions, num_heads=heads)
        key = op("RotaryEmbedding", key, cos, sin, positions, num_heads=shared_heads)
        past = [
            graph.input(f"{index}.{part}", [1, shared_heads, "old", HEAD_WIDTH])
            for part in ("keys", "values")
        ]
        y, keys, values = graph.multi_op(
            "Attention",
            query,
            key,
            value,
            visible,
            *past,
            outputs=3,
            q_num_heads=heads,
            kv_num_heads=shared_heads,
        )
        graph.output(f"{index}.next_keys", keys, None)
        graph.output(f"{index}.next_values", values, None)
        x = op("Add", x, adapted("out", y))
        y = adapted("gate_up", norm(f"{name}.post_attention_layernorm", x))
        gate, up = graph.multi_op("Split", y, outputs=2, axis=2, num_outputs=2)
        x = op("Add", x, adapted("down", op("Mul", op("Mul", gate, op("Sigmoid", gate)), up)))

    x = norm(f"{PREFIX}.norm", op("Gather", x, graph.input("wanted", ["rows"], np.int64), axis=1))
    logits = op("Squeeze", multiply(x, weights.whole("lm_head.weight")), [0])
    graph.output("log_probs", op("LogSoftmax", logits), None)
    graph.save()


def _hadamard() -> Array:
    """An orthogonal matrix that spreads each channel evenly over its block."""
    matrix = np.ones((1, 1), np.float32)
    while len(matrix) < _BLOCK:
        matrix = np.block([[matrix, matrix], [matrix, -matrix]])
    return np.asarray(matrix / np.float32(_BLOCK**0.5))
