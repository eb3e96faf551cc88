"""What every family promises, whether or not its captions are any good."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image, ImageOps
from skimage import data

from grouptalk import Captioner
from grouptalk.bundles import Bundle, shipped_path
from grouptalk.engine.evaluation import describe_files
from grouptalk.errors import InvalidBundle, InvalidOptions, UnreadableImage
from grouptalk.families.registry import FAMILIES
from grouptalk.settings import Settings
from grouptalk.text import english, split_words

# For each family, the fixture that gives the folder of a small bundle with several describers.
BUNDLES = {"lstm": "lstm_bundle", "vlm": "vlm_bundle"}

CAT, COFFEE, PHOTOGRAPHER = map(Image.fromarray, (data.chelsea(), data.coffee(), data.camera()))


@pytest.fixture(scope="module")
def lstm_bundle():
    return shipped_path("fast")


@pytest.fixture(scope="module", params=list(FAMILIES))
def bundle(request):
    bundle = Bundle.open(request.getfixturevalue(BUNDLES[request.param]))
    assert bundle.manifest.family == request.param
    return bundle


@pytest.fixture(scope="module")
def captioner(bundle):
    return Captioner.load(bundle.path)


@pytest.fixture(scope="module")
def diverse(captioner):
    return captioner.caption(CAT, diverse=True)


def texts(result):
    assert result.captions
    return [caption.text for caption in result.captions]


def words(result):
    return {word.lower() for text in texts(result) for word in split_words(text)}


def codes(result):
    return [warning.code for warning in result.warnings]


def test_diverse_gives_different_lines_from_different_describers(bundle, diverse):
    describers = [caption.describer for caption in diverse.captions]
    assert 2 <= len(describers) == len(set(describers)) == len(set(texts(diverse)))
    assert set(describers) <= set(range(len(bundle.manifest.describers)))
    assert all(text and text == " ".join(text.split()) for text in texts(diverse))
    assert all(0 <= caption.confidence <= 1 for caption in diverse.captions)
    assert (diverse.image.width, diverse.image.height, diverse.warnings) == (451, 300, [])


def test_the_best_caption_and_the_first_n_open_the_diverse_ones(captioner, diverse):
    assert captioner.caption(CAT).captions == diverse.captions[:1]
    assert captioner.caption(CAT, n=2).captions == diverse.captions[:2]


def test_a_describer_speaks_alone(bundle, captioner):
    last = len(bundle.manifest.describers) - 1
    assert [c.describer for c in captioner.caption(CAT, describer=last, diverse=True).captions] == [last]
    with pytest.raises(InvalidOptions, match=f"numbered 0 to {last}"):
        captioner.caption(CAT, describer=last + 1)


def test_length_limits_hold_where_the_plain_captions_break_them(captioner, diverse):
    counts = [len(text.split()) for text in texts(diverse)]
    fewest, most, chars = min(counts) + 1, max(counts) - 1, max(map(len, texts(diverse))) - 1
    assert all(
        len(t.split()) >= fewest for t in texts(captioner.caption(CAT, diverse=True, min_words=fewest))
    )
    assert all(len(t.split()) <= most for t in texts(captioner.caption(CAT, diverse=True, max_words=most)))
    assert all(len(t) <= chars for t in texts(captioner.caption(CAT, diverse=True, max_chars=chars)))


def test_a_limit_that_no_sentence_meets_is_an_error_and_not_a_stump(captioner):
    with pytest.raises(InvalidOptions):
        captioner.caption(CAT, min_words=5, max_chars=6)


def test_any_beam_size_gives_a_caption(captioner):
    assert all(texts(captioner.caption(CAT, beam_size=size))[0] for size in (1, 4))


def test_each_caption_goes_on_from_the_prefix(captioner):
    prefix = "A Zorblat® brand"
    for text in texts(captioner.caption(COFFEE, diverse=True, prefix=prefix)):
        assert text.startswith(prefix)
        assert split_words(text.removeprefix(prefix))


def test_an_excluded_word_is_gone_in_any_case(captioner, diverse):
    word = max(split_words(texts(diverse)[0]), key=len).lower()
    assert word not in words(captioner.caption(CAT, diverse=True, exclude=word.upper()))
    with pytest.raises(InvalidOptions) as caught:
        captioner.caption(CAT, prefix="A big dog", exclude="dog")
    assert caught.value.param == "prefix"


def test_neutral_captions_have_no_gendered_word(captioner):
    gendered = {*english.NEUTRAL_NOUNS, *english.GENDERED_WITHOUT_STAND_IN}
    assert not gendered & words(captioner.caption(PHOTOGRAPHER, diverse=True, neutral=True))


def test_min_confidence_leaves_out_what_is_below_it_and_says_so(captioner, diverse):
    threshold = min(caption.confidence for caption in diverse.captions) + 1e-6
    result = captioner.caption(CAT, diverse=True, min_confidence=threshold)
    assert result.captions == [caption for caption in diverse.captions if caption.confidence >= threshold]
    assert codes(result) == ["low_confidence"]


def test_rank_gives_a_caption_its_confidence_and_takes_any_text(captioner, diverse):
    *own, odd, empty = captioner.rank(CAT, [*texts(diverse), "Žluťoučký 猫 " * 40, ""])
    assert own == pytest.approx([caption.confidence for caption in diverse.captions], abs=1e-4)
    assert 0 == empty <= odd <= 1
    assert captioner.rank(CAT, []) == []


def test_a_picture_gets_the_same_alone_in_a_batch_and_among_threads(captioner, diverse):
    coffee, broken, cat = captioner.caption_batch([COFFEE, b"no image", CAT], diverse=True)
    assert isinstance(broken, UnreadableImage)
    assert cat == diverse
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda p: captioner.caption(p, diverse=True), [COFFEE, CAT])) == [coffee, cat]


def test_distinct_gives_look_alikes_captions_of_their_own(captioner, diverse):
    cat, broken, *others = captioner.caption_batch([CAT, b"", CAT, ImageOps.mirror(CAT)], distinct=True)
    assert isinstance(broken, UnreadableImage)
    firsts = [texts(result)[0] for result in (cat, *others)]
    assert len(set(firsts)) > 1
    for first, result in zip(firsts, (cat, *others), strict=True):
        assert ("not_distinct" in codes(result)) == (firsts.count(first) > 1)
    assert captioner.caption_batch([CAT], distinct=True, diverse=True) == [diverse]


def test_a_blank_gets_a_warning_and_low_confidence_from_rank_too(captioner):
    blank = Image.new("RGB", (300, 200), "teal")
    result = captioner.caption(blank)
    assert codes(result) == ["not_a_photo"]
    assert result.captions[0].confidence <= 0.1
    assert captioner.rank(blank, texts(result)) == pytest.approx([result.captions[0].confidence], abs=1e-5)


def test_evaluation_sees_what_is_served(bundle, diverse, tmp_path):
    CAT.save(tmp_path / "cat.png")
    (described,) = describe_files(bundle.load_model(Settings()), [tmp_path / "cat.png"], threads=1)
    assert (described.served, described.confidence) == (texts(diverse), diverse.captions[0].confidence)
    assert len(described.alone) == len(bundle.manifest.describers)


def test_the_manifest_is_read_without_onnx_runtime(bundle):
    script = """
import pathlib, sys
from grouptalk.bundles.bundle import read_manifest
print(read_manifest(pathlib.Path(sys.argv[1]))[1], "onnxruntime" in sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", script, bundle.path], text=True)
    assert output == f"{bundle.digest} False\n"


def test_every_file_is_needed_so_none_escapes_its_hash(bundle, tmp_path):
    fields = json.loads((bundle.path / "manifest.json").read_bytes())
    for name in fields["files"]:
        others = {other: digest for other, digest in fields["files"].items() if other != name}
        (tmp_path / "manifest.json").write_text(json.dumps(fields | {"files": others}))
        with pytest.raises(InvalidBundle, match=f"does not list {name}"):
            Captioner.load(tmp_path)
