"""The reader, a describer's step and the ranker, in standard ONNX operators."""

from collections.abc import Sequence

import numpy as np

from grouptalk.families.lstm.vocabulary import END, Vocabulary
from grouptalk.graphs import Shape, Value
from grouptalk_models.families.lstm.export.products import UNIT, LstmGraph
from grouptalk_models.families.lstm.export.weights import SCALE_SUFFIX
from grouptalk_models.families.lstm.network import (
    FLUENCY_HIDDEN_DIM,
    FLUENCY_WEIGHT,
    HINT_THRESHOLD,
    ROOT_FLOOR,
    CaptionModel,
)

_SWAP_FIRST_AXES = (1, 0, 2, 3)
_LSTM_BIASES = ["lstm.bias_ih_l0", "lstm.bias_hh_l0"]


def reader_graph(g: LstmGraph, model: CaptionModel, vocabulary: Vocabulary) -> None:
    """Everything that stays the same from one word of a caption to the next."""
    sizes = model.architecture
    features = g.input("features", ["images", sizes.feature_dim])
    if sizes.square_root:
        features = g.op("Sqrt", g.op("Max", features, ROOT_FLOOR))
    features = g.op("LpNormalization", features, axis=1)
    image = g.op("LpNormalization", g.linear(features, "reader.projection"), axis=1)
    g.output("image", image, ["images", sizes.image_dim])
    g.output("photo", g.op("Sigmoid", g.linear(features, "reader.photo_probe")), ["images", 1])
    _add_context(g, model, image)
    _add_shortlist(g, model, vocabulary, image)
    g.save()


def _add_context(g: LstmGraph, model: CaptionModel, image: Value) -> None:
    """What the image adds to each describer's gates and to its query, with their biases."""
    sizes, every = model.architecture, range(len(model.describers))
    wide = g.op("Gelu", g.linear(g.op("Mul", image, model.image_scale), "trunk.0"))
    norm = g.weights("trunk.4.weight"), g.weights("trunk.4.bias")
    context = g.op("LayerNormalization", g.linear(wide, "trunk.3"), *norm)
    context, unit = g.quantised(g.op("Reshape", context, [1, -1, 1, sizes.context_dim]))
    context = g.op("Expand", context, [len(every), 1, 1, 1])
    for output, width, matrix, start, biases in (
        ("gates", 4 * sizes.hidden_dim, "lstm.weight_ih_l0", sizes.embed_dim, _LSTM_BIASES),
        ("query", sizes.embed_dim + 1, "output.weight", sizes.hidden_dim, ["output.bias"]),
    ):
        total = g.products(context, _of(every, matrix), range(start, start + sizes.context_dim))
        total = g.op("Mul", total, unit)
        for bias in biases:
            total = g.op("Add", total, g.stacked(_of(every, bias)))
        g.output(output, g.op("Transpose", total, perm=_SWAP_FIRST_AXES), ["images", len(every), 1, width])


def _add_shortlist(g: LstmGraph, model: CaptionModel, vocabulary: Vocabulary, image: Value) -> None:
    """The words that may describe an image: the core, and those others that are hinted at or common."""
    image, unit = g.quantised(image)
    likeness = g.op("Mul", g.cast(g.integer_product(image, g.weights("ranker.word_vectors"))), unit)
    scales = g.op("Mul", g.weights("ranker.word_vectors" + SCALE_SUFFIX), g.weights("ranker.hint_scales"))
    hints = g.op("Relu", g.op("Sub", g.op("Mul", likeness, scales), HINT_THRESHOLD))

    count, others = g.op("Shape", image, end=1), g.input("others", [1], np.int64)
    words = g.op("Expand", vocabulary.core, g.op("Concat", count, [1], axis=0))
    if outside_core := len(vocabulary) - len(vocabulary.core):
        costs = np.array(vocabulary.rarity)
        costs[vocabulary.core] = np.inf
        others = g.op("Min", others, [outside_core])
        _, picks = g.multi_op("TopK", g.op("Sub", hints, costs), others, outputs=2)
        words = g.op("Concat", words, picks, axis=1)
        table = g.op("Transpose", g.op("Gather", g.by_word("embedding"), picks), perm=(0, 2, 1))
        g.output("table", table, ["images", model.architecture.embed_dim, "others"], np.int8)
    shape: Shape = ["images", 1, "listed"]
    hints, words = g.op("GatherElements", hints, words, axis=1), g.op("Reshape", words, [0, 1, -1])
    g.output("hints", g.op("Reshape", hints, [0, 1, -1]), shape)
    g.output("scales", g.scales("embedding", words), shape)
    g.output("biases", g.op("Gather", g.weights("word_bias"), words), shape)
    g.output("shortlist", words, shape, np.int64)


