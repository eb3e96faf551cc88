"""Builds the shipped model `general` from a folder of COCO."""

from dataclasses import replace
from pathlib import Path

import torch
from safetensors.torch import load_file

from grouptalk.inference.wording import Language
from grouptalk_models.networks.model import CaptionModel
from grouptalk_models.training.base import base_phases, head_phase
from grouptalk_models.training.group_talk import group_talk_phases
from grouptalk_models.training.plan import Objectives, Plan
from grouptalk_models.training.ranker_fit import scale_hints, word_order_phase
from grouptalk_models.training.trainer import Trainer
from recipes import voices
from recipes.foundation import ARCHITECTURE, SEARCH, Foundation, features_of
from recipes.non_photos import NON_PHOTO_PROMPTS, PHOTO_PROMPTS
from recipes.stand_ins import with_stand_ins
from recipes.steps import publish, run_stage, with_photos_making
from recipes.text_tower import embed_texts

OBJECTIVES = Objectives(ranking_weight=0.05, similar_batches=False)
_BASE_PASSES = 2.1
_BASE = Plan(base_steps=0, round_steps=0, dropout=0.05, objectives=Objectives(ranking_weight=0))
_ON_PHOTOS = Plan(base_steps=200, round_steps=0, learning_rate=4e-4, dropout=0.1, objectives=OBJECTIVES)
_TEAM = Plan(
    base_steps=0,
    round_steps=45,
    round_learning_rate=1.2e-3,
    dropout=0.0,
    closing_rounds=0,
    contest_rounds=10,
    contest_learning_rate=5e-4,
    sharpness=1.0,
    repulsion=3.0,
    first_repulsion=0.0,
    generated_images=560,
    objectives=OBJECTIVES,
)
_HEAD_STEPS, _WORD_ORDER_STEPS = 600, 2000


def base_describer(work: Path) -> dict[str, torch.Tensor]:
    """The describer that all five started from, which judges what sounds odd."""
    tensors = load_file(work / "general-team.safetensors")
    return {
        name.removeprefix("trainer/base."): t
        for name, t in tensors.items()
        if name.startswith("trainer/base.")
    }


def build(foundation: Foundation, work: Path, output: Path, device: torch.device) -> None:
    coco, vocabulary, bridge = foundation.coco, foundation.vocabulary, foundation.bridge
    model = CaptionModel(ARCHITECTURE, len(vocabulary), 1)
    model.reader = foundation.reader
    model.ranker.word_vectors.copy_(foundation.word_vectors @ bridge.basis)
    features = features_of(coco.files + coco.uncaptioned, "siglip2", work)
    images = model.reader(features)
    scale_hints(model.ranker, images, first_word=2)
    model, photos = model.to(device), images[: len(coco.files)].to(device)
    rules = Language(vocabulary, "en", SEARCH).rules

    # A few hundred photos would be learned by heart in a long run, so they join only afterwards.
    is_plenty = len(photos) > len(coco.unseen)
    corpus = with_stand_ins(
        foundation.corpus, foundation.word_vectors, bridge, photos if is_plenty else photos[:0]
    )
    plan = replace(_BASE, base_steps=round(_BASE_PASSES * len(corpus) / _BASE.batch_size))
    trainer = Trainer(model, corpus, rules, plan)
    run_stage(trainer, base_phases(trainer, 1), work, "general-base")

    corpus = with_stand_ins(foundation.corpus, foundation.word_vectors, bridge, photos)
    trainer = Trainer(model, with_photos_making(0.3, corpus, len(photos)), rules, _ON_PHOTOS)
    run_stage(trainer, base_phases(trainer, 1), work, "general-photos")

    model = model.resized(len(vocabulary), voices.COUNT)
    trainer = Trainer(model, with_photos_making(0.05, corpus, len(photos)), rules, _TEAM)
    trainer.habits = voices.habits(vocabulary)
    phases = [
        head_phase(trainer, _HEAD_STEPS),
        *group_talk_phases(trainer, 1, seed_by_habit=True),
        word_order_phase(trainer, _WORD_ORDER_STEPS),
    ]
    run_stage(trainer, phases, work, "general-team")

    photo, non_photo = (
        embed_texts(p, work / "texts.npz", device).mean(dim=0) for p in (PHOTO_PROMPTS, NON_PHOTO_PROMPTS)
    )
    publish(trainer, foundation, bridge, "siglip2", work, output, towards_photos=photo - non_photo)
