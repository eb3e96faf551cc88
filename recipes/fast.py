"""Builds the shipped model `fast`: `general`'s describers, reading ResNet-50's features."""

import random
from dataclasses import replace
from pathlib import Path

import torch
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn.functional import normalize

from grouptalk.bundles import Bundle
from grouptalk.encoders import ENCODERS
from grouptalk.inference.wording import Language
from grouptalk_models.export.bundle import read_bundle
from grouptalk_models.networks.reader import Reader
from grouptalk_models.training.base import head_phase
from grouptalk_models.training.group_talk import group_talk_phases
from grouptalk_models.training.plan import Plan
from grouptalk_models.training.ranker_fit import scale_hints
from grouptalk_models.training.trainer import Trainer
from recipes import voices
from recipes.foundation import SEARCH, Foundation, features_of
from recipes.general import OBJECTIVES, base_describer
from recipes.stand_ins import ridge, with_stand_ins
from recipes.steps import publish, run_stage, with_photos_making

_MAP_PRIOR = 1.2
_OTHER_VIEWS = 2
_PLAN = Plan(
    base_steps=0,
    round_steps=40,
    round_learning_rate=4e-4,
    dropout=0.0,
    closing_rounds=0,
    contest_rounds=3,
    contest_learning_rate=5e-4,
    sharpness=1.0,
    repulsion=2.0,
    first_repulsion=0.0,
    generated_images=480,
    objectives=OBJECTIVES,
)


def fit_reader(reader: Reader, features: Tensor, targets: Tensor, prior: float = _MAP_PRIOR) -> Tensor:
    """Map the features to `targets`. Returns what each photo would get if it had been left out."""
    prepared = reader.prepare(features)
    mean = prepared.mean(dim=0)
    # The three layers' features differ in size; evening them by half serves best.
    scales = (prepared.std(dim=0) + 1e-4).rsqrt()
    inputs = (prepared - mean) * scales
    length = inputs.norm(dim=1).mean()
    inputs, scales = inputs / length, scales / length
    inverse = torch.linalg.inv(inputs.T @ inputs + prior * torch.eye(len(mean)))
    weights = inverse @ (inputs.T @ targets)
    reader.projection.weight.copy_((scales[:, None] * weights).T)
    reader.projection.bias.copy_(-reader.projection.weight @ mean)
    leverage = ((inputs @ inverse) * inputs).sum(dim=1, keepdim=True)
    return (inputs @ weights - leverage * targets) / (1 - leverage)


def _other_view(files: list[Path], folder: Path, number: int) -> list[Path]:
    """Crops of the photos, mirrored in even views."""
    folder.mkdir(parents=True, exist_ok=True)
    views = [folder / f"{number}-{file.name}" for file in files]
    for file, view in zip(files, views, strict=True):
        if not view.exists():
            rng, photo = random.Random(view.name), Image.open(file).convert("RGB")
            photo = ImageOps.crop(photo, tuple(round(side * rng.uniform(0, 0.15)) for side in photo.size * 2))
            (photo if number % 2 else ImageOps.mirror(photo)).save(view, quality=92)
    return views


def build(foundation: Foundation, work: Path, output: Path, device: torch.device) -> None:
    coco, vocabulary = foundation.coco, foundation.vocabulary
    model = read_bundle(Bundle.open(output.with_name("general"))).model
    files = coco.files + coco.uncaptioned
    targets = model.reader(features_of(files, "siglip2", work))
    model.architecture = replace(model.architecture, feature_dim=ENCODERS["resnet50"].dim, square_root=1)
    model.reader = Reader(model.architecture)
    guesses = fit_reader(model.reader, features_of(files, "resnet50", work), targets)

    # The describers learn how far to trust this reader, on stand-ins that are as vague as its vectors.
    kept = ridge(targets, guesses, prior=1.0)
    bridge = foundation.bridge.blurred(kept, guesses - targets @ kept)
    images = normalize(guesses, dim=1)
    scale_hints(model.ranker, images, first_word=2)
    photos = images[: len(coco.files)].to(device)
    corpus = with_stand_ins(foundation.corpus, foundation.word_vectors, bridge, photos)
    rules = Language(vocabulary, "en", SEARCH).rules
    trainer = Trainer(model.to(device), with_photos_making(0.1, corpus, len(photos)), rules, _PLAN)
    trainer.base.load_state_dict(base_describer(work))
    trainer.habits = voices.habits(vocabulary)
    run_stage(
        trainer, [head_phase(trainer, 400), *group_talk_phases(trainer, voices.COUNT)], work, "fast-team"
    )

    # Left out above, where a photo's other views would give it away.
    views = [files, *(_other_view(files, work / "views", number) for number in range(_OTHER_VIEWS))]
    features = torch.cat([features_of(view, "resnet50", work) for view in views])
    fit_reader(model.reader, features, targets.repeat(len(views), 1), _MAP_PRIOR * len(views) ** 0.75)
    publish(trainer, foundation, bridge, "resnet50", work, output)
