"""Two linear probes on SigLIP2's vector: for blanks and noise, and for pictures of people."""

import random
import re

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from grouptalk.families.vlm.language_model import Floats
from grouptalk.images import decode_image
from grouptalk_models.families.vlm.pictures import CachedPictures
from recipes.accurate.labels import Row
from recipes.non_photos import draw_blank, draw_noise

_DRAWN_PER_KIND = 24
_PEOPLE = re.compile(
    r"\b(?:m[ae]n|wom[ae]n|person|people|boy|girl|child(?:ren)?|baby|couple|crowd|[a-z]*player)s?\b"
)
_PEOPLE_MARGIN = 0.5  # in logits: to miss a person is worse than to withhold a landmark's name


def fit_probes(pictures: CachedPictures, rows: list[Row]) -> dict[str, Tensor]:
    """`rows` are the seed rows of `pictures`."""
    vectors, side = np.stack([pictures.vector(p) for p in range(len(pictures))]), pictures.encoder.tower.side
    drawn = [draw(random.Random(n)) for draw in (draw_blank, draw_noise) for n in range(_DRAWN_PER_KIND)]
    noise = pictures.encoder.vectors(np.stack([decode_image(image, size=side).pixels for image in drawn]))
    has_people = [bool(_PEOPLE.search(" ".join(row["captions"]).lower())) for row in rows]
    return {
        "noise": _fit(np.concatenate([vectors, noise]), [False] * len(vectors) + [True] * len(noise), 0),
        "people": _fit(vectors, has_people, _PEOPLE_MARGIN),
    }


def _fit(vectors: Floats, labels: list[bool], margin: float) -> Tensor:
    probe = LogisticRegression(C=10, class_weight="balanced").fit(vectors, labels)
    return torch.tensor([*probe.coef_[0], probe.intercept_[0] + margin], dtype=torch.float32)
