"""Writes adapters as a bundle, and refuses one whose graphs do not compute what torch does."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from grouptalk.bundles import Bundle
from grouptalk.errors import ExportMismatch
from grouptalk.families.manifest import WEIGHTS
from grouptalk.families.vlm.encoding import EncodedPicture
from grouptalk.families.vlm.language_model import Adapters, Beams, LanguageModel, read_adapter
from grouptalk.families.vlm.manifest import VlmManifest
from grouptalk.graphs import Graph, relink
from grouptalk_models.families.vlm.joint_adapters import JointAdapters
from grouptalk_models.families.vlm.network import Adapter, Adapts, Base
from grouptalk_models.training.manifests import write_manifest

_STEPS = 6
# The graph rounds to 8 bits, which moves about 0.04 of a token distribution's mass.
_MAX_MOVED_MASS = 0.12

_AdapterGraph = tuple[str, str, Mapping[str, Tensor]]  # its tensors' prefix, its file, and its matrices


def write_bundle(
    adapters: Sequence[Adapter],
    probes: Mapping[str, Tensor],
    manifest: VlmManifest,
    folder: Path,
    *,
    keywords: Adapter | None = None,
) -> Bundle:
    folder.mkdir(parents=True)
    tensors = {f"probe.{name}": weights for name, weights in probes.items()}
    graphs = _describer_graphs([adapter.matrices() for adapter in adapters], manifest)
    if keywords and manifest.keywords:
        graphs.append(("keywords", manifest.keywords, keywords.matrices()))
    _write_weights(graphs, tensors, folder)
    return write_manifest(folder, manifest)


def write_successor(former: Bundle, adapters: JointAdapters, manifest: VlmManifest, folder: Path) -> Bundle:
    """New describers, and all else as in the `former` bundle."""
    folder.mkdir(parents=True)
    replaced = {WEIGHTS, *(entry.file for entry in former.manifest.describers)}
    tensors = load_file(former.path / WEIGHTS)
    kept = {name: tensor for name, tensor in tensors.items() if not name.startswith("describers.")}
    describers = [adapters.describer(k) for k in range(adapters.count)]
    _write_weights(_describer_graphs(describers, manifest), kept | adapters.layout(), folder)
    for name in former.manifest.files.keys() - replaced:
        shutil.copyfile(former.path / name, folder / name)
        if name.endswith(".onnx"):
            relink(folder / name, WEIGHTS)
    return write_manifest(folder, manifest)


def _describer_graphs(
    describers: Sequence[Mapping[str, Tensor]], manifest: VlmManifest
) -> list[_AdapterGraph]:
    pairs = enumerate(zip(manifest.describers, describers, strict=True))
    return [(f"describers.{index}", entry.file, matrices) for index, (entry, matrices) in pairs]


def _write_weights(graphs: Sequence[_AdapterGraph], others: Mapping[str, Tensor], folder: Path) -> None:
    tensors = dict(others)
    for prefix, _, matrices in graphs:
        tensors |= {f"{prefix}.{name}": matrix.half() for name, matrix in matrices.items()}
    save_file({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}, folder / WEIGHTS)
    for prefix, file, matrices in graphs:
        graph = Graph(folder / file)
        for name, matrix in matrices.items():
            graph.output(name, graph.cast(graph.stored(WEIGHTS, f"{prefix}.{name}")), matrix.shape)
        graph.save()


@torch.no_grad()
def check_export(
    base: Base, adapters: Sequence[Adapts], bundle: Bundle, model: LanguageModel, picture: EncodedPicture
) -> None:
    """All describers write greedily side by side, as when served, and torch follows each by itself."""
    exported = Adapters([read_adapter(bundle.path / entry.file) for entry in bundle.manifest.describers])
    beams = Beams(model, exported, picture.cache, np.eye(len(adapters), dtype=np.float32), [])
    steps, tokens = [], [np.full(len(adapters), model.start)]
    for _ in range(_STEPS):
        steps.append(np.exp(beams.log_probs))
        tokens.append(beams.log_probs.argmax(axis=1))
        beams.advance(range(len(adapters)), tokens[-1].tolist())
    device = base.embedding.device
    cache = [torch.tensor(part, device=device) for part in picture.cache]
    for index, (adapter, entry) in enumerate(zip(adapters, bundle.manifest.describers, strict=True)):
        hidden, _ = base.hidden(
            torch.tensor(np.array(tokens)[None, :-1, index], device=device), cache, adapter
        )
        wanted = base.logits(hidden[0]).softmax(dim=1).cpu().numpy()
        moved = np.abs(np.array(steps)[:, index] - wanted).sum(axis=1).mean() / 2
        if not moved <= _MAX_MOVED_MASS:  # also true of NaN
            raise ExportMismatch(
                f"The exported {entry.file} differs from torch by {moved:.3g}; {_MAX_MOVED_MASS} is allowed."
            )
