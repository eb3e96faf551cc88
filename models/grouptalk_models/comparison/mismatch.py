"""Notices a dataset whose captions belong to other pictures.

Held-out scores cannot, since their references are mixed up too.
"""

import numpy as np

from grouptalk.families.base import Floats
from grouptalk.results import Notice

_FEWEST_PICTURES = 20
_NEAR_CHANCE = 0.65
_MOST_MISPLACED = 0.4
_CLEAR_LEAD = 0.5  # of what a true caption gains over a stranger's


def mismatched_captions(match: Floats, known: Floats) -> list[Notice]:
    """match: (pictures, captions), where caption i is given for picture i.

    `known` is the same for the check set, and shows how well this model finds a true caption to fit. Captions
    that it cannot read, such as part numbers, fit no picture that well, and so are not held to be misplaced.
    """
    if len(match) < _FEWEST_PICTURES or _mean_rank(known) <= _NEAR_CHANCE:
        return []
    own, best = match.diagonal(), match.max(axis=0)
    true, false = known.diagonal().mean(), known[~np.eye(len(known), dtype=bool)].mean()
    misplaced = (best > (true + false) / 2) & (best - own > _CLEAR_LEAD * (true - false))
    if _mean_rank(match) > _NEAR_CHANCE or misplaced.mean() <= _MOST_MISPLACED:
        return []
    message = (
        f"The captions do not seem to belong to their pictures: {misplaced.sum()} of {len(own)} that were "
        "checked fit another of your pictures far better. Check that the file names and the captions are "
        "in the same order, then train again."
    )
    return [Notice(code="mismatched_captions", message=message)]


def _mean_rank(match: Floats) -> float:
    """The share of other pictures that a caption fits less than its own: a half by chance."""
    own = match.diagonal()
    return float(((match < own).sum(axis=0) + ((match == own).sum(axis=0) - 1) / 2).mean() / (len(match) - 1))
