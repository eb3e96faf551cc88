"""Refuses a bundle whose graphs do not compute what torch does."""

from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor

from grouptalk.bundles import Bundle
from grouptalk.errors import ExportMismatch
from grouptalk.families.lstm.graphs import Graphs
from grouptalk.families.lstm.manifest import ALL_DESCRIBERS, LstmManifest
from grouptalk.families.lstm.vocabulary import END
from grouptalk.runtime import Runtime, Session
from grouptalk.settings import Settings
from grouptalk_models.families.lstm.network import CaptionModel

_STEPS, _BEAMS = 8, 2
_OUTPUTS = ["top_words", "top_log_probs", "next_state"]
# The graphs round their activations to 8 bits. That moves up to about 0.03 of a word distribution's mass.
_MAX_MOVED_MASS = 0.1
_MAX_DIFFERENCE = 0.01


@torch.no_grad()
def check_export(model: CaptionModel, bundle: Bundle, features: Tensor) -> None:
    """`model` is on the CPU, in evaluation mode. Each describer's greedy sentences are followed in both."""
    graphs = Graphs(bundle.path, bundle.manifest_as(LstmManifest))
    runtime = Runtime(Settings(device="cpu", threads=1))
    images, reading = model.reader(features), graphs.read(features.float().numpy())
    _require("reader", np.abs(reading.images - images.numpy()).max(), _MAX_DIFFERENCE)

    shortlist = torch.from_numpy(reading.describer_inputs["shortlist"][:, 0])
    state_dim = 2 * model.architecture.hidden_dim
    unchanging = reading.describer_inputs | {
        "penalty": np.zeros(len(model.embedding), np.float32),
        "count": np.array(shortlist.shape[1:]),
    }
    sessions = [runtime.session(bundle.path / entry.file) for entry in bundle.manifest.describers]
    for describer, entry, session in zip(model.describers, bundle.manifest.describers, sessions, strict=True):
        inputs, moved = unchanging | {"state": np.zeros((1, len(images), 1, state_dim), np.float32)}, []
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
    _check_fused(runtime.session(bundle.path / ALL_DESCRIBERS), sessions, unchanging, state_dim)

    sentences = torch.cat([*words[1:], words[0]], dim=1)
    fit = graphs.fit(images.numpy(), sentences[:, :-1].tolist())
    _require("ranker", np.abs(fit - model.ranker(images, sentences).numpy()).max(), _MAX_DIFFERENCE)


def _check_fused(fused: Session, singles: list[Session], unchanging: dict[str, Any], state_dim: int) -> None:
    """Serving runs only the fused graph. Each of its beams must get what it gets in a graph of its own."""
    rng, rows = np.random.default_rng(0), (len(singles), len(unchanging["shortlist"]), _BEAMS)
    words = rng.integers(len(unchanging["penalty"]), size=rows)
    states = rng.uniform(-1, 1, (*rows, state_dim)).astype(np.float32)
    outputs = ["top_log_probs", "end_log_prob", "next_state"]
    together = fused.run(outputs, unchanging | {"word": words, "state": states})
    for describer, beam in product(range(len(singles)), range(_BEAMS)):
        own = np.s_[describer : describer + 1, :, beam : beam + 1]
        alone = singles[describer].run(outputs, unchanging | {"word": words[own], "state": states[own]})
        for of_all, of_one in zip(together, alone, strict=True):
            _require(ALL_DESCRIBERS, np.abs(of_all[own] - of_one).max(), _MAX_DIFFERENCE)


def _require(graph: str, difference: float | np.floating, allowed: float) -> None:
    if not difference <= allowed:  # also true of NaN
        raise ExportMismatch(
            f"The exported {graph} differs from torch by {difference:.3g}; {allowed} is allowed."
        )
