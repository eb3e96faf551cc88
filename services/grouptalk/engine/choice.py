"""Which of a model's proposals become the answer, and how sure it is of them."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

import numpy as np

from grouptalk.families.base import Encoded, Model, Proposal
from grouptalk.families.manifest import Calibration
from grouptalk.options import CaptionOptions

# What is left of a caption's confidence when its picture is no photo.
_NOT_A_PHOTO_FACTOR = 0.1


@dataclass(frozen=True)
class Candidate:
    text: str
    describer: int
    score: float  # before calibration
    priority: float  # the score, plus the model's preference


def scored(model: Model[Encoded], picture: Encoded, proposals: Sequence[Proposal]) -> list[Candidate]:
    scores = model.score(picture, [proposal.text for proposal in proposals]) if proposals else []
    return [
        Candidate(proposal.text, proposal.describer, score, score + proposal.preference)
        for proposal, score in zip(proposals, scores, strict=True)
    ]


def confidences(calibration: Calibration, scores: Sequence[float], *, is_describable: bool) -> list[float]:
    knots, logits = np.array(calibration.points).T
    probabilities = np.exp(-np.logaddexp(0, -np.interp(scores, knots, logits)))
    factor = 1 if is_describable else _NOT_A_PHOTO_FACTOR
    return [round(probability * factor, 6) for probability in probabilities.tolist()]


def choose(
    candidates: Sequence[Candidate],
    options: CaptionOptions,
    *,
    first: Candidate | None = None,
    taken: Container[str] = (),
) -> list[Candidate]:
    """The best candidate of all, then each other describer's own favourite that says something new."""
    if not candidates:
        return []
    if first is None:
        alone = options.describer is not None
        first = candidates[0] if alone else max(candidates, key=lambda candidate: candidate.priority)
    others: dict[int, Candidate] = {}
    said = {first.text}
    for candidate in candidates:
        is_new = candidate.text not in said and candidate.text not in taken
        if is_new and candidate.describer != first.describer and candidate.describer not in others:
            others[candidate.describer] = candidate
            said.add(candidate.text)
    ranked = [first, *sorted(others.values(), key=lambda candidate: -candidate.score)]
    return ranked[: options.n or (len(ranked) if options.diverse else 1)]


def choose_distinct(
    model: Model[Encoded], pictures: Sequence[Encoded], options: CaptionOptions
) -> list[list[Candidate]]:
    """Give each of two or more pictures a first caption of its own, which fits it better than the others."""
    proposed = model.propose(pictures, options)
    embeddings = np.stack([model.embedding(picture) for picture in pictures])
    likeness = embeddings @ embeddings.T
    np.fill_diagonal(likeness, -np.inf)
    pools, offers = [], []
    for index, (picture, proposals) in enumerate(zip(pictures, proposed, strict=True)):
        further = model.propose_against(picture, pictures[likeness[index].argmax()], options)
        pool = scored(model, picture, proposals) + scored(model, picture, further)
        pools.append(pool)
        if pool:
            match = model.match(pictures, [candidate.text for candidate in pool])
            gains = model.lead_gain(match[index] - np.delete(match, index, axis=0).max(axis=0))
            offers += [(c.priority + gain, index, c) for c, gain in zip(pool, gains, strict=True)]

    firsts: dict[int, Candidate] = {}
    taken: set[str] = set()
    for _, index, candidate in sorted(offers, key=lambda offer: -offer[0]):
        if index not in firsts and candidate.text not in taken:
            firsts[index] = candidate
            taken.add(candidate.text)
    return [choose(pool, options, first=firsts.get(i), taken=taken) for i, pool in enumerate(pools)]
