"""A trained model to a bundle's folder, and back."""

import copy
from dataclasses import asdict, dataclass
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import normalize

from grouptalk.bundles.bundle import Bundle
from grouptalk.encoders import ENCODERS
from grouptalk.errors import InvalidBundle
from grouptalk.families.lstm.manifest import (
    ALL_DESCRIBERS,
    ANCHORS,
    ENCODER_WEIGHTS,
    RANKER,
    READER,
    VOCABULARY,
    LstmCalibration,
    LstmEncoderEntry,
    LstmManifest,
    SearchDefaults,
)
from grouptalk.families.lstm.vocabulary import Vocabulary
from grouptalk.families.manifest import WEIGHTS, DescriberEntry, TrainingEntry
from grouptalk_models.families.lstm.export.check import check_export
from grouptalk_models.families.lstm.export.graphs import describer_graph, ranker_graph, reader_graph
from grouptalk_models.families.lstm.export.products import LstmGraph
from grouptalk_models.families.lstm.export.weights import load_weights, quantise, save_tensors, save_weights
from grouptalk_models.families.lstm.network import Architecture, CaptionModel
from grouptalk_models.training.manifests import write_manifest


@dataclass
class Trained:
    """A bundle's contents, in the form that training works on."""

    model: CaptionModel
    vocabulary: Vocabulary
    anchors: Tensor  # (count, image_dim): images on which a successor imitates this model
    encoder: str
    language: str
    search: SearchDefaults
    encoder_weights: dict[str, Tensor] | None = None  # only when training changed them


def write_bundle(trained: Trained, folder: Path, *, training: TrainingEntry, check_on: Tensor) -> Bundle:
    """Write the files and check the graphs against torch on a few images' features."""
    folder.mkdir(parents=True)
    model, vocabulary = copy.deepcopy(trained.model).cpu().eval(), trained.vocabulary
    vocabulary.save(folder / VOCABULARY)
    save_weights(model, folder / WEIGHTS)
    load_weights(model, folder / WEIGHTS)
    save_tensors({"anchors": quantise(trained.anchors)[0]}, folder / ANCHORS)
    if trained.encoder_weights:
        save_tensors(trained.encoder_weights, folder / ENCODER_WEIGHTS)

    reader_graph(LstmGraph(folder / READER), model, vocabulary)
    ranker_graph(LstmGraph(folder / RANKER), model)
    describers = [
        DescriberEntry(file=f"describer-{k}.onnx", description="") for k in range(len(model.describers))
    ]
    for index, entry in enumerate(describers):
        describer_graph(LstmGraph(folder / entry.file), model, vocabulary, [index])
    describer_graph(LstmGraph(folder / ALL_DESCRIBERS), model, vocabulary, range(len(describers)))

    encoder = ENCODERS[trained.encoder]
    manifest = LstmManifest(
        encoder=LstmEncoderEntry(
            name=trained.encoder,
            source=encoder.source,
            preprocessing=encoder.preprocessing,
            weights=ENCODER_WEIGHTS if trained.encoder_weights else None,
        ),
        language=trained.language,
        describers=describers,
        architecture=asdict(model.architecture),
        search=trained.search,
        calibration=LstmCalibration(),
        training=training,
        files={},
    )
    bundle = write_manifest(folder, manifest)
    check_export(model, bundle, check_on.cpu())
    return bundle


def read_bundle(bundle: Bundle) -> Trained:
    manifest = bundle.manifest_as(LstmManifest)
    vocabulary = Vocabulary.load(bundle.path / VOCABULARY)
    try:
        model = CaptionModel(Architecture(**manifest.architecture), len(vocabulary), len(manifest.describers))
        load_weights(model, bundle.path / WEIGHTS)
        anchors = normalize(load_file(bundle.path / ANCHORS)["anchors"].float(), dim=1)
    except (OSError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        raise InvalidBundle(f"The bundle's weights do not match its manifest: {error}") from error
    encoder_weights = load_file(bundle.encoder_weights) if bundle.encoder_weights else None
    return Trained(
        model, vocabulary, anchors, manifest.encoder.name, manifest.language, manifest.search, encoder_weights
    )
