"""GroupTalk's describers beside the other ways to get K captions, on the test split."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import Any

import torch

from benchmarks.papers import baselines
from benchmarks.papers.lab import Lab
from grouptalk.scoring import accuracy, variety
from grouptalk.scoring.ngrams import tokens
from grouptalk_models.families.lstm.describers import LstmDescribers
from grouptalk_models.families.lstm.generation import generate
from grouptalk_models.families.lstm.plan import Plan
from grouptalk_models.training.classifier import fit_classifier
from grouptalk_models.training.habits import favourite_words

SIZES = (2, 3, 5)
_PLOTTED_IMAGES = 60
_BASELINES = {
    "Sampling": partial(baselines.sampled, temperature=1.0),
    "Sampling, temperature 0.5": partial(baselines.sampled, temperature=0.5),
    "Diverse beams, strength 0.5": partial(baselines.diverse_beams, strength=0.5),
    "Diverse beams, strength 2": partial(baselines.diverse_beams, strength=2.0),
}
Result = dict[str, Any]


def group_talk_result(lab: Lab, size: int, *, loop_alone: bool = False) -> Result:
    plan = replace(lab.plan(size), contest_rounds=0, closing_rounds=4) if loop_alone else lab.plan(size)
    return lab.remembered(("grouptalk", plan, size), partial(_group_talk_result, lab, plan, size))


def _group_talk_result(lab: Lab, plan: Plan, size: int) -> Result:
    trainer, images = lab.group_talk(plan, size), lab.images("test")
    said = [generate(trainer.model, network, images, trainer.rules) for network in trainer.model.describers]
    captions = [[lab.write(words) for words in of_one] for of_one in said]
    written = [[tokens(text) for text in of_one] for of_one in captions]

    torch.manual_seed(0)
    describers = LstmDescribers(trainer, plan.round_learning_rate)
    texts = [[" ".join(trainer.vocabulary.decode(words)) for words in of_one] for of_one in said]
    seen = [of_one[_PLOTTED_IMAGES:] for of_one in texts]
    classifier, named_right = fit_classifier(describers, seen, epochs=plan.rounds.classifier_epochs)
    plotted = classifier.features(
        *describers.embed([t for of_one in texts for t in of_one[:_PLOTTED_IMAGES]])
    )
    centred = plotted - plotted.mean(dim=0)
    return _scored(captions, lab.references["test"]) | {
        "favourites": [
            favourite_words(own, [words for other in written if other is not own for words in other])[:6]
            for own in written
        ],
        "classifier_accuracy": named_right,
        "points": (centred @ torch.linalg.svd(centred, full_matrices=False).Vh[:2].T)
        .view(size, -1, 2)
        .tolist(),
    }


def baseline_results(lab: Lab) -> dict[str, dict[str, Result]]:
    """By method, then by K."""
    return lab.remembered(("baselines", lab.plan(1).objectives), partial(_baseline_results, lab))


def _baseline_results(lab: Lab) -> dict[str, dict[str, Result]]:
    base, images, references = lab.base(0, lab.plan(1).objectives), lab.images("test"), lab.references["test"]

    def scored(found: baselines.Captions, size: int) -> Result:
        return _scored([[lab.write(of_image[k]) for of_image in found] for k in range(size)], references)

    results = {
        "Top beams": {str(size): scored(baselines.top_beams(base, images, size), size) for size in SIZES}
    }
    for name, method in _BASELINES.items():
        found = method(base, images, max(SIZES))  # the first K of these are what it gives for K
        results[name] = {str(size): scored(found, size) for size in SIZES}
    # Each person is scored against the other four.
    people = [
        accuracy([r[k] for r in references], [r[:k] + r[k + 1 :] for r in references]) for k in range(5)
    ]
    results["People"] = {
        str(size): {"each": people[:size], "variety": variety([texts[:size] for texts in references])}
        for size in SIZES
    }
    return results


def _scored(captions: list[list[str]], references: Sequence[Sequence[str]]) -> Result:
    return {
        "each": [
            accuracy(of_one, references) | {"words": fmean(len(text.split()) for text in of_one)}
            for of_one in captions
        ],
        "variety": variety(list(zip(*captions, strict=True))),
    }


def mean_of(result: Result, metric: str) -> float:
    return fmean(scores[metric] for scores in result["each"])