def describer_graph(
    g: LstmGraph, model: CaptionModel, vocabulary: Vocabulary, describers: Sequence[int]
) -> None:
    """One step of one describer, or of several side by side, for every beam of every image."""
    sizes = model.architecture
    rows: Shape = [len(describers), "images", "beams"]
    word = g.input("word", rows, np.int64)
    hidden, cell = g.multi_op(
        "Split", g.input("state", [*rows, 2 * sizes.hidden_dim]), axis=3, num_outputs=2, outputs=2
    )

    def from_image(name: str, width: int) -> Value:
        values = g.input(name, ["images", len(model.describers), 1, width])
        if len(describers) < len(model.describers):
            values = g.op("Gather", values, describers, axis=1)
        return g.op("Transpose", values, perm=_SWAP_FIRST_AXES)

    def from_hidden(hidden: Value, matrix: str) -> Value:
        return g.products(g.unit_bytes(hidden), _of(describers, matrix), range(sizes.hidden_dim), UNIT)

    # A word's embedding is stored as integers, so it enters the product as it is.
    embedded = g.op("Gather", g.as_bytes(g.by_word("embedding")), word)
    gates = g.products(
        embedded, _of(describers, "lstm.weight_ih_l0"), range(sizes.embed_dim), model.embed_scale
    )
    gates = g.op("Mul", gates, g.scales("embedding", g.op("Unsqueeze", word, [3])))
    gates = g.op("Add", gates, from_hidden(hidden, "lstm.weight_hh_l0"))
    gates = g.op("Add", gates, from_image("gates", 4 * sizes.hidden_dim))
    write, keep, content, show = g.multi_op("Split", gates, axis=3, num_outputs=4, outputs=4)
    written = g.op("Mul", g.op("Sigmoid", write), g.op("Tanh", content))
    cell = g.op("Add", g.op("Mul", g.op("Sigmoid", keep), cell), written)
    hidden = g.op("Mul", g.op("Sigmoid", show), g.op("Tanh", cell))
    g.output("next_state", g.op("Concat", hidden, cell, axis=3), [*rows, 2 * sizes.hidden_dim])

    query = g.op("Add", from_hidden(hidden, "output.weight"), from_image("query", sizes.embed_dim + 1))
    _add_next_words(g, model, vocabulary, query, len(describers))
    g.save()


