"""What a family is given to train a user's model, and what it hands back."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from grouptalk.bundles import Bundle
from grouptalk.datasets import Example
from grouptalk.families.manifest import TrainingEntry
from grouptalk.results import Notice
from grouptalk.settings import Settings
from grouptalk.training import Progress, TrainingOptions
from grouptalk_models.training.phases import Checkpoint, Phase, Resumable, run_phases

# Where the stages end, on the scale of the whole run.
FEATURES_END, TRAINING_END, EXPORT_END = 0.2, 0.95, 0.975


@dataclass(frozen=True)
class Job:
    root: Path  # of the examples' images
    training: Sequence[Example]
    held_out: Sequence[Example]
    options: TrainingOptions
    base: Bundle | None
    work_dir: Path  # for features and checkpoints; an interrupted attempt's is handed on
    output: Path  # the bundle's folder, which is not there yet
    settings: Settings
    device: torch.device
    on_progress: Callable[[Progress], None]

    def files(self, examples: Sequence[Example]) -> list[Path]:
        return [self.root / example.image for example in examples]

    def run(self, trainer: Resumable, phases: Sequence[Phase], *, fingerprint: bytes) -> None:
        """Go on from this job's checkpoint. `fingerprint` changes when a picture does under the same name."""
        key = hashlib.sha256(f"{self.options.model_dump_json()} {self.base and self.base.digest}".encode())
        key.update(fingerprint)
        for example in self.training:
            key.update(ascii((example.image, example.captions)).encode())

        def on_training(progress: Progress) -> None:
            fraction = FEATURES_END + progress.fraction * (TRAINING_END - FEATURES_END)
            self.on_progress(replace(progress, fraction=min(fraction, TRAINING_END)))  # rounding overshoots

        checkpoint = Checkpoint(self.work_dir / "checkpoint.safetensors", key.hexdigest())
        run_phases(trainer, phases, checkpoint, seed=self.options.seed, on_progress=on_training)

    def origin(self, plan: dict[str, Any]) -> TrainingEntry:
        """How the model was made, for its manifest."""
        captions = sum(len(example.captions) for example in self.training)
        return TrainingEntry(
            data=f"{len(self.training)} images with {captions} captions, from its owner's dataset",
            licence="That of the dataset" + (", and of the base model's data" if self.base else ""),
            base_digest=self.base.digest if self.base else None,
            seed=self.options.seed,
            settings=self.options.model_dump(exclude_none=True) | plan,
        )


@dataclass(frozen=True)
class Outcome:
    bundle: Bundle  # calibrated; the pipeline adds its scores, its habits and the record of its training
    new_words: list[str]
    warnings: Sequence[Notice] = ()
