"""Turns the ranker's scores into probabilities, on pictures that training has not seen."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from grouptalk.families.base import Encoded, Model
from grouptalk.families.manifest import Calibration
from grouptalk.options import CaptionOptions

_LOOK_ALIKE_SHARE, _MIN_LOOK_ALIKES = 0.1, 5

FamilyCalibration = TypeVar("FamilyCalibration", bound=Calibration)


def labelled_scores(
    model: Model[Encoded],
    pictures: Sequence[Encoded],
    references: Sequence[Sequence[str]],
    is_confirmed: Callable[[str, Sequence[str]], bool],
) -> tuple[list[float], list[bool]]:
    """Scores of right and wrong texts, for when nobody has judged any: three for each reference.

    People's captions of the picture are right, and their captions of look-alike pictures wrong. A describer's
    caption is right if it `is_confirmed` by the picture's references.
    """
    proposed = model.propose(pictures, CaptionOptions(diverse=True))
    images = np.stack([model.embedding(picture) for picture in pictures])
    count = max(_MIN_LOOK_ALIKES, round(_LOOK_ALIKE_SHARE * len(pictures)))
    random = np.random.default_rng(0)
    scores: list[float] = []
    labels: list[bool] = []
    for index, (picture, own) in enumerate(zip(pictures, references, strict=True)):
        nearest = [other for other in np.argsort(-(images @ images[index])) if other != index][:count]
        others = [text for other in nearest for text in references[other] if text not in own]
        foreign = [others[number] for number in random.permutation(len(others))[: len(own)]]
        drafts = list({p.describer: p.text for p in reversed(proposed[index])}.values())
        generated = [drafts[number] for number in random.permutation(len(drafts))[: len(own)]]
        scores += model.score(picture, [*own, *foreign, *generated])
        labels += [True] * len(own) + [False] * len(foreign)
        labels += [is_confirmed(text, own) for text in generated]
    return scores, labels


def fit_calibration(
    scores: Sequence[float], labels: Sequence[bool], prior: FamilyCalibration, *, prior_strength: float = 2.0
) -> FamilyCalibration:
    """Move the prior's points up or down, keeping them rising. A label says that its text is right.

    The points are pulled towards the prior's, which decides where there are only a few scores.
    """
    knots, start = torch.tensor(prior.points, dtype=torch.float64).T
    shares = torch.tensor(
        np.stack([np.interp(scores, knots, corner) for corner in np.eye(len(knots))], axis=1)
    )
    changes = torch.zeros_like(start, requires_grad=True)
    optimizer = torch.optim.LBFGS([changes], max_iter=100, line_search_fn="strong_wolfe")

    def logits() -> torch.Tensor:
        return torch.cat([start[:1] + changes[:1], start.diff() * changes[1:].exp()]).cumsum(dim=0)

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        value = binary_cross_entropy_with_logits(
            shares @ logits(), torch.tensor(labels).double(), reduction="sum"
        )
        value += prior_strength * ((logits() - start).square().sum() + changes.square().sum())
        value.backward()
        return value

    optimizer.step(loss)
    points = zip(knots.tolist(), logits().tolist(), strict=True)
    return prior.model_copy(update={"points": [(knot, round(logit, 4)) for knot, logit in points]})
