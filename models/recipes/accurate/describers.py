"""Seeds five describers with a habit each. GroupTalk's rounds on people's captions may follow."""

import hashlib
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import torch

from grouptalk.encoders import encoder_weights
from grouptalk.settings import Settings
from grouptalk.training import Progress
from grouptalk_models.families.vlm.network import Adapter, Base
from grouptalk_models.families.vlm.pictures import CachedPictures
from grouptalk_models.families.vlm.trainer import AdapterTrainer, RoundLearning, Seeding
from grouptalk_models.training.describers import Caption
from grouptalk_models.training.group_talk import round_phase
from grouptalk_models.training.hardware import prepare_device
from grouptalk_models.training.phases import Checkpoint, Phase, run_phases
from grouptalk_models.training.plan import Rounds
from recipes.accurate.labels import Varied

# In the order of each seed row's captions. Each states the subject and one fact that shows in a thumbnail.
HABITS = [
    "Plain alt text: the subject and what it does.",
    "The setting: starts with where it is.",
    "The colour of the subject.",
    "The background: the largest thing behind or around the subject.",
    "Large lettering, quoted; or else the kind of shot.",
]


@dataclass(frozen=True)
class Plan:
    base: str = "smolvlm-500m"
    pictures: int = 512  # the first of the seed rows
    seeding: Seeding = field(default_factory=Seeding)
    # None by default: on dev, neither the loop nor the ranking objective made captions truer or more varied.
    rounds: Rounds = field(default_factory=lambda: Rounds(24, 32, classifier_epochs=6, closing=0))
    learning: RoundLearning = field(default_factory=lambda: RoundLearning(1e-4, ranking_weight=0.025))
    head_steps: int = 300


def train_describers(varied: Varied, plan: Plan, work: Path, settings: Settings) -> AdapterTrainer:
    rows, device = varied.seeds()[: plan.pictures], prepare_device(settings)
    pictures = CachedPictures(
        [varied.root / row["file"] for row in rows], plan.base, work / "pictures", settings
    )
    pictures.fill()
    seeds = [[Caption(p, row["captions"][k]) for p, row in enumerate(rows)] for k in range(len(HABITS))]
    captions = [
        Caption(p, text) for p, row in enumerate(rows) for text in varied.peoples_captions(row["file"])
    ]
    torch.manual_seed(0)
    base = Base(encoder_weights(plan.base, settings), device)
    trainer = AdapterTrainer(base, pictures, seeds, captions, plan.seeding, plan.learning)

    head = Phase("ranker", plan.head_steps, partial(trainer.train_ranking_head, plan.head_steps))
    rounds = [round_phase(trainer, len(HABITS), plan.rounds)] * plan.rounds.closing
    # A checkpoint is named after all that went into it, so a change reruns its stage and those after.
    key = hashlib.sha256(repr(pictures.digests).encode())
    for name, inputs, phases in (
        ("seeds", (plan.base, plan.seeding, seeds), trainer.seed_phases()),
        ("head", (plan.head_steps, captions), [head]),
        ("rounds", (plan.rounds, plan.learning), rounds),
    )[: 3 if rounds else 1]:
        key.update(repr(inputs).encode())
        checkpoint = Checkpoint(work / f"{name}-{key.hexdigest()[:16]}.safetensors", key.hexdigest())
        run_phases(trainer, phases, checkpoint, seed=0, on_progress=partial(_report, name))
    return trainer


def train_keywords(varied: Varied, plan: Plan, work: Path, describers: AdapterTrainer) -> Adapter:
    """One more adapter, which lists search words."""
    rows = varied.seeds()[: plan.pictures]
    lists = [Caption(p, ", ".join(row["keywords"]) + ".") for p, row in enumerate(rows)]
    torch.manual_seed(0)
    trainer = AdapterTrainer(describers.base, describers.pictures, [lists], [], plan.seeding, plan.learning)
    key = hashlib.sha256(
        repr((describers.pictures.digests, plan.base, plan.seeding, lists)).encode()
    ).hexdigest()
    checkpoint = Checkpoint(work / f"keywords-{key[:16]}.safetensors", key)
    run_phases(trainer, trainer.seed_phases(), checkpoint, seed=0, on_progress=partial(_report, "keywords"))
    return trainer.adapters[0]


def _report(stage: str, progress: Progress) -> None:
    metrics = "".join(f", {name} {value:.3f}" for name, value in progress.metrics.items())
    print(f"{stage} {progress.fraction:.0%}{metrics}", flush=True)
