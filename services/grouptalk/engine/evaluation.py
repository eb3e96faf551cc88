"""Scores a model on captioned images."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from grouptalk.engine.choice import choose
from grouptalk.families.lstm.model import Panel
from grouptalk.families.lstm.search import Floats
from grouptalk.options import CaptionOptions
from grouptalk.scoring import accuracy, variety


@dataclass(frozen=True)
class Described:
    """What a model says of one image."""

    served: list[str]  # the answer to `diverse=true`, best first
    confidence: float  # of the best
    alone: list[str]  # each describer's own first choice, with duplicates left in


def describe_all(panel: Panel, features: Floats) -> list[Described]:
    options = CaptionOptions(diverse=True)
    wording = panel.wording(options)
    described = []
    for look in panel.looks(features):
        candidates = panel.candidates(look, wording)
        chosen = choose(candidates, options)
        alone = [next((c.text for c in candidates if c.describer == k), "") for k in range(panel.size)]
        described.append(
            Described([c.text for c in chosen] or [""], chosen[0].confidence if chosen else 0, alone)
        )
    return described


def score_model(described: Sequence[Described], references: Sequence[Sequence[str]]) -> dict[str, float]:
    """The best caption's accuracy; with several describers, also each one's and their variety."""
    scores = accuracy([image.served[0] for image in described], references)
    alone = [image.alone for image in described]
    if len(alone[0]) > 1:
        each = [accuracy(captions, references) for captions in zip(*alone, strict=True)]
        for index, of_one in enumerate(each):
            scores |= {f"describer_{index}_{name}": of_one[name] for name in ("bleu_4", "cider")}
        scores["mean_describer_cider"] = fmean(of_one["cider"] for of_one in each)
        scores |= variety(alone)
    return {name: round(score, 4) for name, score in scores.items()}
