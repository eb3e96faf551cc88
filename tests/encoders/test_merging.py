"""Token merging by itself, on patches whose right answer is known."""

import numpy as np
import pytest

from grouptalk.encoders.graphs.merging import Merger
from grouptalk.encoders.graphs.siglip import HEAD_WIDTH
from grouptalk.graphs import Graph
from grouptalk.runtime import Runtime
from grouptalk.settings import Settings

PATCHES, HEADS, LAYERS = 1024, 2, 12
WIDTH = HEADS * HEAD_WIDTH


@pytest.fixture(scope="module")
def through_the_layers(tmp_path_factory):
    """A tower that only merges. Gives its tokens, each patch's token, and each patch's attention."""
    graph = Graph(tmp_path_factory.mktemp("merging") / "graph.onnx")
    merger, x = Merger(graph, WIDTH), graph.input("patches", [1, PATCHES, WIDTH])
    for layer in range(LAYERS):
        x = merger.merge(layer, x, x)
    graph.output("tokens", x, None)
    graph.output("unmerged", merger.unmerge(x), None)
    graph.output("attended", merger.unmerge(merger.attention(x, x, x)), None)
    graph.save()
    session = Runtime(Settings(device="cpu")).session(graph.path)
    return lambda patches: [y[0] for y in session.run(None, {"patches": patches[None].astype(np.float32)})]


def attention(x):
    heads = x.reshape(len(x), HEADS, HEAD_WIDTH).transpose(1, 0, 2)
    weights = np.exp(heads @ heads.transpose(0, 2, 1) / HEAD_WIDTH**0.5)
    return (weights @ heads / weights.sum(axis=2, keepdims=True)).transpose(1, 0, 2).reshape(x.shape)


def test_half_the_tokens_are_left_and_each_is_the_mean_of_its_patches(through_the_layers):
    patches = np.random.default_rng(0).normal(size=(PATCHES, WIDTH))
    tokens, unmerged, _ = through_the_layers(patches)
    distinct, owners = np.unique(unmerged, axis=0, return_inverse=True)
    assert len(tokens) == len(distinct) == PATCHES // 2
    means = [patches[owners == token].mean(axis=0) for token in range(len(distinct))]
    np.testing.assert_allclose(distinct, means, atol=1e-5)


def test_a_blank_margin_is_merged_and_what_it_surrounds_is_attended_to_as_before(through_the_layers):
    chance = np.random.default_rng(0)
    grid = np.tile(chance.normal(size=WIDTH) / 2, (32, 32, 1))
    grid[5:17, 8:23] = chance.normal(size=(12, 15, WIDTH)) / 2
    patches = grid.reshape(PATCHES, WIDTH)
    _, unmerged, attended = through_the_layers(patches)
    np.testing.assert_allclose(unmerged, patches, atol=1e-5)
    np.testing.assert_allclose(attended, attention(patches), atol=1e-4)
