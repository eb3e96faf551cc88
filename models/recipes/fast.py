"""Builds the shipped model `fast`, which maps ResNet-50's features to where SigLIP2 would put a photo."""

import random
from dataclasses import replace
from pathlib import Path

import torch
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn.functional import normalize

from grouptalk.encoders import ENCODERS
from grouptalk_models.families.lstm.network import CaptionModel, Reader
from recipes.foundation import ARCHITECTURE, SEARCH, Foundation, features_of
from recipes.publishing import publish
from recipes.stages import Run, train_describers
from recipes.stand_ins import ridge

# Its reader is too vague to repay larger describers or a wider search, which would cost as much as the CNN.
_ARCHITECTURE = replace(
    ARCHITECTURE, feature_dim=ENCODERS["resnet50"].dim, square_root=1, embed_dim=128, hidden_dim=256
)
_SEARCH = SEARCH.model_copy(update={"beam_size": 2})
_MAP_PRIOR = 1.2
_OTHER_VIEWS = 2
_REPULSION = 2.4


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


def build(foundation: Foundation, run: Run, output: Path) -> None:
    files, work = foundation.coco.files + foundation.coco.uncaptioned, run.work
    torch.manual_seed(0)
    model = CaptionModel(_ARCHITECTURE, len(foundation.vocabulary), 1)
    targets = foundation.reader(features_of(files, "siglip2", work))
    guesses = fit_reader(model.reader, features_of(files, "resnet50", work), targets)

    # The describers learn how far to trust this reader, on stand-ins that are as vague as its vectors.
    kept = ridge(targets, guesses, prior=1.0)
    text_to_image = foundation.text_to_image.blurred(kept, guesses - targets @ kept)
    trainer = train_describers(
        "fast", model, normalize(guesses, dim=1), text_to_image, foundation, run, repulsion=_REPULSION
    )

    # Left out above, where a photo's other views would give it away.
    views = [files, *(_other_view(files, work / "views", number) for number in range(_OTHER_VIEWS))]
    features = torch.cat([features_of(view, "resnet50", work) for view in views])
    prior = _MAP_PRIOR * len(views) ** 0.75
    fit_reader(trainer.model.cpu().reader, features, targets.repeat(len(views), 1), prior)
    publish(trainer, foundation, text_to_image, "resnet50", work, output, search=_SEARCH)
