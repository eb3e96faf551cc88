"""Scores a job's bundle and its baseline on the same pictures, and gives the verdict."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from grouptalk.bundles.trained_pictures import has_record
from grouptalk.datasets import Example
from grouptalk.engine.evaluation import Described, score_model
from grouptalk.results import Notice
from grouptalk.scoring.ngrams import tokens
from grouptalk.scoring.rouge import rouge_l
from grouptalk.text.words import is_splittable
from grouptalk.training import Sample, TrainingReport
from grouptalk_models.comparison.baseline import Baseline
from grouptalk_models.comparison.checks import check_dataset, check_unrelated, check_words_kept
from grouptalk_models.comparison.trial import Trial, open_trial
from grouptalk_models.comparison.verdict import Judgement, judge
from grouptalk_models.training.job import Job, Outcome
from grouptalk_models.training.manifests import complete_manifest

_MOST_FOR_SLOW = 24  # held-out pictures
_SAMPLES = 24

_ALONE = Judgement("unclear", "It was trained from scratch, and there is no live version to compare it with.")
_SEEN = Notice(
    code="seen_pictures",
    message="An earlier model was trained on every held-out picture, so the scores and samples may flatter. "
    "Add pictures that are new.",
)


def compare(
    job: Job, outcome: Outcome, baseline: Baseline | None, copy_of: Mapping[str, str], *, is_fair: bool
) -> TrainingReport:
    """Also completes the manifest. Unless `is_fair`, an earlier model knows the held-out pictures."""
    new = open_trial(outcome.bundle, job.work_dir, job.settings)
    old = open_trial(baseline.bundle, job.work_dir, job.settings) if baseline else None
    examples = job.held_out
    if new.is_slow or (old and old.is_slow):
        examples = examples[:: math.ceil(len(examples) / _MOST_FOR_SLOW)]
    if old and not has_record(old.bundle):
        known = old.recognises(job.files(examples))
        unknown = [example for example, is_known in zip(examples, known, strict=True) if not is_known]
        examples, is_fair = unknown or examples, is_fair and bool(unknown)
    files, references = job.files(examples), [example.captions for example in examples]

    after = new.describe(new.encode(files))
    bundle = complete_manifest(outcome.bundle, after, references)
    before = old.describe(old.encode(files), best_only=True) if old and is_fair else None
    warnings, judgement = [*outcome.warnings, *([] if is_fair else [_SEEN])], _ALONE
    if baseline and old:
        warnings = [*_harm(job, outcome, baseline, old, new), *warnings]
        judgement = judge(_gains(examples, before, after, copy_of) if before else [], warnings, baseline.name)
    return TrainingReport(
        verdict=judgement.verdict,
        explanation=judgement.explanation,
        compared_with=baseline.name if baseline else None,
        warnings=warnings,
        training_images=len(job.training),
        held_out_images=len(examples),
        new_words=outcome.new_words,
        before=score_model(before, references) if before else None,
        after=bundle.manifest.scores,
        samples=[
            Sample(
                image=examples[index].image,
                references=list(references[index]),
                before=before[index].served if before else [],
                after=after[index].served,
            )
            for index in range(0, len(examples), math.ceil(len(examples) / _SAMPLES))
        ],
    )


def _harm(job: Job, outcome: Outcome, baseline: Baseline, old: Trial[Any], new: Trial[Any]) -> list[Notice]:
    said, warnings = check_unrelated(old, new)
    warnings += check_words_kept(baseline.bundle, baseline.name, outcome.bundle, job.training)
    # The base has the training pictures' features at hand. A slow model would have to encode them all.
    witness = open_trial(job.base, job.work_dir, job.settings) if job.base and job.base != old.bundle else old
    if job.base or not old.is_slow:
        warnings = check_dataset(witness, job.root, job.training, outcome.new_words, said) + warnings
    return warnings


def _gains(
    examples: Sequence[Example],
    before: Sequence[Described],
    after: Sequence[Described],
    copy_of: Mapping[str, str],
) -> list[float]:
    """The copies of a photo count once."""
    gains = defaultdict(list)
    for example, old, new in zip(examples, before, after, strict=True):
        gain = _closeness(new.served[0], example.captions) - _closeness(old.served[0], example.captions)
        gains[copy_of.get(example.image, example.image)].append(gain)
    return [fmean(of_copies) for of_copies in gains.values()]


def _closeness(caption: str, references: Sequence[str]) -> float:
    """ROUGE-L. CIDEr ignores the words that all references share, and so a consistent style."""

    def units(text: str) -> list[str]:
        return tokens(text) if is_splittable(references[0]) else list("".join(tokens(text)))

    return rouge_l(units(caption), [units(text) for text in references])
