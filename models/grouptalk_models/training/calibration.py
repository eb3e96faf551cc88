"""Turns the ranker's scores into probabilities, on pictures that training has not seen."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from grouptalk.families.base import Floats
from grouptalk.families.lstm.model import LstmModel
from grouptalk.families.manifest import Calibration
from grouptalk.options import CaptionOptions
from grouptalk.text import english, split_words

_LOOK_ALIKE_SHARE, _MIN_LOOK_ALIKES = 0.1, 5
_CONFIRMED_SHARE = 0.6
_STEM_LETTERS = 4
# Pulls towards the earlier calibration, which decides when only a few pictures were held out.
_PRIOR_STRENGTH = 2.0


def calibrate(
    model: LstmModel, features: Floats, references: Sequence[Sequence[str]], prior: Calibration
) -> Calibration:
    """Fit the chance that a text is right, on as many texts of each of three kinds as there are references.

    People's captions of the picture are right, and their captions of look-alike pictures wrong. A describer's
    caption is right when the picture's references confirm most of what it says.
    """
    pictures = list(model.from_features(features))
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
        labels += [_is_confirmed(model, text, own) for text in generated]
    return fit_calibration(scores, labels, prior)


def _is_confirmed(model: LstmModel, text: str, references: Sequence[str]) -> bool:
    """Rare words count for more, and "dogs" confirms "dog"."""
    vocabulary = model.vocabulary
    words, *known = (vocabulary.encode(split_words(each)) for each in (text, *references))

    def stem(word: int) -> str:
        return vocabulary.words[word].lower().removesuffix("s")[:_STEM_LETTERS]

    said = {stem(word) for reference in known for word in reference}
    content = [word for word in words if vocabulary.words[word] not in english.FUNCTION_WORDS]
    confirmed = sum(vocabulary.rarity[word] for word in content if stem(word) in said)
    return confirmed >= _CONFIRMED_SHARE * sum(vocabulary.rarity[word] for word in content)


def fit_calibration(scores: Sequence[float], labels: Sequence[bool], prior: Calibration) -> Calibration:
    """Move the prior's points up or down, keeping them rising. A label says that its text is right."""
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
        value += _PRIOR_STRENGTH * ((logits() - start).square().sum() + changes.square().sum())
        value.backward()
        return value

    optimizer.step(loss)
    points = zip(knots.tolist(), logits().tolist(), strict=True)
    return prior.model_copy(update={"points": [(knot, round(logit, 4)) for knot, logit in points]})
