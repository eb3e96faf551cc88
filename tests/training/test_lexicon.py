import re
from collections import Counter

import pytest

from recipes.lexicon import imagined_photos, subject_prompts


@pytest.fixture(scope="module")
def photos():
    return imagined_photos(6000, seed=1)


@pytest.fixture(scope="module")
def captions(photos):
    return [caption for photo in photos for caption in photo.captions] + subject_prompts()


def test_the_seed_decides_the_photos():
    assert len(imagined_photos(50, seed=3)) == 50
    assert imagined_photos(50, seed=3) == imagined_photos(50, seed=3)
    assert imagined_photos(50, seed=3) != imagined_photos(50, seed=4)


def test_each_photo_has_five_different_captions_of_its_subject(photos):
    for photo in photos:
        assert len(set(photo.captions)) == len(photo.captions) == 5
        assert all(photo.subject in caption for caption in photo.captions)


def test_captions_are_plain_words_with_no_unfilled_slot(captions):
    assert [caption for caption in captions if not re.fullmatch(r"[a-z-]+( [a-z-]+)+", caption)] == []


def test_articles_suit_the_next_sound(captions):
    pairs = {pair for caption in captions for pair in re.findall(r"\b(an?) (?=(\S+))", caption)}
    exceptions = {("a", "uniform"), ("a", "ukulele"), ("an", "hourglass")}
    assert {
        (article, word) for article, word in pairs if (article == "an") != (word[0] in "aeiou")
    } == exceptions
    assert not {word for _, word in pairs} & {"a", "an", "the", "two"}


def test_weighted_subjects_come_more_often(photos):
    counts = Counter(photo.subject for photo in photos)
    assert counts["dog"] > 5 * counts["walrus"] > 0


def test_prompts_are_few_and_name_every_subject(photos):
    prompts = subject_prompts()
    assert prompts == subject_prompts()
    assert len(set(prompts)) == len(prompts) <= 1400
    text = "\n".join(prompts)
    assert {photo.subject for photo in photos if photo.subject not in text} == set()
