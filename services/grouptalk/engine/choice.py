"""Which candidates become the answer."""

from collections.abc import Container, Sequence

import numpy as np

from grouptalk.families.lstm.model import Candidate, Look, Panel
from grouptalk.families.lstm.wording import Wording
from grouptalk.options import CaptionOptions

# Extra candidates describe the image moved this far away from its nearest look-alike.
_EXAGGERATION = 1.0
# How much it counts that a caption fits its own image better than it fits the others, and up to what lead.
_LEAD_WEIGHT = 2.0
_ENOUGH_LEAD = 0.15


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
        first = candidates[0] if alone else max(candidates, key=lambda candidate: candidate.score)
    others: dict[int, Candidate] = {}
    said = {first.text}
    for candidate in candidates:
        is_new = candidate.text not in said and candidate.text not in taken
        if is_new and candidate.describer != first.describer and candidate.describer not in others:
            others[candidate.describer] = candidate
            said.add(candidate.text)
    ranked = [first, *sorted(others.values(), key=lambda candidate: -candidate.score)]
    return ranked[: options.n or (len(ranked) if options.diverse else 1)]


def choose_distinct(panel: Panel, looks: Sequence[Look], wording: Wording) -> list[list[Candidate]]:
    """Give each image a first caption of its own, which fits it better than it fits the other images."""
    images = np.concatenate([look.reading.images for look in looks])
    likeness = images @ images.T
    np.fill_diagonal(likeness, -np.inf)
    pools, offers = [], []
    for index, look in enumerate(looks):
        difference = look.features - looks[likeness[index].argmax()].features
        pool = panel.candidates(look, wording)
        pool += panel.candidates(look, wording, seen_as=look.features + _EXAGGERATION * difference)
        pools.append(pool)
        if pool:
            fit = panel.graphs.fit(images, [candidate.words for candidate in pool])
            leads = np.minimum(fit[index] - np.delete(fit, index, axis=0).max(axis=0), _ENOUGH_LEAD)
            offers += [(c.score + _LEAD_WEIGHT * lead, index, c) for c, lead in zip(pool, leads, strict=True)]

    firsts: dict[int, Candidate] = {}
    taken: set[str] = set()
    for _, index, candidate in sorted(offers, key=lambda offer: -offer[0]):
        if index not in firsts and candidate.text not in taken:
            firsts[index] = candidate
            taken.add(candidate.text)
    return [choose(pool, wording.options, first=firsts.get(i), taken=taken) for i, pool in enumerate(pools)]
