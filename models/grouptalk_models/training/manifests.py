"""Writes a new bundle's manifest, and completes it with what only the exported graphs can show."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from grouptalk.bundles.bundle import MANIFEST, Bundle
from grouptalk.bundles.trained_pictures import TRAINED_PICTURES, has_record, trained_pictures
from grouptalk.engine.evaluation import Described, score_model
from grouptalk.families.manifest import Manifest
from grouptalk.hashing import sha256_of
from grouptalk.images.fingerprints import Fingerprints
from grouptalk_models.training.habits import describe_habits


def write_manifest(folder: Path, manifest: Manifest) -> Bundle:
    """Make a bundle of the files in `folder`. Their hashes replace the manifest's `files`."""
    files = [file for file in sorted(folder.iterdir()) if file.name != MANIFEST]
    for file in files:
        file.chmod(0o644)  # safetensors writes private files, and a gateway may run as another user
    manifest = manifest.model_copy(update={"files": {file.name: sha256_of(file) for file in files}})
    (folder / MANIFEST).write_text(manifest.model_dump_json(indent=1) + "\n", encoding="utf-8")
    return Bundle.open(folder)


def record_training(bundle: Bundle, base: Bundle | None, pictures: Fingerprints, words: list[str]) -> Bundle:
    """Add a job's pictures and new words to those of its base."""
    if base:
        pictures = np.concatenate([trained_pictures(base), pictures])
        words = list(dict.fromkeys([*base.manifest.training.words, *words]))
    np.unique(pictures, axis=0).tofile(bundle.path / TRAINED_PICTURES)
    record = {"words": words, "is_recorded": base is None or has_record(base)}
    training = bundle.manifest.training.model_copy(update=record)
    return write_manifest(bundle.path, bundle.manifest.model_copy(update={"training": training}))


def complete_manifest(
    bundle: Bundle, described: Sequence[Described], references: Sequence[Sequence[str]]
) -> Bundle:
    """Add the scores on held-out pictures, and the habits of describers that lack theirs."""
    habits = describe_habits(list(zip(*(image.alone for image in described), strict=True)))
    describers = [
        entry.model_copy(update={"description": entry.description or habit})
        for entry, habit in zip(bundle.manifest.describers, habits, strict=True)
    ]
    fields = {"scores": score_model(described, references), "describers": describers}
    return write_manifest(bundle.path, bundle.manifest.model_copy(update=fields))
