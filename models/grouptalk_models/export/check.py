"""Refuses a bundle whose graphs do not compute what torch does."""

import numpy as np
import torch
from torch import Tensor

from grouptalk.bundles import Bundle
from grouptalk.errors import ExportMismatch
from grouptalk.inference.graphs import Graphs
from grouptalk.runtime import Runtime
from grouptalk.settings import Settings
from grouptalk.text import END
from grouptalk_models.networks.model import CaptionModel

_STEPS = 8
# The graphs round their activations to 8 bits. That moves up to about 0.03 of a word distribution's mass.
_MAX_MOVED_MASS = 0.1
_MAX_DIFFERENCE = 0.01


@torch.no_grad()
def check_export(model: CaptionModel, bundle: Bundle, features: Tensor) -> None:
    """`model` is on the CPU, in evaluation mode. Each describer's greedy sentences are followed in both."""
    graphs, runtime = Graphs(bundle), Runtime(Settings(device="cpu", threads=1))
    images = model.reader(features)
    readings = [graphs.read(row.float().numpy()) for row in features]
    _require(
        "reader", np.abs(np.concatenate([r.image for r in readings]) - images.numpy()).max(), _MAX_DIFFERENCE
    )

    word_count = len(model.embedding)
    for describer, entry in zip(model.describers, bundle.manifest.describers, strict=True):
        words, state, expected = [torch.full((len(images), 1), END)], None, []
        for _ in range(_STEPS):
            queries, state = describer(model.embed(words[-1]), model.context(images), state)
            expected.append(model.logits(queries, model.ranker.hints(images))[:, 0].softmax(dim=-1))
            words.append(expected[-1][:, END + 1 :].argmax(dim=-1, keepdim=True) + END + 1)

        session, moved = runtime.session(bundle.path / entry.file), []
        for row, reading in enumerate(readings):
            inputs = {
                "context": reading.context,
                "hints": reading.hints,
                "penalty": np.zeros(word_count, np.float32),
                "count": np.array([1]),
                "state": np.zeros((1, 2 * model.architecture.hidden_dim), np.float32),
            }
            for word, probabilities in zip(words, expected, strict=False):
                inputs["word"] = word[row].numpy()
                log_probs, inputs["state"] = session.run(["log_probs", "next_state"], inputs)
                moved.append(np.abs(np.exp(log_probs[0]) - probabilities[row].numpy()).sum() / 2)
        _require(entry.file, np.mean(moved), _MAX_MOVED_MASS)

    sentences = torch.cat([*words[1:], words[0]], dim=1)
    fit = graphs.fit(images.numpy(), sentences[:, :-1].tolist())
    _require("ranker", np.abs(fit - model.ranker(images, sentences).numpy()).max(), _MAX_DIFFERENCE)


def _require(graph: str, difference: float | np.floating, allowed: float) -> None:
    if not difference <= allowed:  # also true of NaN
        raise ExportMismatch(
            f"The exported {graph} differs from torch by {difference:.3g}; {allowed} is allowed."
        )
