"""`detail=long`, on a model whose sentences and scores are given."""

from types import SimpleNamespace

import pytest

from grouptalk import CaptionOptions
from grouptalk.engine.choice import Candidate
from grouptalk.engine.description import lengthened, opening_options
from grouptalk.errors import InvalidOptions
from grouptalk.families.base import Proposal
from grouptalk.families.manifest import Calibration

SURE, DOUBTFUL = 6, -3  # as logits, far to either side of any threshold
FIRST = Candidate("A dog on a beach.", 0, score=9, priority=9)
RUNS, COLLAR, WAVES, SUNSET = "It runs.", "Its collar is red.", "Waves break behind.", "The sun sets."


def described(scores, reword=str, first=FIRST, **options):
    """Describer 1 writes the first of `scores`, and so on."""
    scores = {first.text: first.score} | scores
    model = SimpleNamespace(
        manifest=SimpleNamespace(calibration=Calibration(points=[(-10, -10), (10, 10)])),
        propose=lambda *_: [[Proposal(text, describer) for describer, text in enumerate(scores)]],
        score=lambda _, texts: [scores[text] for text in texts],
    )
    found = lengthened(model, None, first, CaptionOptions(detail="long", **options), reword)
    return [(candidate.text, candidate.score) for candidate in found]


def opened(*sentences):
    return " ".join([FIRST.text, *sentences])


def test_the_surest_three_follow_in_the_describers_order_and_the_weakest_gives_the_score():
    scores = {RUNS: SURE + 1, COLLAR: SURE, WAVES: SURE + 3, SUNSET: SURE + 2}
    assert described(scores) == [(opened(RUNS, WAVES, SUNSET), SURE + 1)]


def test_a_doubtful_sentence_is_left_out_unless_there_would_be_only_one():
    assert described({RUNS: DOUBTFUL, COLLAR: SURE}) == [(opened(COLLAR), SURE)]
    assert described({RUNS: DOUBTFUL - 1, COLLAR: DOUBTFUL}) == [(opened(COLLAR), DOUBTFUL)]


def test_min_confidence_drops_a_sentence_and_not_the_description():
    assert described({RUNS: DOUBTFUL}, min_confidence=0.5) == [(FIRST.text, FIRST.score)]


def test_a_sentence_that_says_nothing_new_is_left_out():
    scores = {"Dogs are on the beach.": SURE + 2, COLLAR: SURE + 1, "A red collar.": SURE}
    assert described(scores) == [(opened(COLLAR), SURE + 1)]


def test_a_sentence_with_little_news_is_taken_only_for_want_of_another():
    first, scant = (
        "Its red leather collar has a brass tag.",
        "The red leather collar has a brass tag and bell.",
    )
    assert described({first: SURE + 1, scant: SURE}) == [(opened(first), SURE + 1)]
    assert described({first: SURE + 1, scant: SURE}, min_words=15) == [(opened(first, scant), SURE)]


@pytest.mark.parametrize("limit", [{"max_words": 7}, {"max_chars": len(opened(RUNS))}])
def test_a_length_limit_holds_for_the_whole_description(limit):
    assert described({COLLAR: SURE + 1, RUNS: SURE, WAVES: SURE - 1}, **limit) == [(opened(RUNS), SURE)]


def test_min_words_is_met_by_more_sentences_and_not_by_a_longer_first_one():
    scores = {RUNS: SURE, COLLAR: DOUBTFUL}
    assert described(scores, min_words=11) == [(opened(RUNS, COLLAR), DOUBTFUL)]
    assert described(scores, min_words=12) == []
    assert opening_options(CaptionOptions(detail="long", min_words=11)).min_words is None
    assert opening_options(CaptionOptions(min_words=11)).min_words == 11


def test_chinese_is_measured_by_characters_and_a_missing_full_stop_is_added():
    first, scores = Candidate("一只猫在睡觉", 0, score=9, priority=9), {"一只猫在红色沙发上": SURE}
    assert described(scores, first=first) == [("一只猫在睡觉。一只猫在红色沙发上。", SURE)]
    assert described(scores, first=first, max_words=12) == [(first.text, 9)]


def test_further_sentences_are_reworded_before_they_are_measured():
    def reword(text):
        return text.replace("It", "Sir Rex the Third")

    assert described({RUNS: SURE}, reword) == [(opened("Sir Rex the Third runs."), SURE)]
    assert described({RUNS: SURE}, reword, max_words=7) == [(FIRST.text, FIRST.score)]


@pytest.mark.parametrize("other", [{"diverse": True}, {"n": 2}, {"describer": 0}])
def test_it_cannot_go_with_a_choice_of_describers(other):
    with pytest.raises(InvalidOptions, match="one description"):
        CaptionOptions.parse(detail="long", **other)
