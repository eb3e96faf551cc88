"""A floor of quality for the shipped default model. No other test loads it."""

import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from skimage import data

from grouptalk import Captioner
from grouptalk.bundles import shipped_path
from grouptalk.scoring import variety
from grouptalk.settings import Settings

ROOT = Path(__file__).parents[2]


def canvas():
    image = Image.new("RGB", (640, 480), "white")
    return image, ImageDraw.Draw(image)


def bar_chart():
    image, pen = canvas()
    pen.line([(60, 30), (60, 420), (610, 420)], "black", 2)
    for index, height in enumerate([120, 260, 190, 340, 230]):
        pen.rectangle((90 + 104 * index, 420 - height, 160 + 104 * index, 419), "steelblue")
        pen.text((105 + 104 * index, 430), str(2020 + index), "black", ImageFont.load_default(18))
        pen.text((20, 410 - 90 * index), str(10 * index), "black", ImageFont.load_default(18))
    return image


def pie_chart():
    image, pen = canvas()
    for start, end, colour in [(0, 150, "steelblue"), (150, 260, "orange"), (260, 360, "seagreen")]:
        pen.pieslice((120, 40, 520, 440), start, end, colour, "white", 3)
    for place, share in [((340, 330), "42%"), ((200, 180), "30%"), ((380, 140), "28%")]:
        pen.text(place, share, "white", ImageFont.load_default(28))
    return image


def sign():
    image, pen = canvas()
    pen.rounded_rectangle((60, 130, 580, 350), 24, "darkgreen")
    pen.text((320, 240), "LIBRARY", "white", ImageFont.load_default(110), anchor="mm")
    return image


@pytest.fixture(scope="module")
def accurate():
    return Captioner.load("accurate")


def test_it_is_the_default_and_its_bundle_is_small():
    assert Settings.model_fields["default_model"].default == "accurate"
    assert sum(file.stat().st_size for file in shipped_path("accurate").iterdir()) < 40e6


def test_the_best_caption_says_what_photos_and_charts_show(accurate):
    wanted = {
        r"\bcat\b": Image.fromarray(data.chelsea()),
        r"rocket|launch": Image.fromarray(data.rocket()),
        r"bar (chart|graph)": bar_chart(),
        r"pie chart": pie_chart(),
    }
    for pattern, result in zip(wanted, accurate.caption_batch(wanted.values()), strict=True):
        assert re.search(pattern, result.captions[0].text.lower())
        assert result.warnings == []


def test_five_captions_of_a_person_differ_and_give_no_name_or_origin(accurate):
    result = accurate.caption(Image.fromarray(data.astronaut()), diverse=True)
    texts = [caption.text for caption in result.captions]
    assert len(texts) == 5
    assert all(re.fullmatch(r"[A-Z][^\n]+\.\"?", text) for text in texts)
    assert variety([texts])["mbleu_4"] < 0.22
    assert re.search(r"astronaut|space ?suit", texts[0].lower())
    assert any("orange" in text for text in texts)
    assert not re.search(r"Eileen|Collins|white woman|skin|this image", " ".join(texts))


def test_the_readme_shows_what_it_says_of_the_readmes_photo(accurate):
    rows = re.findall(
        r"^\| (.+) \| \d \| (\d\.\d+) \|$", (ROOT / "README.md").read_text("utf-8"), re.MULTILINE
    )
    captions = accurate.caption(ROOT / "docs/images/coffee.jpg", diverse=True).captions
    # Another CPU builds the 8-bit graphs a little differently, which can turn a near tie.
    said = {caption.text: caption.confidence for caption in captions}
    same = [(said[text], float(confidence)) for text, confidence in rows if text in said]
    assert len(same) >= 3
    assert all(abs(now - shown) < 0.06 for now, shown in same)


def test_a_long_description_and_keywords_hold_the_subject(accurate):
    result = accurate.caption(Image.fromarray(data.chelsea()), detail="long", keywords=True)
    (description,) = result.captions
    assert 2 <= len(re.split(r"(?<=\.) ", description.text)) <= 4
    assert re.search(r"\bcat\b", description.text)
    assert any("cat" in keyword.split() for keyword in result.keywords)
    assert len(result.keywords) == len(set(result.keywords)) > 1


def test_large_lettering_is_quoted(accurate):
    assert '"library"' in accurate.caption(sign(), describer=4).captions[0].text.lower()


def test_rank_notices_a_wrong_colour_count_object_or_role(accurate):
    true, *changed = accurate.rank(
        Image.fromarray(data.coffee()),
        [
            "One cup of coffee on a red saucer.",
            "One cup of coffee on a blue saucer.",
            "Three cups of coffee on a red saucer.",
            "One bowl of soup on a red saucer.",
            "One red saucer on a cup of coffee.",
        ],
    )
    assert true > max(changed)


def test_noise_is_flagged(accurate):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8))
    assert [warning.code for warning in accurate.caption(noise).warnings] == ["not_a_photo"]
