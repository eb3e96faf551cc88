"""From a dataset to a finished bundle: what `grouptalk train` and a worker run."""

import math
import shutil
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name

from grouptalk.bundles import Bundle
from grouptalk.datasets import Dataset, check_trainable, hold_out
from grouptalk.engine.evaluation import score_model
from grouptalk.settings import Settings
from grouptalk.training import Progress, Sample, TrainingOptions, TrainingReport
from grouptalk_models.training.hardware import prepare_device
from grouptalk_models.training.job import Job, Outcome

# Each takes a Job and gives an Outcome. By name, so that a job imports only its own family.
_FAMILIES = {"lstm": "grouptalk_models.families.lstm.job:run_job"}
_FROM_SCRATCH = "lstm"
_MAX_SCORED = 1000  # held-out images; a given dev split may have tens of thousands
_SAMPLES = 24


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
    family = base.manifest.family if base else _FROM_SCRATCH
    check_trainable(len(dataset.examples), from_scratch=base is None)
    device = prepare_device(settings)
    training, held_out = hold_out(dataset, options.seed)
    held_out = held_out[:: math.ceil(len(held_out) / _MAX_SCORED)]

    shutil.rmtree(output, ignore_errors=True)  # what an interrupted attempt left
    on_progress(Progress("features", 0.0))
    outcome: Outcome = resolve_name(_FAMILIES[family])(
        Job(dataset.root, training, held_out, options, base, work_dir, output, settings, device, on_progress)
    )
    on_progress(Progress("evaluation", 1.0, 0.0))

    before, references = outcome.before, [example.captions for example in held_out]
    return TrainingReport(
        training_images=len(training),
        held_out_images=len(held_out),
        new_words=outcome.new_words,
        before=score_model(before, references) if before else None,
        after=outcome.bundle.manifest.scores,
        samples=[
            Sample(
                image=held_out[index].image,
                references=list(references[index]),
                before=before[index].served if before else [],
                after=outcome.after[index].served,
            )
            for index in range(0, len(held_out), math.ceil(len(held_out) / _SAMPLES))
        ],
    )
