"""The reader, a describer's step and the ranker, in standard ONNX operators."""

from collections.abc import Sequence

import numpy as np
from onnx import TensorProto

from grouptalk.text import END
from grouptalk_models.export.builder import Builder
from grouptalk_models.networks.model import CaptionModel
from grouptalk_models.networks.ranker import FLUENCY_HIDDEN_DIM, FLUENCY_WEIGHT, HINT_THRESHOLD
from grouptalk_models.networks.reader import ROOT_FLOOR


def reader_graph(g: Builder, model: CaptionModel) -> bytes:
    sizes = model.architecture
    features = g.input("features", ["images", sizes.feature_dim])
    if sizes.square_root:
        features = g.op("Sqrt", g.op("Max", features, g.constant(ROOT_FLOOR)))
    features = g.op("LpNormalization", features, axis=1)
    image = g.op("LpNormalization", g.linear(features, "reader.projection"), axis=1)
    wide = g.op("Gelu", g.linear(g.op("Mul", image, g.constant(model.image_scale)), "trunk.0"))
    norm = g.weights("trunk.4.weight"), g.weights("trunk.4.bias")
    context = g.op("LayerNormalization", g.linear(wide, "trunk.3"), *norm)
    likeness = g.rows(g.integer_product(image, "ranker.word_vectors"), len(model.embedding))
    likeness = g.op("Mul", likeness, g.weights("ranker.hint_scales"))
    hints = g.op("Relu", g.op("Sub", likeness, g.constant(HINT_THRESHOLD)))
    g.output("image", image, ["images", sizes.image_dim])
    g.output("context", context, ["images", sizes.context_dim])
    g.output("hints", hints, ["images", len(model.embedding)])
    g.output("photo", g.op("Sigmoid", g.linear(features, "reader.photo_probe")), ["images", 1])
    return g.model("reader")


def describer_graph(g: Builder, model: CaptionModel, describers: Sequence[int]) -> bytes:
    """One step of one describer, or of several side by side: each takes an equal part of the rows."""
    sizes, word_count = model.architecture, len(model.embedding)
    context = g.input("context", [1, sizes.context_dim])
    hints = g.input("hints", [1, word_count])
    word = g.input("word", ["rows"], TensorProto.INT64)
    state = g.input("state", ["rows", 2 * sizes.hidden_dim])
    penalty = g.input("penalty", [word_count])
    count = g.input("count", [1], TensorProto.INT64)

    def own(name: str) -> list[str]:
        return [f"voices.{index}.{name}" for index in describers]

    embedded = g.op("Mul", g.op("Transpose", g.columns("embedding", word)), g.constant(model.embed_scale))
    context = g.op("Expand", context, g.op("Concat", g.op("Shape", word), g.ints(1), axis=0))
    hidden, cell = g.ops("Split", 2, state, axis=1, num_outputs=2)
    from_input = g.integer_product(g.op("Concat", embedded, context, axis=1), *own("lstm.weight_ih_l0"))
    gates = g.op("Add", from_input, g.integer_product(hidden, *own("lstm.weight_hh_l0")))
    gates = g.op(
        "Add", gates, g.op("Add", g.stacked(*own("lstm.bias_ih_l0")), g.stacked(*own("lstm.bias_hh_l0")))
    )
    write, keep, content, show = g.ops("Split", 4, g.rows(gates, 4 * sizes.hidden_dim), axis=1, num_outputs=4)
    written = g.op("Mul", g.op("Sigmoid", write), g.op("Tanh", content))
    cell = g.op("Add", g.op("Mul", g.op("Sigmoid", keep), cell), written)
    hidden = g.op("Mul", g.op("Sigmoid", show), g.op("Tanh", cell))

    query = g.integer_product(g.op("Concat", hidden, context, axis=1), *own("output.weight"))
    query = g.rows(g.op("Add", query, g.stacked(*own("output.bias"))), sizes.embed_dim + 1)
    query, heed = g.ops("Split", 2, query, g.ints(sizes.embed_dim, 1), axis=1)
    logits = g.op("Add", g.rows(g.integer_product(query, "embedding"), word_count), g.weights("word_bias"))
    log_probs = g.op("LogSoftmax", g.op("Add", logits, g.op("Mul", heed, hints)), axis=1)
    top_log_probs, top_words = g.ops("TopK", 2, g.op("Add", log_probs, penalty), count, axis=1)

    g.output("log_probs", log_probs, ["rows", word_count])
    g.output("next_state", g.op("Concat", hidden, cell, axis=1), ["rows", 2 * sizes.hidden_dim])
    g.output("top_words", top_words, ["rows", "count"], TensorProto.INT64)
    g.output("top_log_probs", top_log_probs, ["rows", "count"])
    g.output("end_log_prob", g.op("Gather", log_probs, g.constant(END, np.int64), axis=1), ["rows"])
    return g.model("describer")


def ranker_graph(g: Builder, model: CaptionModel) -> bytes:
    image = g.input("image", ["images", model.architecture.image_dim])
    words = g.input("words", ["texts", "time"], TensorProto.INT64)
    lengths = g.input("lengths", ["texts"], TensorProto.INT32)

    is_word = g.op("Cast", words, to=TensorProto.BOOL)  # END, the padding, is 0
    vectors = g.op(
        "Mul", g.columns("ranker.word_vectors", words), g.op("Cast", is_word, to=TensorProto.FLOAT)
    )
    summed = g.op("ReduceSum", vectors, g.ints(2), keepdims=0)
    sentences = g.op("Add", summed, g.columns("ranker.word_vectors", g.ints(END)))
    cosines = g.op("MatMul", image, g.op("LpNormalization", sentences, axis=0))

    def in_onnx_order(name: str) -> str:
        write, keep, content, show = g.ops(
            "Split", 4, g.weights(f"ranker.fluency.lstm.{name}_l0"), num_outputs=4
        )
        return g.op("Unsqueeze", g.op("Concat", write, show, keep, content, axis=0), g.ints(0))

    embedded = g.op("Gather", g.weights("ranker.fluency.embedding.weight"), g.op("Transpose", words))
    biases = g.op("Concat", in_onnx_order("bias_ih"), in_onnx_order("bias_hh"), axis=1)
    matrices = in_onnx_order("weight_ih"), in_onnx_order("weight_hh")
    _, last = g.ops("LSTM", 2, embedded, *matrices, biases, lengths, hidden_size=FLUENCY_HIDDEN_DIM)
    order = g.op("Sigmoid", g.linear(g.op("Squeeze", last, g.ints(0)), "ranker.fluency.output"))
    penalty = g.op("Mul", g.op("Sub", g.op("Transpose", order), g.constant(1)), g.constant(FLUENCY_WEIGHT))
    g.output("fit", g.op("Add", cosines, penalty), ["images", "texts"])
    return g.model("ranker")
