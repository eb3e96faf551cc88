"""The verdict on new names: each photo is recognised from the others, and everyday pictures get none."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from grouptalk.bundles import Bundle
from grouptalk.datasets import Example
from grouptalk.results import Notice
from grouptalk.subjects.recognition import Floats
from grouptalk.subjects.wording import named
from grouptalk.training import Sample, TrainingReport
from grouptalk_models.comparison import check_set
from grouptalk_models.comparison.baseline import Baseline
from grouptalk_models.comparison.checks import check_words_kept
from grouptalk_models.comparison.side_effects import listed
from grouptalk_models.comparison.trial import open_trial
from grouptalk_models.comparison.verdict import judge
from grouptalk_models.subjects.roster import Roster
from grouptalk_models.training.job import Job

_LEAST_RECOGNISED = 0.6
_FEWEST_LEAKS = 2  # one everyday picture may well show such a thing
_SAME_PHOTO = 0.99  # a cosine
_SAMPLES, _SLOW_SAMPLES = 12, 2


def report_on(
    job: Job,
    bundle: Bundle,
    roster: Roster,
    vectors: Mapping[Example, Floats],
    baseline: Baseline | None,
    warnings: Sequence[Notice],
) -> TrainingReport:
    """`vectors` are those of the photos that were taught, in order, and of the test split."""
    examples, photos = list(vectors), np.stack(list(vectors.values()))
    left_out = _leave_one_out(roster)
    answers = {name: iter(found) for name, found in left_out.items()}
    after = [
        served if example.split == "test" else next(answers[str(example.subject)])
        for example, served in zip(examples, roster.names_for(photos), strict=True)
    ]
    old = Roster.of(baseline.bundle) if baseline else None
    before = old.names_for(photos) if old else [None] * len(photos)
    unrelated = check_set.features("siglip2")
    known = np.concatenate([subject.photos for subject in old.subjects]) if old else photos[:0]
    is_unseen = (photos @ known.T).max(axis=1, initial=0) < _SAME_PHOTO
    gains = [
        _merit(example, new) - _merit(example, former)
        for example, former, new, counts in zip(examples, before, after, is_unseen, strict=True)
        if counts
    ]

    of_unrelated = roster.names_for(unrelated)
    leaks = [name for name in of_unrelated if name]
    warnings = [*warnings, *_weak_names(left_out), *_leaked_names(leaks, len(unrelated))]
    compared_with = baseline.name if baseline else "the base model"
    if baseline:
        warnings += check_words_kept(baseline.bundle, baseline.name, bundle, [])
    judgement = judge(gains, warnings, compared_with, aim="the right name")
    return TrainingReport(
        verdict=judgement.verdict,
        explanation=judgement.explanation,
        compared_with=compared_with,
        warnings=warnings,
        training_images=sum(example.split != "test" for example in examples),
        held_out_images=sum(example.split == "test" for example in examples),
        new_words=list(dict.fromkeys(str(example.subject) for example in examples)),
        # Its own photos would flatter the earlier version.
        before=_scores(examples, before, old.names_for(unrelated) if old else [None])
        if all(is_unseen)
        else None,
        after=_scores(examples, after, of_unrelated),
        samples=_samples(job, bundle, examples, before, after),
    )


def _leave_one_out(roster: Roster) -> dict[str, list[str | None]]:
    """The name that each subject's photos get, each from a roster that lacks it."""
    found: dict[str, list[str | None]] = {subject.name: [] for subject in roster.subjects}
    for turn in range(max(len(subject.photos) for subject in roster.subjects)):
        tried = [subject for subject in roster.subjects if turn < len(subject.photos)]
        others = roster.joined_by([replace(s, photos=np.delete(s.photos, turn, axis=0)) for s in tried])
        names = others.names_for(np.stack([subject.photos[turn] for subject in tried]))
        for subject, name in zip(tried, names, strict=True):
            found[subject.name].append(name)
    return found


def _merit(example: Example, name: str | None) -> int:
    """A wrong name is worse than none."""
    return 0 if name is None else 1 if name.casefold() == str(example.subject).casefold() else -1


def _scores(
    examples: Sequence[Example], names: Sequence[str | None], unrelated: Sequence[str | None]
) -> dict[str, float]:
    merits = Counter(map(_merit, examples, names))
    return {
        "right_name": round(100 * merits[1] / len(examples), 4),
        "wrong_name": round(100 * merits[-1] / len(examples), 4),
        "stray_name": round(100 * sum(map(bool, unrelated)) / len(unrelated), 4),
    }


def _weak_names(left_out: Mapping[str, Sequence[str | None]]) -> list[Notice]:
    weak = [name for name, found in left_out.items() if found.count(name) < _LEAST_RECOGNISED * len(found)]
    message = (
        f"It will often miss {listed(weak)}, whose pictures differ too much, or are too like another's. "
        "Add pictures in which the subject is large and alone."
    )
    return [Notice(code="weak_names", message=message)] if weak else []


def _leaked_names(leaks: Sequence[str], pictures: int) -> list[Notice]:
    message = (
        f"It said {listed(list(dict.fromkeys(leaks)))} of {len(leaks)} of {pictures} everyday test pictures. "
        "Use pictures in which the subject is large and alone."
    )
    return [Notice(code="leaked_words", message=message)] if len(leaks) >= _FEWEST_LEAKS else []


def _samples(
    job: Job,
    bundle: Bundle,
    examples: Sequence[Example],
    before: Sequence[str | None],
    after: Sequence[str | None],
) -> list[Sample]:
    trial = open_trial(bundle, job.work_dir, job.settings)
    rows = range(0, len(examples), math.ceil(len(examples) / (_SLOW_SAMPLES if trial.is_slow else _SAMPLES)))
    described = trial.describe(trial.encode(job.files([examples[row] for row in rows])), best_only=True)
    nouns = {subject.name: bundle.manifest.nouns_of(subject) for subject in bundle.manifest.subjects}

    def caption(text: str, name: str | None) -> list[str]:
        return named(text, name, nouns.get(name, []))[:1] if name else [text]

    return [
        Sample(
            image=examples[row].image,
            references=[str(examples[row].subject)],
            before=caption(picture.served[0], before[row]),
            after=caption(picture.served[0], after[row]),
        )
        for row, picture in zip(rows, described, strict=True)
    ]
