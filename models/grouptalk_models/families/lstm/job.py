"""Trains an LSTM model on a user's dataset, from a base model or from scratch."""

import math
import time
from dataclasses import asdict, replace
from functools import partial
from typing import cast

import torch
from safetensors.torch import load_file

from grouptalk.encoders import encoder_weights
from grouptalk.encoders.features import FeatureExtractor
from grouptalk.errors import InvalidDataset
from grouptalk.results import Notice
from grouptalk.text import is_splittable
from grouptalk.text.languages import guess_language
from grouptalk.training import EncoderName, Progress
from grouptalk_models.families.lstm.base import base_phases
from grouptalk_models.families.lstm.calibration import calibrate
from grouptalk_models.families.lstm.describers import describer_phases
from grouptalk_models.families.lstm.export.bundle import read_bundle, write_bundle
from grouptalk_models.families.lstm.preparation import make_trainer, new_model, plan_run, successor
from grouptalk_models.families.lstm.ranker_fit import word_order_phase
from grouptalk_models.training.job import EXPORT_END, FEATURES_END, TRAINING_END, Job, Outcome

_DEFAULT_DESCRIBERS = 3
_READER_SAMPLE = 8192  # images that a new reader is fitted on

_NOT_A_PHOTO_OFF = Notice(
    code="not_a_photo_off",
    message="This version takes any picture that is not blank for a photo. It will not warn that its "
    "captions of screenshots, documents or charts are likely wrong.",
)


def run_job(job: Job) -> Outcome:
    job, warnings = _without_unspaced_captions(job)
    options, base = job.options, job.base
    start = read_bundle(base) if base else None
    encoder = cast(EncoderName, options.encoder_for(start.encoder if start else None))
    files, captions = job.files(job.training), [example.captions for example in job.training]

    extractor_for = partial(FeatureExtractor, encoder, job.settings, cache=job.work_dir / "features")
    extractor = extractor_for(weights=base.encoder_weights if base else None)
    sample = _extract(extractor, job)
    held_out = extractor.features(job.files(job.held_out))

    torch.manual_seed(options.seed)
    existing = len(start.model.describers) if start else 1
    describers = options.describers or (existing if start else _DEFAULT_DESCRIBERS)
    texts = [text for of_image in captions for text in of_image]
    language = options.language or guess_language(texts, start.language if start else "en")
    if start:
        trained = successor(start, captions, sample, describers=describers, language=language)
    else:
        trained = new_model(encoder, captions, sample, describers=describers, language=language)
    images = torch.cat([trained.model.reader(torch.from_numpy(chunk)) for chunk in extractor.chunks(files)])
    plan = plan_run(options, len(texts), describers, from_scratch=start is None)
    trainer = make_trainer(trained, start, captions, images.to(job.device), plan)

    existing = min(existing, describers)
    phases = [*base_phases(trainer, existing), *describer_phases(trainer, existing)]
    cnn = None
    if options.finetune_encoder:
        from grouptalk_models.families.lstm.cnn import Cnn, cnn_phases  # torchvision is slow to import

        cnn = Cnn(encoder, trained.encoder_weights or load_file(encoder_weights(encoder, job.settings)))
        phases += cnn_phases(trainer, cnn, files)
    job.run(trainer, [*phases, word_order_phase(trainer)], fingerprint=images[:, :8].half().numpy().tobytes())

    job.on_progress(Progress("export", TRAINING_END))
    if cnn:
        trained.encoder_weights = cnn.network.state_dict()
    bundle = write_bundle(trained, job.output, training=job.origin(asdict(plan)), check_on=sample[:4])

    job.on_progress(Progress("evaluation", EXPORT_END))
    if cnn:
        held_out = extractor_for(weights=bundle.encoder_weights).features(job.files(job.held_out))
    references = [example.captions for example in job.held_out]
    bundle = calibrate(bundle, held_out, references, prior=base.manifest.calibration if base else None)
    new_words = trained.vocabulary.words[len(start.vocabulary) :] if start else []
    if trained.model.reader.accepts_every_picture:
        warnings.append(_NOT_A_PHOTO_OFF)
    return Outcome(bundle, new_words, warnings)


def _without_unspaced_captions(job: Job) -> tuple[Job, list[Notice]]:
    """An LSTM would learn each of them as a single word."""
    kept = [
        replace(example, captions=captions)
        for example in job.training
        if (captions := tuple(filter(is_splittable, example.captions)))
    ]
    total, usable = (sum(len(example.captions) for example in part) for part in (job.training, kept))
    notice = Notice(
        code="unsupported_script",
        message=f"This kind of model cannot learn {total - usable:,} of the {total:,} captions, whose script "
        "has no spaces between words. To use them, start from accurate.",
    )
    if 2 * len(kept) <= len(job.training):
        raise InvalidDataset(notice.message, code=notice.code)
    return replace(job, training=kept), [notice] if usable < total else []


def _extract(extractor: FeatureExtractor, job: Job) -> torch.Tensor:
    """Fill the cache, and return an even sample of the features: a large set would not fit in memory."""
    stride = math.ceil(len(job.training) / _READER_SAMPLE)
    started, done, sample = time.monotonic(), 0, []
    for chunk in extractor.chunks(job.files(job.training)):
        sample.append(torch.tensor(chunk[::stride]))
        done += len(chunk)
        fraction = FEATURES_END * done / len(job.training)
        seconds_left = (time.monotonic() - started) * (1 - fraction) / fraction
        job.on_progress(Progress("features", fraction, seconds_left))
    return torch.cat(sample)
