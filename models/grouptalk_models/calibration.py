"""Turns the ranker's scores into probabilities, on pictures that training has not seen."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from grouptalk.bundles.manifest import Calibration
from grouptalk.inference.panel import Panel
from grouptalk.inference.search import Floats

_LOOK_ALIKE_SHARE = 0.1
_MIN_LOOK_ALIKES = 5
# Pulls towards the earlier calibration, which decides when only a few pictures were held out.
_PRIOR_STRENGTH = 0.1
_MIN_SLOPE = 1.0


def calibrate(
    panel: Panel, features: Floats, references: Sequence[Sequence[str]], prior: Calibration
) -> Calibration:
    """Fit the chance that a text was written for this picture and not for a look-alike, at even odds."""
    looks = [panel.look(row) for row in features]
    images = np.concatenate([look.reading.image for look in looks])
    count = max(_MIN_LOOK_ALIKES, round(_LOOK_ALIKE_SHARE * len(looks)))
    random = np.random.default_rng(0)
    own: list[float] = []
    foreign: list[float] = []
    for index, (look, texts) in enumerate(zip(looks, references, strict=True)):
        nearest = [other for other in np.argsort(-(images @ images[index])) if other != index][:count]
        others = [text for other in nearest for text in references[other] if text not in texts]
        if others:
            drawn = random.integers(len(others), size=len(texts))
            own += panel.scores(look, [panel.encode(text) for text in texts])
            foreign += panel.scores(look, [panel.encode(others[number]) for number in drawn])
    return _fit(own, foreign, prior)


def _fit(own: list[float], foreign: list[float], prior: Calibration) -> Calibration:
    scores = torch.tensor(own + foreign, dtype=torch.float64)
    labels = (torch.arange(len(scores)) < len(own)).double()
    start = torch.tensor([prior.slope, prior.offset], dtype=torch.float64)
    line = start.clone().requires_grad_()
    optimizer = torch.optim.LBFGS([line], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        value = binary_cross_entropy_with_logits(line[0] * scores + line[1], labels, reduction="sum")
        value = value + _PRIOR_STRENGTH * (line - start).square().sum()
        value.backward()
        return value

    optimizer.step(loss)
    slope, offset = line.tolist()
    return prior.model_copy(update={"slope": round(max(slope, _MIN_SLOPE), 3), "offset": round(offset, 3)})
