"""The verdict and the warnings, from scores and captions that can be worked out by hand."""

from dataclasses import replace

import numpy as np
import pytest

from grouptalk.bundles import Bundle, shipped_path
from grouptalk.datasets import Example
from grouptalk.engine.evaluation import Described
from grouptalk.results import Notice
from grouptalk_models.comparison.check_set import labels
from grouptalk_models.comparison.checks import check_words_kept
from grouptalk_models.comparison.mismatch import mismatched_captions
from grouptalk_models.comparison.side_effects import forgetting, leaked_words, lost_variety
from grouptalk_models.comparison.verdict import judge

RIGHT = [label.caption for label in labels()[:12]]


def said(*describers):
    return [Described(list(texts), 1.0, list(texts)) for texts in zip(*describers, strict=True)]


def codes(warnings):
    return [warning.code for warning in warnings]


@pytest.mark.parametrize(
    ("gains", "warning", "verdict"),
    [
        ([0.3] * 8, None, "better"),
        ([-0.3] * 8, None, "worse"),
        ([0.9] * 7, None, "unclear"),
        ([-0.9] * 7, None, "unclear"),
        ([0.9, 0.9, *[0.0] * 13], None, "unclear"),
        ([0.3, -0.2] * 8, None, "unclear"),
        ([0.01] * 500, None, "unclear"),
        ([0.3] * 15, "mismatched_captions", "worse"),
        ([0.3] * 15, "lost_variety", "better"),
        ([0.0] * 15, "lost_variety", "worse"),
        ([0.3] * 2, "lost_variety", "unclear"),
        ([0.3] * 15, "forgetting", "unclear"),
        ([0.3] * 2, "leaked_words", "worse"),
    ],
)
def test_a_verdict_needs_enough_pictures_and_a_change_that_is_no_luck(gains, warning, verdict):
    judgement = judge(gains, [Notice(code=warning, message="")] if warning else [], "pets:1")
    assert judgement.verdict == verdict
    assert "pets:1" in judgement.explanation


def test_forgetting_is_told_from_a_new_style():
    assert codes(forgetting(said(RIGHT), said(["A zorple."] * 12))) == ["forgetting"]
    assert not forgetting(said(RIGHT), said([f"Lot 12, as new: {text}" for text in RIGHT]))


def test_describers_that_come_to_agree_are_noticed():
    varied, alike = said(RIGHT, RIGHT[::-1]), said(RIGHT, RIGHT)
    assert codes(lost_variety(varied, alike)) == ["lost_variety"]
    assert not lost_variety(alike, alike)


@pytest.mark.parametrize(
    ("named", "subjects", "wanted"),
    [
        pytest.param([5, 6], [0, 0, 1, 2, 3], ["leaked_words"], id="on other things"),
        pytest.param([0], [0, 0, 1, 2, 3], [], id="on its own kind"),
        pytest.param([5, 6], [0, 1, 2, 3, 4], [], id="a style, on pictures with nothing in common"),
        pytest.param([5, 6], [0, 0], ["words_used_everywhere"], id="in every caption"),
    ],
)
def test_a_name_leaks_only_onto_pictures_unlike_its_own(named, subjects, wanted):
    unrelated = np.eye(12, dtype=np.float32)
    captions = [["Rex sits."] if number < 2 else ["A T-Rexish toy."] for number in range(len(subjects))]
    after = said(["Rex lies down." if number in named else "A thing." for number in range(12)])
    assert codes(leaked_words(["Rex"], after, unrelated, captions, unrelated[subjects])) == wanted


def test_shuffled_captions_are_told_from_right_ones_and_from_unreadable_ones():
    noise, right = np.random.default_rng(0).normal(0, 0.05, (30, 30)), np.eye(30)
    assert codes(mismatched_captions(np.roll(right, 1, axis=0) + noise, right)) == ["mismatched_captions"]
    for match in (right + noise, noise, 1 + noise):
        assert not mismatched_captions(match, right)
    assert not mismatched_captions(noise, noise.T)  # a model that cannot read the check set's labels


def test_words_of_the_live_version_are_missed_by_one_that_starts_elsewhere():
    def version(digest, **fields):
        bundle = Bundle.open(shipped_path("fast"))
        training = bundle.manifest.training.model_copy(update={"is_recorded": True, **fields})
        return replace(
            bundle, digest=digest, manifest=bundle.manifest.model_copy(update={"training": training})
        )

    live, examples = version("1", words=["Rex", "Tom"]), [Example("a.jpg", ("Tom sleeps.",))]
    [warning] = check_words_kept(live, "pets:1", version("2"), examples)
    assert (warning.code, "Rex" in warning.message, "Tom" in warning.message) == ("lost_words", True, False)
    assert not check_words_kept(live, "pets:1", version("2", base_digest="1"), examples)