def _add_next_words(
    g: LstmGraph, model: CaptionModel, vocabulary: Vocabulary, query: Value, describers: int
) -> None:
    """Each image has a shortlist of its own, so here the rows go by image, and then by describer."""
    embed_dim = model.architecture.embed_dim
    shape: Shape = ["images", 1, "listed"]
    shortlist = g.input("shortlist", shape, np.int64)
    count = g.input("count", [1], np.int64)
    query = g.op("Reshape", g.op("Transpose", query, perm=_SWAP_FIRST_AXES), [0, -1, embed_dim + 1])
    query, hint_weight = g.multi_op("Split", query, [embed_dim, 1], axis=2, outputs=2)
    query, unit = g.quantised(query)

    logits = g.integer_product(query, g.op("Gather", g.weights("embedding"), vocabulary.core, axis=1))
    if len(vocabulary.core) < len(vocabulary):
        table = g.input("table", ["images", embed_dim, "others"], np.int8)
        logits = g.op("Concat", logits, g.integer_product(query, table), axis=2)
    logits = g.op("Mul", g.op("Mul", g.cast(logits), g.input("scales", shape)), unit)
    logits = g.op("Add", logits, g.input("biases", shape))
    log_probs = g.op("LogSoftmax", g.op("Add", logits, g.op("Mul", hint_weight, g.input("hints", shape))))
    penalty = g.op("Gather", g.input("penalty", [len(vocabulary)]), shortlist)
    top_log_probs, positions = g.multi_op("TopK", g.op("Add", log_probs, penalty), count, outputs=2)
    top_words = g.op("GatherElements", shortlist, g.op("Reshape", positions, [0, 1, -1]), axis=2)
    end_log_prob = g.op("Gather", log_probs, [vocabulary.core.index(END)], axis=2)

    def by_describer(values: Value, width: Value | list[int]) -> Value:
        unfolded = g.op("Reshape", values, g.op("Concat", [0, describers, -1], width, axis=0))
        return g.op("Transpose", unfolded, perm=_SWAP_FIRST_AXES)

    rows: Shape = [describers, "images", "beams"]
    g.output("top_words", by_describer(top_words, count), [*rows, "count"], np.int64)
    g.output("top_log_probs", by_describer(top_log_probs, count), [*rows, "count"])
    g.output("end_log_prob", by_describer(end_log_prob, [1]), [*rows, 1])


def _of(describers: Sequence[int], name: str) -> list[str]:
    return [f"describers.{index}.{name}" for index in describers]


def ranker_graph(g: LstmGraph, model: CaptionModel) -> None:
    image = g.input("image", ["images", model.architecture.image_dim])
    words = g.input("words", ["texts", "time"], np.int64)
    lengths = g.input("lengths", ["texts"], np.int32)

    def weighted_vectors(words: Value, weights: Value | float) -> Value:
        vectors = g.cast(g.op("Gather", g.by_word("ranker.word_vectors"), words))
        weights = g.op("Mul", g.scales("ranker.word_vectors", words), weights)
        return g.op("Squeeze", g.op("MatMul", g.op("Unsqueeze", weights, [1]), vectors), [1])

    is_word = g.cast(g.cast(words, bool))  # END, the padding, is 0
    constant_term = weighted_vectors(g.constant(np.array([[END]])), 1.0)
    sentences = g.op("Add", weighted_vectors(words, is_word), constant_term)
    cosines = g.op("Gemm", image, g.op("LpNormalization", sentences, axis=1), transB=1)

    def in_onnx_order(name: str) -> Value:
        write, keep, content, show = g.multi_op(
            "Split", g.cast(g.weights(f"ranker.fluency.lstm.{name}_l0")), num_outputs=4, outputs=4
        )
        return g.op("Unsqueeze", g.op("Concat", write, show, keep, content, axis=0), [0])

    embedded = g.op("Gather", g.cast(g.weights("ranker.fluency.embedding.weight")), g.op("Transpose", words))
    biases = g.op("Concat", in_onnx_order("bias_ih"), in_onnx_order("bias_hh"), axis=1)
    matrices = in_onnx_order("weight_ih"), in_onnx_order("weight_hh")
    _, last = g.multi_op(
        "LSTM", embedded, *matrices, biases, lengths, hidden_size=FLUENCY_HIDDEN_DIM, outputs=2
    )
    order = g.op("Sigmoid", g.linear(g.op("Squeeze", last, [0]), "ranker.fluency.output"))
    penalty = g.op("Mul", g.op("Sub", g.op("Transpose", order), 1.0), FLUENCY_WEIGHT)
    g.output("fit", g.op("Add", cosines, penalty), ["images", "texts"])
    g.save()
