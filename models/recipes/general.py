"""Builds the shipped model `general`, which sees through SigLIP2."""

from pathlib import Path

import torch

from grouptalk_models.families.lstm.network import CaptionModel
from recipes.foundation import ARCHITECTURE, Foundation, features_of
from recipes.non_photos import NON_PHOTO_PROMPTS, PHOTO_PROMPTS
from recipes.publishing import publish
from recipes.stages import Run, train_describers
from recipes.text_tower import embed_texts

_REPULSION = 3.0  # describers that see clearly agree more, and must be pushed further apart


def build(foundation: Foundation, run: Run, output: Path) -> None:
    coco, text_to_image = foundation.coco, foundation.text_to_image
    torch.manual_seed(0)
    model = CaptionModel(ARCHITECTURE, len(foundation.vocabulary), 1)
    model.reader.load_state_dict(foundation.reader.state_dict())
    images = model.reader(features_of(coco.files + coco.uncaptioned, "siglip2", run.work))
    trainer = train_describers("general", model, images, text_to_image, foundation, run, repulsion=_REPULSION)

    photo, non_photo = (
        embed_texts(prompts, run.work / "texts.npz", run.device).mean(dim=0)
        for prompts in (PHOTO_PROMPTS, NON_PHOTO_PROMPTS)
    )
    publish(trainer, foundation, text_to_image, "siglip2", run.work, output, towards_photos=photo - non_photo)
