"""The shipped models, on scikit-image's photos."""

import re

import pytest
from PIL import Image, ImageOps
from skimage import data

from grouptalk import Captioner, CaptionOptions
from grouptalk.bundles import SHIPPED_VERSIONS, Bundle, shipped_path
from grouptalk.errors import InvalidOptions, UnreadableImage
from grouptalk.text import english, split_words
from grouptalk_api.captioning.schemas import BatchRequest
from tests.support.odd_images import not_photos
from tests.support.shipped import QUICK_MODELS

CAT, COFFEE, ROCKET, ASTRONAUT, PHOTOGRAPHER = (
    Image.fromarray(getattr(data, name)()) for name in ("chelsea", "coffee", "rocket", "astronaut", "camera")
)


@pytest.fixture(scope="module")
def general():
    return Captioner.load("general")


@pytest.fixture(scope="module", params=QUICK_MODELS)
def shipped(request):
    return Captioner.load(request.param)


def texts(result):
    return [caption.text for caption in result.captions]


def codes(result):
    return [warning.code for warning in result.warnings]


def test_the_shipped_bundles_are_whole_and_small():
    bundles = [Bundle.open(shipped_path(name)) for name in SHIPPED_VERSIONS]
    assert sum(file.stat().st_size for bundle in bundles for file in bundle.path.iterdir()) < 60e6


def test_five_describers_give_five_sentences_about_the_cat(shipped):
    result = shipped.caption(CAT, diverse=True)
    assert sorted(caption.describer for caption in result.captions) == [0, 1, 2, 3, 4]
    assert len(set(texts(result))) == 5
    assert all(re.fullmatch(r"[A-Z].* (cat|kitten)\b.*\.|(Cat|Kitten).*\.", text) for text in texts(result))
    confidences = [caption.confidence for caption in result.captions]
    assert confidences == sorted(confidences, reverse=True)
    assert (result.image.width, result.image.height, result.warnings) == (451, 300, [])


@pytest.mark.parametrize(("photo", "words"), [(ROCKET, "rocket|shuttle"), (COFFEE, "coffee|espresso")])
def test_general_names_the_subject(general, photo, words):
    assert re.search(words, texts(general.caption(photo))[0])


def test_rank_is_on_the_scale_of_confidence_and_minds_word_order(general):
    (caption,) = general.caption(CAT).captions
    asked = [caption.text, "A cat looks at the camera.", "The at camera a looks cat.", "A bus on a road.", ""]
    same, right, shuffled, wrong, empty = general.rank(CAT, asked)
    assert same == pytest.approx(caption.confidence, abs=1e-5)
    assert right > max(shuffled, wrong)
    assert empty == 0


@pytest.mark.parametrize("options", [{"max_words": 5}, {"max_chars": 30}, {"min_words": 15}])
def test_a_length_limit_gives_whole_sentences(general, options):
    captions = texts(general.caption(CAT, diverse=True, **options))
    assert len(captions) >= 3
    for text in captions:
        assert options.get("min_words", 2) <= len(text.split()) <= options.get("max_words", 60)
        assert len(text) <= options.get("max_chars", 300)
        assert split_words(text)[-1] not in english.DANGLING


def test_prefix_exclude_and_neutral(general):
    for text in texts(general.caption(COFFEE, diverse=True, prefix="A Zorblat® brand")):
        assert re.fullmatch(r"A Zorblat® brand \w.*\.", text)
    assert not re.search(r"\bcats?\b", " ".join(texts(general.caption(CAT, diverse=True, exclude="Cat"))))
    assert re.search(r"\bman\b", " ".join(texts(general.caption(PHOTOGRAPHER, diverse=True))))
    neutral = " ".join(texts(general.caption(PHOTOGRAPHER, diverse=True, neutral=True)))
    assert "person" in neutral
    assert not re.search(r"\b(man|woman|his|her|guy)\b", neutral)


@pytest.mark.parametrize("colour", ["black", "white", "brown"])
def test_a_shipped_model_does_not_guess_at_skin_colour(shipped, colour):
    captions = texts(shipped.caption(PHOTOGRAPHER, diverse=True, prefix=f"A {colour}"))
    assert not any(re.match(rf"A {colour} (man|woman|person)\b", text) for text in captions)


@pytest.mark.parametrize(("article", "follows"), [("a", "[^aeio]"), ("an", "[aeiouh]")])
def test_the_word_after_a_prefix_agrees_with_its_article(general, article, follows):
    for text in texts(general.caption(CAT, diverse=True, prefix=f"A photo of {article}")):
        assert re.match(f"A photo of {article} {follows}", text)


def test_an_unknown_option_is_refused(general):
    with pytest.raises(InvalidOptions, match="Unknown option 'colour'"):
        general.caption(CAT, colour="red")


@pytest.mark.parametrize("kind", not_photos())
def test_what_is_no_photo_gets_a_warning_and_low_confidence(shipped, kind):
    result = shipped.caption(not_photos()[kind], diverse=True, min_confidence=0.2)
    assert (result.captions, codes(result)) == ([], ["not_a_photo", "low_confidence"])


def test_a_product_on_white_is_a_photo(shipped):
    assert codes(shipped.caption(ImageOps.expand(COFFEE.crop((60, 0, 500, 400)), 200, "white"))) == []


def test_photos_described_together_get_what_each_gets_alone(shipped):
    photos = [CAT, COFFEE, ROCKET, ASTRONAUT, PHOTOGRAPHER]
    album = [*photos, *map(ImageOps.mirror, photos)]
    assert shipped.caption_batch(album, diverse=True) == [shipped.caption(p, diverse=True) for p in album]


def test_a_photo_that_no_caption_fits_gets_an_error_of_its_own(general):
    outcomes = general.caption_batch([CAT, b"no image", ROCKET], distinct=True, max_chars=2)
    assert [error.code for error in outcomes[::2]] == ["no_caption_fits"] * 2
    assert isinstance(outcomes[1], UnreadableImage)


def test_a_prefix_is_completed_by_a_word_that_the_photo_does_not_hint_at(general):
    for photo in (CAT, PHOTOGRAPHER):
        assert texts(general.caption(photo, prefix="A stainless"))[0].startswith("A stainless steel ")


def test_only_options_that_change_the_search_cost_a_second_one():
    assert not BatchRequest(model="fast", distinct=True, diverse=True, n=2, min_confidence=0.5).changes_search
    searching = {"beam_size": 2, "min_words": 3, "max_words": 9, "max_chars": 40}
    searching |= {"prefix": "A", "exclude": "cat", "neutral": True}
    others = {"diverse", "n", "describer", "min_confidence", "region", "detail", "keywords"}
    assert {*CaptionOptions.model_fields} - {*searching} == others
    assert all(CaptionOptions(**{name: value}).changes_search for name, value in searching.items())


def test_distinct_gives_near_copies_captions_of_their_own(general):
    album = [CAT, ImageOps.mirror(CAT), CAT, ASTRONAUT]
    assert len({texts(result)[0] for result in general.caption_batch(album)}) < 4
    captions = [texts(result)[0] for result in general.caption_batch(album, distinct=True)]
    assert len(set(captions)) == 4
    assert all("cat" in text.lower() for text in captions[:3])
