"""From a dataset to a finished bundle and its verdict: what `grouptalk train` and a worker run."""

import math
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from grouptalk.bundles import Bundle
from grouptalk.bundles.catalog import ResolvedModel
from grouptalk.bundles.trained_pictures import trained_pictures
from grouptalk.datasets import Dataset, Example, check_has_names, check_trainable, hold_out
from grouptalk.images.fingerprints import fingerprints, is_among
from grouptalk.settings import Settings
from grouptalk.subjects import check_can_recognise
from grouptalk.training import Progress, TrainingOptions, TrainingReport
from grouptalk_models.comparison.baseline import open_baseline
from grouptalk_models.comparison.report import compare
from grouptalk_models.subjects.job import split_photos, teach_names
from grouptalk_models.subjects.roster import keep_subjects
from grouptalk_models.training.hardware import prepare_device
from grouptalk_models.training.job import EXPORT_END, Job, Outcome
from grouptalk_models.training.manifests import record_training

# Each takes a Job and gives an Outcome. By name, so that a job imports only its own family.
_FAMILIES = {
    "lstm": "grouptalk_models.families.lstm.job:run_job",
    "vlm": "grouptalk_models.families.vlm.job:run_job",
}
_FROM_SCRATCH = "lstm"
_MAX_SCORED = 1000  # held-out images; a given dev split may have tens of thousands


def train_model(
    dataset: Dataset,
    options: TrainingOptions,
    *,
    base: Bundle | None,
    work_dir: Path,
    output: Path,
    settings: Settings,
    on_progress: Callable[[Progress], None],
    base_name: str = "the base model",
    live: ResolvedModel | None = None,
) -> TrainingReport:
    """Write the bundle `output`, and compare it with the `live` version, or else with the base.

    Run again with the same `work_dir`, it goes on from its checkpoint.
    """
    family = base.manifest.family if base else _FROM_SCRATCH
    if dataset.layout == "subjects":
        check_has_names(dataset)
        check_can_recognise(base.manifest.encoder.name if base else None)
    else:
        check_trainable(len(dataset.examples), from_scratch=base is None)
    device = prepare_device(settings)
    on_progress(Progress("features", 0.0))
    baseline = open_baseline(live, base, base_name, work_dir)
    shutil.rmtree(output, ignore_errors=True)  # what an interrupted attempt left

    def job_on(training: list[Example], held_out: list[Example]) -> Job:
        return Job(
            dataset.root, training, held_out, options, base, work_dir, output, settings, device, on_progress
        )

    if base and dataset.names:
        return teach_names(job_on(*split_photos(dataset)), base, baseline)

    images = [example.image for example in dataset.examples]
    prints = fingerprints([dataset.root / image for image in images])
    is_seen = np.zeros(len(images), bool)
    for bundle in filter(None, [base, baseline.bundle if baseline else None]):
        is_seen |= is_among(prints, trained_pictures(bundle))
    seen = {image for image, flag in zip(images, is_seen, strict=True) if flag}
    training, held_out = hold_out(dataset, options.seed, seen=seen)
    unseen = [example for example in held_out if example.image not in seen]
    held_out = (unseen or held_out)[:: math.ceil(len(unseen or held_out) / _MAX_SCORED)]

    job = job_on(training, held_out)
    outcome: Outcome = resolve_name(_FAMILIES[family])(job)

    on_progress(Progress("evaluation", EXPORT_END))
    trained = {example.image for example in training}
    bundle = record_training(outcome.bundle, base, prints[[i in trained for i in images]], outcome.new_words)
    bundle = keep_subjects(bundle, base)
    report = compare(job, replace(outcome, bundle=bundle), baseline, dataset.copy_of, is_fair=bool(unseen))
    on_progress(Progress("evaluation", 1.0, 0.0))
    return report
