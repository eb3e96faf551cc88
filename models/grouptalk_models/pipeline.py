"""From a dataset to a finished bundle: what `grouptalk train` and a worker run."""

import hashlib
import math
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import load_file

from grouptalk.bundles import Bundle
from grouptalk.datasets import Dataset, Example, check_trainable, hold_out
from grouptalk.encoders import encoder_weights
from grouptalk.encoders.features import FeatureExtractor
from grouptalk.engine.evaluation import describe_all, score_model
from grouptalk.families.lstm.manifest import LstmManifest
from grouptalk.families.lstm.model import LstmModel
from grouptalk.families.manifest import TrainingEntry
from grouptalk.settings import Settings
from grouptalk.text.languages import guess_language
from grouptalk.training import Progress, Sample, TrainingOptions, TrainingReport
from grouptalk_models.families.lstm.base import base_phases
from grouptalk_models.families.lstm.describers import describer_phases
from grouptalk_models.families.lstm.export.bundle import read_bundle, write_bundle
from grouptalk_models.families.lstm.preparation import (
    DEFAULT_DESCRIBERS,
    make_trainer,
    new_model,
    plan_run,
    successor,
)
from grouptalk_models.families.lstm.ranker_fit import word_order_phase
from grouptalk_models.training.finishing import finish_bundle
from grouptalk_models.training.hardware import prepare_device
from grouptalk_models.training.phases import Checkpoint, run_phases

_READER_SAMPLE = 8192  # images that a new reader is fitted on
_MAX_SCORED = 1000  # held-out images; a given dev split may have tens of thousands
_SAMPLES = 24
# Where the features end and the training ends, on the scale of the whole run.
_FEATURES_END, _TRAINING_END = 0.2, 0.95


def train_model(
    dataset: Dataset,
    options: TrainingOptions,
    *,
    base: Bundle | None,
    work_dir: Path,
    output: Path,
    settings: Settings,
    on_progress: Callable[[Progress], None],
) -> TrainingReport:
    """Write the bundle `output`. Run again with the same `work_dir`, it goes on from its checkpoint."""
    encoder = options.encoder_for(base.manifest.encoder.name if base else None)
    check_trainable(len(dataset.examples), from_scratch=base is None)
    device = prepare_device(settings)
    training, held_out = hold_out(dataset, options.seed)
    held_out = held_out[:: math.ceil(len(held_out) / _MAX_SCORED)]
    files, held_out_files = ([dataset.root / e.image for e in part] for part in (training, held_out))
    captions, references = ([example.captions for example in part] for part in (training, held_out))

    extractor_for = partial(FeatureExtractor, encoder, settings, cache=work_dir / "features")
    extractor = extractor_for(weights=base.encoder_weights if base else None)
    sample = _extract(extractor, files, on_progress)
    held_out_features = extractor.features(held_out_files)

    torch.manual_seed(options.seed)
    start = read_bundle(base) if base else None
    existing = len(start.model.describers) if start else 1
    describers = options.describers or (existing if start else DEFAULT_DESCRIBERS)
    texts = [text for of_image in captions for text in of_image]
    language = options.language or guess_language(texts, start.language if start else "en")
    if start:
        trained = successor(start, captions, sample, describers=describers, language=language)
    else:
        trained = new_model(encoder, captions, sample, describers=describers, language=language)
    images = torch.cat([trained.model.reader(torch.from_numpy(chunk)) for chunk in extractor.chunks(files)])
    plan = plan_run(options, sum(map(len, captions)), describers, from_scratch=start is None)
    trainer = make_trainer(trained, start, captions, images.to(device), plan)

    existing = min(existing, describers)
    phases = [*base_phases(trainer, existing), *describer_phases(trainer, existing)]
    cnn = None
    if options.finetune_encoder:
        from grouptalk_models.families.lstm.cnn import Cnn, cnn_phases  # torchvision is slow to import

        cnn = Cnn(encoder, trained.encoder_weights or load_file(encoder_weights(encoder, settings)))
        phases += cnn_phases(trainer, cnn, files)
    phases.append(word_order_phase(trainer))

    def on_training(progress: Progress) -> None:
        fraction = _FEATURES_END + progress.fraction * (_TRAINING_END - _FEATURES_END)
        on_progress(replace(progress, fraction=min(fraction, _TRAINING_END)))  # rounding overshoots

    checkpoint = Checkpoint(work_dir / "checkpoint.safetensors", _run_key(training, images, options, base))
    run_phases(trainer, phases, checkpoint, seed=options.seed, on_progress=on_training)

    on_progress(Progress("export", _TRAINING_END))
    if cnn:
        trained.encoder_weights = cnn.network.state_dict()
    shutil.rmtree(output, ignore_errors=True)  # what an interrupted attempt left
    origin = TrainingEntry(
        data=f"{len(training)} images with {sum(map(len, captions))} captions, from its owner's dataset",
        licence="That of the dataset" + (", and of the base model's data" if base else ""),
        base_digest=base.digest if base else None,
        seed=options.seed,
        settings=options.model_dump(exclude_none=True) | asdict(plan),
    )
    bundle = write_bundle(trained, output, training=origin, check_on=sample[:4])

    on_progress(Progress("evaluation", (_TRAINING_END + 1) / 2))
    served = LstmModel(base.path, base.manifest_as(LstmManifest), Settings()) if base else None
    before = describe_all(served, served.from_features(held_out_features)) if served else None
    if cnn:
        held_out_features = extractor_for(weights=bundle.encoder_weights).features(held_out_files)
    prior = base.manifest.calibration if base else None
    bundle, after = finish_bundle(bundle, held_out_features, references, prior=prior)
    on_progress(Progress("evaluation", 1.0, 0.0))
    return TrainingReport(
        training_images=len(training),
        held_out_images=len(held_out),
        new_words=trained.vocabulary.words[len(start.vocabulary) :] if start else [],
        before=score_model(before, references) if before else None,
        after=bundle.manifest.scores,
        samples=[
            Sample(
                image=held_out[index].image,
                references=list(references[index]),
                before=before[index].served if before else [],
                after=after[index].served,
            )
            for index in range(0, len(held_out), math.ceil(len(held_out) / _SAMPLES))
        ],
    )


def _extract(
    extractor: FeatureExtractor, files: Sequence[Path], on_progress: Callable[[Progress], None]
) -> torch.Tensor:
    """Fill the cache, and return an even sample of the features: a large set would not fit in memory."""
    on_progress(Progress("features", 0.0))
    stride = math.ceil(len(files) / _READER_SAMPLE)
    started, done, sample = time.monotonic(), 0, []
    for chunk in extractor.chunks(files):
        sample.append(torch.tensor(chunk[::stride]))
        done += len(chunk)
        fraction = _FEATURES_END * done / len(files)
        on_progress(Progress("features", fraction, (time.monotonic() - started) * (1 - fraction) / fraction))
    return torch.cat(sample)


def _run_key(
    examples: Sequence[Example], images: torch.Tensor, options: TrainingOptions, base: Bundle | None
) -> str:
    key = hashlib.sha256(f"{options.model_dump_json()} {base and base.digest}".encode())
    key.update(images[:, :8].half().numpy().tobytes())  # a picture may change under the same name
    for example in examples:
        key.update(ascii((example.image, example.captions)).encode())
    return key.hexdigest()
