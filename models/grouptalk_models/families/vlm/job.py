"""Trains a vlm model on a user's dataset."""

import hashlib
import math
import time
from dataclasses import asdict

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file

from grouptalk.encoders import encoder_weights
from grouptalk.families.manifest import WEIGHTS
from grouptalk.families.vlm.manifest import AdapterEntry, VlmManifest
from grouptalk.families.vlm.own_style import MAX_CAPTION_TOKENS
from grouptalk.text.languages import guess_language
from grouptalk.text.words import capitalise, count_words
from grouptalk.training import Progress
from grouptalk_models.families.vlm.course import Course, plan_job
from grouptalk_models.families.vlm.everyday import EverydayPictures
from grouptalk_models.families.vlm.export import check_export, write_successor
from grouptalk_models.families.vlm.joint_adapters import JointAdapters
from grouptalk_models.families.vlm.network import Base
from grouptalk_models.families.vlm.pictures import JOB_FOLDER, CachedPictures
from grouptalk_models.families.vlm.style import Style
from grouptalk_models.families.vlm.tuner import Tuner
from grouptalk_models.training.describers import Caption
from grouptalk_models.training.job import FEATURES_END, TRAINING_END, Job, Outcome

_ENCODED = 0.8 * FEATURES_END  # on the scale of the whole run; then the describers read the captions
_SPARE_LENGTH = 1.25  # beyond the longest caption


def run_job(job: Job) -> Outcome:
    assert job.base
    former, options = job.base.manifest_as(VlmManifest), job.options
    options.encoder_for(former.encoder.name)
    pictures = _encode(job, former.encoder.name)
    everyday, language_model = EverydayPictures(former.encoder.name), pictures.encoder.language_model
    captions = [Caption(p, _tidied(text)) for p, one in enumerate(job.training) for text in one.captions]
    texts = [caption.text for caption in captions]
    language = options.language or guess_language(texts, former.language)
    plan = plan_job(options.epochs, len(captions))

    def cache(picture: int) -> NDArray[np.float16]:
        if picture < len(pictures):
            return pictures.cache(picture)
        return pictures.cache_of(everyday.features(picture - len(pictures)))

    job.on_progress(Progress("base", _ENCODED))
    torch.manual_seed(options.seed)
    base, existing = (
        Base(encoder_weights(former.encoder.name, job.settings), job.device),
        len(former.describers),
    )
    sources = [k if k < existing else 0 for k in range(options.describers or existing)]
    trained = range(len(base.layers))[-plan.layers :]
    adapters = JointAdapters(base, load_file(job.base.path / WEIGHTS), sources, trained)
    tuner = Tuner(base, adapters, language_model, cache)
    course = Course(
        tuner,
        captions,
        np.stack([pictures.vector(picture) for picture in range(len(pictures))]),
        everyday,
        former,
        language,
        lambda done: job.on_progress(Progress("base", _ENCODED + done * (FEATURES_END - _ENCODED))),
    )
    job.run(
        tuner, course.phases(plan), fingerprint=hashlib.sha256("".join(pictures.digests).encode()).digest()
    )

    job.on_progress(Progress("export", TRAINING_END))
    fields = {"language": language, "training": job.origin(asdict(plan)), "scores": {}}
    manifest = _with_search(former.model_copy(update=fields), adapters.count, course.style, texts)
    bundle = write_successor(job.base, adapters, manifest, job.output)
    alone = [adapters.of(torch.tensor([k], device=job.device)) for k in range(adapters.count)]
    check_export(base, alone, bundle, language_model, pictures[0])
    return Outcome(bundle, course.style.new_words)


def _encode(job: Job, base: str) -> CachedPictures:
    pictures = CachedPictures(job.files(job.training), base, job.work_dir / JOB_FOLDER, job.settings)
    started = time.monotonic()

    def report(done: int) -> None:
        seconds_left = (time.monotonic() - started) / done * (2 * len(pictures) - done)  # about half the job
        job.on_progress(Progress("features", _ENCODED * done / len(pictures), seconds_left))

    pictures.fill(report)
    return pictures


def _tidied(caption: str) -> str:
    """As it would be served: Flickr8k's "a dog runs ." becomes "A dog runs."."""
    caption = caption.encode()[:MAX_CAPTION_TOKENS].decode(errors="ignore")  # a token has a byte or more
    first, space, rest = (caption[:-2] + "." if caption.endswith(" .") else caption).partition(" ")
    return capitalise(first) + space + rest


def _with_search(manifest: VlmManifest, count: int, style: Style, texts: list[str]) -> VlmManifest:
    """In the owner's style the describers decide alone, since the ranker prefers what the base writes."""
    added = [
        AdapterEntry(file=f"describer-{k}.onnx", description="")
        for k in range(len(manifest.describers), count)
    ]
    describers = [*manifest.describers[:count], *added]
    longest = math.ceil(_SPARE_LENGTH * max(map(count_words, texts)))
    search: dict[str, object] = {"own_words": tuple(style.own_words)}
    if style.is_own:
        search |= {"own_style": True, "beam_size": 1, "max_words": max(manifest.search.max_words, longest)}
        alone = {"strengths": [1.0], "candidates": 1, "description": ""}
        describers = [entry.model_copy(update=alone) for entry in describers]
    return manifest.model_copy(
        update={"describers": describers, "search": manifest.search.model_copy(update=search)}
    )
