"""From folders of photos to a copy of the base that also knows their names."""

import math
import shutil
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageFilter

from grouptalk.bundles import Bundle
from grouptalk.bundles.catalog import shipped_path
from grouptalk.datasets import Dataset, Example
from grouptalk.errors import InvalidDataset
from grouptalk.families.manifest import TrainingEntry
from grouptalk.images import decode_image
from grouptalk.images.fingerprints import fingerprints
from grouptalk.results import Notice
from grouptalk.subjects.nouns import is_person, subject_nouns
from grouptalk.subjects.recognition import Floats, unit
from grouptalk.training import Progress, TrainingReport
from grouptalk_models.comparison import check_set
from grouptalk_models.comparison.baseline import Baseline
from grouptalk_models.comparison.side_effects import listed
from grouptalk_models.comparison.trial import Trial, open_trial
from grouptalk_models.subjects.report import report_on
from grouptalk_models.subjects.roster import Roster, Subject
from grouptalk_models.training.job import Job
from grouptalk_models.training.manifests import record_training

# It gives SigLIP2's vectors, and describes one in a hundredth of the time that `accurate` takes.
_OBSERVER = "general"
_MOST_PHOTOS, _MOST_DESCRIBED = 50, 8  # of each subject
_DEGRADED_PHOTOS = 6
_FEATURES_END = 0.7


def split_photos(dataset: Dataset) -> tuple[list[Example], list[Example]]:
    """The photos to learn from, and a given test split, each without copies."""
    parts: dict[tuple[bool, str | None], list[Example]] = defaultdict(list)
    seen = set()
    for example in sorted(dataset.examples, key=lambda example: example.split == "test"):
        if (original := dataset.copy_of.get(example.image, example.image)) not in seen:
            seen.add(original)
            parts[example.split == "test", example.subject].append(example)
    training, test = (
        [
            example
            for (is_test, _), examples in parts.items()
            for example in examples[:: math.ceil(len(examples) / _MOST_PHOTOS)]
            if is_test == wanted
        ]
        for wanted in (False, True)
    )
    return training, test


def teach_names(job: Job, base: Bundle, baseline: Baseline | None) -> TrainingReport:
    observer = open_trial(Bundle.open(shipped_path(_OBSERVER)), job.work_dir, job.settings)
    examples = [*job.training, *job.held_out]
    pictures: dict[Example, Any] = {}
    for start in range(0, len(examples), _MOST_PHOTOS):
        part = examples[start : start + _MOST_PHOTOS]
        pictures |= dict(zip(part, observer.encode(job.files(part)), strict=True))
        job.on_progress(Progress("features", _FEATURES_END * len(pictures) / len(examples)))
    vectors = {example: unit(observer.model.siglip_vector(picture)) for example, picture in pictures.items()}

    subjects, people = [], []
    for name in dict.fromkeys(str(example.subject) for example in job.training):
        own = [example for example in job.training if example.subject == name]
        described = observer.describe([pictures[example] for example in own[:_MOST_DESCRIBED]])
        captions = [text for picture in described for text in picture.alone]
        if is_person(captions, nouns := subject_nouns(captions)):
            people.append(name)
        else:
            subjects.append(Subject(name, nouns, np.stack([vectors[example] for example in own])))
    refusal = Notice(
        code="person_not_named",
        message=f"The pictures of {listed(people)} show a person. GroupTalk names no people, since it would "
        "mistake strangers for them. If you mean something that they wear, photograph it by itself.",
    )
    if not subjects:
        raise InvalidDataset(refusal.message, code=refusal.code)

    job.on_progress(Progress("export", _FEATURES_END))
    earlier = Roster.of(base) or Roster(
        [], unit(check_set.features("siglip2")).mean(axis=0), _nuisances(observer, job, vectors)
    )
    roster = earlier.joined_by(subjects)
    names = [subject.name for subject in subjects]
    bundle = roster.add_to(_copy_of(base, job, names))

    job.on_progress(Progress("evaluation", 0.85))
    taught = {example: vector for example, vector in vectors.items() if example.subject in names}
    report = report_on(job, bundle, roster, taught, baseline, [refusal] if people else [])
    job.on_progress(Progress("evaluation", 1.0, 0.0))
    return report


def _copy_of(base: Bundle, job: Job, names: list[str]) -> Bundle:
    job.output.mkdir(parents=True)
    for file in base.manifest.files:
        shutil.copyfile(base.path / file, job.output / file)
    origin = TrainingEntry(
        data=f"{len(job.training)} images of named subjects, from its owner's dataset",
        licence="That of the dataset, and of the base model's data",
        base_digest=base.digest,
        seed=job.options.seed,
        settings={},
    )
    copy = Bundle(job.output, base.manifest.model_copy(update={"training": origin}), "")
    return record_training(copy, base, fingerprints([]), names)  # its describers have seen no new picture


def _nuisances(observer: Trial[Any], job: Job, vectors: dict[Example, Floats]) -> Floats:
    """The directions in which JPEG, WebP and blur move a vector: (3, dim), orthonormal."""
    sample = job.training[:: math.ceil(len(job.training) / _DEGRADED_PHOTOS)]
    files = [
        copy
        for number, file in enumerate(job.files(sample))
        for copy in _degraded_copies(file, job.work_dir / f"degraded-{number}")
    ]
    moved = unit(np.stack([observer.model.siglip_vector(picture) for picture in observer.encode(files)]))
    shifts = moved.reshape(len(sample), -1, moved.shape[1]).mean(axis=0)
    shifts -= np.mean([vectors[example] for example in sample], axis=0)
    return np.asarray(np.linalg.qr(shifts.T)[0].T, np.float32)


def _degraded_copies(file: Path, stem: Path) -> Sequence[Path]:
    photo = Image.fromarray(decode_image(file).pixels)
    jpeg, webp, blurred = (stem.with_suffix(suffix) for suffix in (".jpg", ".webp", ".png"))
    stem.parent.mkdir(parents=True, exist_ok=True)
    photo.save(jpeg, quality=50)
    photo.save(webp, quality=70)
    photo.filter(ImageFilter.GaussianBlur(0.8)).save(blurred)
    return jpeg, webp, blurred
