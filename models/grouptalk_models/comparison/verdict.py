"""From paired scores and warnings to `better`, `worse` or `unclear`, with the reason in plain words."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from grouptalk.results import Notice
from grouptalk.training import FEWEST_TO_JUDGE, Verdict

_CHANCE = 0.025  # that luck alone gives a gain, and likewise a loss
_DRAWS = 4096
_LEAST_CHANGE = 0.02  # among hundreds of pictures, even a trifle is no luck

# These warnings show a loss by themselves, however few pictures are held out.
_LOSSES = {
    "forgetting": "describes other kinds of picture worse",
    "leaked_words": "uses your words where they do not belong",
    "lost_words": "lacks words that the live version was taught",
}


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    explanation: str


def is_clear_gain(gains: Sequence[float]) -> bool:
    """A paired permutation test: with no real change, each gain could as well have been a loss."""
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (_DRAWS, len(gains)))
    return bool(np.mean(signs @ np.array(gains) >= sum(gains) - 1e-9) <= _CHANCE)


def judge(
    gains: Sequence[float], warnings: Sequence[Notice], compared_with: str, *, aim: str = "your captions"
) -> Judgement:
    """`gains` has, for each picture that neither model trained on, the new score less the old.

    Scores run from 0 to 1, and say how close a caption comes to `aim`.
    """
    codes, count = {warning.code for warning in warnings}, len(gains)
    if "mismatched_captions" in codes:
        return Judgement("worse", f"Worse than {compared_with}: it learned from captions of other pictures.")
    is_enough = count >= FEWEST_TO_JUDGE
    tally = (
        f"of {count} pictures that neither had seen, it came closer to {aim} on "
        f"{sum(gain > 0 for gain in gains)} and less close on {sum(gain < 0 for gain in gains)}"
    )
    is_notable = is_enough and abs(sum(gains)) >= _LEAST_CHANGE * count
    losses = " and ".join(loss for code, loss in _LOSSES.items() if code in codes)
    if is_notable and is_clear_gain(gains):
        if losses:
            return Judgement(
                "unclear", f"Gains and losses against {compared_with}: {tally}, but it {losses}."
            )
        return Judgement("better", f"Better than {compared_with}: {tally}.")
    if is_notable and is_clear_gain([-gain for gain in gains]):
        return Judgement("worse", f"Worse than {compared_with}: {tally}.")
    if losses or (is_enough and "lost_variety" in codes):
        losses = losses or "gives captions that are more alike"
        return Judgement("worse", f"Worse than {compared_with}: it {losses}, and shows no clear gain.")
    if is_enough:
        return Judgement("unclear", f"No clear difference from {compared_with}: {tally}.")
    return Judgement(
        "unclear",
        f"Too few pictures to compare it with {compared_with}: that takes {FEWEST_TO_JUDGE} held-out ones "
        f"that neither has seen, and this job had {count}. Add pictures, or try it on some new ones.",
    )
