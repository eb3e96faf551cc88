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
_OUTPUTS = ["top_words", "top_log_probs", "next_state"]
# The graphs round their activations to 8 bits. That moves up to about 0.03 of a word distribution's mass.
_MAX_MOVED_MASS = 0.1
_MAX_DIFFERENCE = 0.01


@torch.no_grad()
def check_export(model: CaptionModel, bundle: Bundle, features: Tensor) -> None:
    """`model` is on the CPU, in evaluation mode. Each describer's greedy sentences are followed in both."""
    graphs, runtime = Graphs(bundle), Runtime(Settings(device="cpu", threads=1))
    images, reading = model.reader(features), graphs.read(features.float().numpy())
    _require("reader", np.abs(reading.images - images.numpy()).max(), _MAX_DIFFERENCE)

    shortlist = torch.from_numpy(reading.brief["shortlist"][:, 0])
    for describer, entry in zip(model.describers, bundle.manifest.describers, strict=True):
        session, moved = runtime.session(bundle.path / entry.file), []
        inputs = reading.brief | {
            "penalty": np.zeros(len(model.embedding), np.float32),
            "count": np.array(shortlist.shape[1:]),
            "state": np.zeros((1, len(images), 1, 2 * model.architecture.hidden_dim), np.float32),
        }
        words, state = [torch.full((len(images), 1), END)], None
        for _ in range(_STEPS):
            inputs["word"] = words[-1][None].numpy()
            listed, log_probs, inputs["state"] = session.run(_OUTPUTS, inputs)
            listed = torch.from_numpy(listed[0, :, 0])
            queries, state = describer(model.embed(words[-1]), model.context(images), state)
            logits = model.logits(queries, model.ranker.hints(images))[:, 0].gather(1, listed)
            moved.append(np.abs(np.exp(log_probs[0, :, 0]) - logits.softmax(dim=1).numpy()).sum(axis=1) / 2)
            words.append(listed.gather(1, logits.masked_fill(listed == END, -torch.inf).argmax(1, True)))
        _require(entry.file, np.mean(moved), _MAX_MOVED_MASS)

    sentences = torch.cat([*words[1:], words[0]], dim=1)
    fit = graphs.fit(images.numpy(), sentences[:, :-1].tolist())
    _require("ranker", np.abs(fit - model.ranker(images, sentences).numpy()).max(), _MAX_DIFFERENCE)


def _require(graph: str, difference: float | np.floating, allowed: float) -> None:
    if not difference <= allowed:  # also true of NaN
        raise ExportMismatch(
            f"The exported {graph} differs from torch by {difference:.3g}; {allowed} is allowed."
        )
