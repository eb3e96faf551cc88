"""Trains a shipped model's five describers: one on stand-ins, then on real photos, then all together."""

import math
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from grouptalk.families.lstm.wording import Language
from grouptalk.training import Progress
from grouptalk_models.families.lstm.base import base_phases, head_phase
from grouptalk_models.families.lstm.corpus import Corpus
from grouptalk_models.families.lstm.describers import describer_phases
from grouptalk_models.families.lstm.network import CaptionModel
from grouptalk_models.families.lstm.plan import Plan
from grouptalk_models.families.lstm.ranker_fit import scale_hints, word_order_phase
from grouptalk_models.families.lstm.trainer import Trainer
from grouptalk_models.training.phases import Checkpoint, Phase, run_phases
from grouptalk_models.training.plan import Objectives
from recipes import habits
from recipes.foundation import SEARCH, Foundation
from recipes.stand_ins import TextToImage, with_stand_ins

_OBJECTIVES = Objectives(ranking_weight=0.05, similar_batches=False)
_BASE_PASSES = 2.1
_BASE = Plan(
    base_steps=0, round_steps=0, batch_size=128, dropout=0.05, objectives=Objectives(ranking_weight=0)
)
_ON_PHOTOS = Plan(base_steps=0, round_steps=0, learning_rate=4e-4, dropout=0.1, objectives=_OBJECTIVES)
_TOGETHER = Plan(
    base_steps=0,
    round_steps=45,
    round_learning_rate=1.2e-3,
    dropout=0.0,
    seed_by_habit=True,
    closing_rounds=0,
    contest_rounds=10,
    contest_learning_rate=5e-4,
    sharpness=1.0,
    first_repulsion=0.0,
    generated_images=560,
    objectives=_OBJECTIVES,
)
_PHOTO_SHARE, _PHOTO_SHARE_TOGETHER = 0.3, 0.05
_PHOTO_STEPS = 256  # at an effort of 1: more would teach a few hundred photos by heart
_HEAD_STEPS, _WORD_ORDER_STEPS = 600, 2000


@dataclass(frozen=True)
class Run:
    """`effort` multiplies every batch and round. The steps stay as many, which suits a GPU."""

    work: Path  # features and checkpoints
    device: torch.device
    effort: int


def train_describers(
    name: str,
    model: CaptionModel,
    images: Tensor,
    text_to_image: TextToImage,
    foundation: Foundation,
    run: Run,
    *,
    repulsion: float,
) -> Trainer:
    """`model` is new, with one describer. `images` are its reader's vectors of the foundation's photos."""
    vocabulary, coco = foundation.vocabulary, foundation.coco
    model.ranker.word_vectors.copy_(foundation.word_vectors @ text_to_image.basis)
    scale_hints(model.ranker, images, first_word=2)
    model, photos = model.to(run.device), images[: len(coco.files)].to(run.device)
    rules = Language(vocabulary, "en", SEARCH).rules

    def trainer_of(model: CaptionModel, plan: Plan, photos: Tensor, photo_share: float = 0.0) -> Trainer:
        corpus = with_stand_ins(foundation.corpus, foundation.word_vectors, text_to_image, photos)
        corpus = _with_photos_making(photo_share, corpus, len(photos))
        scaled = {field: run.effort * getattr(plan, field) for field in ("batch_size", "generated_images")}
        return Trainer(model, vocabulary, corpus, rules, replace(plan, **scaled))

    def run_stage(trainer: Trainer, phases: list[Phase], stage: str) -> None:
        _run_stage(trainer, phases, run.work / f"{name}-{stage}-{run.effort}.safetensors")

    # A few hundred photos would be learned by heart in a long run, so they join only afterwards.
    is_plenty = len(photos) > len(coco.unseen)
    plan = replace(_BASE, base_steps=round(_BASE_PASSES * len(foundation.corpus) / _BASE.batch_size))
    trainer = trainer_of(model, plan, photos if is_plenty else photos[:0])
    run_stage(trainer, base_phases(trainer, 1), "base")

    plan = replace(_ON_PHOTOS, base_steps=math.ceil(_PHOTO_STEPS / run.effort))
    trainer = trainer_of(model, plan, photos, _PHOTO_SHARE)
    run_stage(trainer, base_phases(trainer, 1), "photos")

    plan = replace(_TOGETHER, repulsion=repulsion)
    trainer = trainer_of(model.resized(len(vocabulary), habits.COUNT), plan, photos, _PHOTO_SHARE_TOGETHER)
    trainer.habits = habits.of_describers(vocabulary)
    phases = [
        head_phase(trainer, _HEAD_STEPS),
        *describer_phases(trainer, 1),
        word_order_phase(trainer, _WORD_ORDER_STEPS),
    ]
    run_stage(trainer, phases, "together")
    return trainer


def _run_stage(trainer: Trainer, phases: list[Phase], checkpoint: Path) -> None:
    """A stage that has a checkpoint goes on from there; delete the file to train it again."""

    def report(progress: Progress) -> None:
        metrics = ", ".join(f"{metric} {value:.3f}" for metric, value in progress.metrics.items())
        left = f", {progress.seconds_left / 60:.0f} min left" if progress.seconds_left else ""
        print(f"{checkpoint.stem}: {progress.fraction:.0%}{left}  {metrics}", file=sys.stderr, flush=True)

    run_phases(trainer, phases, Checkpoint(checkpoint, checkpoint.stem), seed=0, on_progress=report)


def _with_photos_making(share: float, corpus: Corpus, photos: int) -> Corpus:
    """Draw the captions of the first `photos` images at least this `share` of the time."""
    if not photos:
        return corpus
    is_real = corpus.owners < photos
    factor = share / (1 - share) * corpus.weights[~is_real].sum() / corpus.weights[is_real].sum()
    return replace(corpus, weights=torch.where(is_real, factor.clamp(min=1), 1) * corpus.weights)
