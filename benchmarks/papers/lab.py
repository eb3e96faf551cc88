"""Trains the benchmark's models as `grouptalk train` would, and keeps every result in the work folder."""

import copy
import json
import sys
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from grouptalk.datasets import read_dataset
from grouptalk.encoders.features import FeatureExtractor
from grouptalk.settings import Settings
from grouptalk.text import as_sentence
from grouptalk.training import TrainingOptions
from grouptalk_models.families.lstm.base import RANKING_STARTS, base_phases
from grouptalk_models.families.lstm.describers import describer_phases, length_habits
from grouptalk_models.families.lstm.generation import generate
from grouptalk_models.families.lstm.plan import Plan
from grouptalk_models.families.lstm.preparation import make_trainer, new_model, plan_run
from grouptalk_models.families.lstm.trainer import Trainer
from grouptalk_models.training.hardware import prepare_device
from grouptalk_models.training.phases import Checkpoint, Phase, run_phases
from grouptalk_models.training.plan import Objectives


class Lab:
    def __init__(self, folder: Path, work: Path) -> None:
        self.work, self.device = work, prepare_device(Settings())
        dataset = read_dataset(folder)
        examples = {split: dataset.split(split) for split in ("train", "dev", "test")}
        self.files = {split: [dataset.root / e.image for e in part] for split, part in examples.items()}
        self.references = {split: [e.captions for e in part] for split, part in examples.items()}
        self.features, self._half_trained = cache(self._features), cache(self._train_first_part)

        torch.manual_seed(0)
        captions, features = self.references["train"], self.features("resnet50", "train")
        self._start = new_model("resnet50", captions, features, describers=1, language="en")
        self._untrained = make_trainer(self._start, None, captions, self.images("train"), self.plan(1))

    def plan(self, describers: int) -> Plan:
        return plan_run(
            TrainingOptions(), sum(map(len, self.references["train"])), describers, from_scratch=True
        )

    def images(self, split: str) -> Tensor:
        return self._start.model.reader(self.features("resnet50", split).to(self._start.model.device)).to(
            self.device
        )

    def remembered(self, name: object, compute: Callable[[], Any]) -> Any:
        file = self.work / "results" / f"{_key(name)}.json"
        if not file.exists():
            content = json.dumps(compute())
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(content)
        return json.loads(file.read_text())

    def base(self, seed: int, objectives: Objectives) -> Trainer:
        """Runs of one seed share the part of training before the ranking objective joins."""
        first, shared_phases = self._half_trained(seed)
        trainer = Trainer(
            copy.deepcopy(first.model),
            first.vocabulary,
            first.corpus,
            first.rules,
            replace(first.plan, objectives=objectives),
        )
        for own, shared in zip(trainer.model.parameters(), first.model.parameters(), strict=True):
            if shared in first.optimizer.state:
                trainer.optimizer.state[own] = copy.deepcopy(first.optimizer.state[shared])
        return self._run(
            trainer, base_phases(trainer, 1)[shared_phases:], ("base", seed, objectives), seed + 100
        )

    def group_talk(self, plan: Plan, describers: int) -> Trainer:
        base = self.base(0, plan.objectives)
        trainer = Trainer(
            base.model.resized(len(base.model.embedding), describers),
            base.vocabulary,
            base.corpus,
            base.rules,
            plan,
        )
        trainer.habits = length_habits(base.corpus, describers) if plan.contest_rounds else None
        trainer.head.load_state_dict(base.head.state_dict())
        return self._run(trainer, describer_phases(trainer, 1), ("grouptalk", describers, plan), 200)

    def write(self, words: tuple[int, ...] | list[int]) -> str:
        return as_sentence(self._start.vocabulary.decode(words))

    def captions(self, trainer: Trainer, describer: int, split: str) -> list[str]:
        network = trainer.model.describers[describer]
        return [
            self.write(words) for words in generate(trainer.model, network, self.images(split), trainer.rules)
        ]

    def _features(self, encoder: str, split: str) -> Tensor:
        extractor = FeatureExtractor(encoder, Settings(), cache=self.work / "features")
        return torch.from_numpy(extractor.features(self.files[split]))

    def _train_first_part(self, seed: int) -> tuple[Trainer, int]:
        torch.manual_seed(seed)
        start = self._untrained
        model = type(start.model)(start.model.architecture, len(start.model.embedding), 1).to(self.device)
        model.reader, model.ranker = start.model.reader, start.model.ranker
        trainer = Trainer(
            model, start.vocabulary, start.corpus, start.rules, replace(start.plan, objectives=Objectives(0))
        )
        phases = base_phases(trainer, 1)
        shared = round(RANKING_STARTS * len(phases))
        return self._run(trainer, phases[:shared], ("first", seed), seed), shared

    def _run(self, trainer: Trainer, phases: list[Phase], name: object, seed: int) -> Trainer:
        checkpoint = Checkpoint(self.work / "models" / f"{_key(name)}.safetensors", "papers")
        print(f"Training {name}", file=sys.stderr, flush=True)
        run_phases(trainer, phases, checkpoint, seed=seed, on_progress=lambda progress: None)
        return trainer


def _key(name: object) -> str:
    return f"{zlib.crc32(repr(name).encode()):08x}"
