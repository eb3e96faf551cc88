import base64
import gzip

import numpy as np
import pytest
from PIL import Image

from grouptalk.errors import GroupTalkError
from grouptalk.images import decode_image
from tests.support.odd_images import saved

RED, BLUE, WHITE = [255, 0, 0], [0, 0, 255], [255, 255, 255]
RED_PNG = saved(Image.new("RGB", (4, 4), "red"), "PNG")
LEFT_HALF = '<rect width="100" height="100" fill="blue"/>'


def svg(body: str, attributes: str = "") -> bytes:
    namespaces = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
    return f'<svg {namespaces} viewBox="0 0 200 100" {attributes}>{body}</svg>'.encode()


def right_half(target: str, name: str = "href") -> str:
    return f'<image x="100" width="100" height="100" {name}="{target}"/>'


def embedded(data: bytes, media_type: str) -> str:
    return f"data:image/{media_type};base64,{base64.b64encode(data).decode()}"


def colours(data: bytes, count: int = 2) -> list[list[int]]:
    """In the middle of each of `count` columns."""
    return decode_image(data, size=512).pixels[256, 256 // count :: 512 // count].tolist()


def test_a_small_icon_is_drawn_sharp_in_its_own_proportions():
    photo = decode_image(svg(LEFT_HALF, 'width="16" height="8"'), size=512)

    assert (photo.width, photo.height, photo.warnings) == (1024, 512, ())
    assert (photo.pixels[:, :255] == BLUE).all()
    assert (photo.pixels[:, 257:] == WHITE).all()


def test_a_gzipped_drawing_with_illustrators_entities_and_an_embedded_photo_is_read():
    prolog = b'<?xml version="1.0"?><!-- Generator --><!DOCTYPE svg [<!ENTITY ink "blue">]>'
    drawing = svg(LEFT_HALF.replace("blue", "&ink;") + right_half(embedded(RED_PNG, "png")))

    assert colours(gzip.compress(prolog + drawing)) == [BLUE, RED]


def test_a_white_logo_shows():
    assert colours(svg(LEFT_HALF.replace("blue", "white"))) == [WHITE, [32, 32, 32]]


def test_todays_css_gives_its_colours_and_not_black():
    sheet = """:root { --ink: red; --bar: var(--ink); } .bar { --unused: 1; fill: var(--bar); }
        @media (prefers-color-scheme: dark) { :root { --ink: lime } }"""
    paints = [
        'class="bar"',
        'fill="var(--missing, rgb(255, 0, 0))"',
        'style="--x: 1; fill: light-dark(rgb(255, 0, 0), var(--dark, #121212))"',
        'style="fill: color(display-p3 1 0 0)"',
        'fill="rgb(255 0 0 / 100%)"',
        'fill="hsl(0deg 100% 50%)"',
    ]
    bars = "".join(
        f'<rect x="{25 * at}" width="25" height="100" {paint}/>' for at, paint in enumerate(paints)
    )
    drawing = svg(f"<style>{sheet}</style>{bars}", 'style="background-color: blue"')

    assert colours(drawing, 8) == [RED] * 6 + [BLUE] * 2


def test_a_charts_labels_are_drawn_also_in_html_and_in_a_font_that_is_missing():
    html = '<div xmlns="http://www.w3.org/1999/xhtml"><p>Start here</p></div>'
    drawing = svg(
        '<text x="10" y="30" font-family="No Such Font" font-size="16">Start here</text>'
        f'<foreignObject x="100" y="60" width="100" height="24">{html}</foreignObject>'
    )

    ink = decode_image(drawing, size=512).pixels.max(axis=2) < 128

    text, label = ink[:256, :256].sum(), ink[256:, 256:].sum()
    assert text > 1000
    assert label == pytest.approx(text, rel=0.15)
    assert text + label == ink.sum()


@pytest.mark.parametrize("way", ["href", "xlink:href", "filter", "inner drawing"])
def test_a_drawing_shows_no_file_of_the_host(way, tmp_path):
    private = tmp_path / "private.png"
    private.write_bytes(RED_PNG)
    link = {
        "filter": f'<filter id="f"><feImage href="{private}"/></filter>'
        '<rect x="120" width="80" height="100" filter="url(#f)"/>',
        "inner drawing": right_half(embedded(svg(right_half(str(private))), "svg+xml")),
    }.get(way) or right_half(str(private), way)

    photo = decode_image(svg(LEFT_HALF + link))

    assert not np.all(photo.pixels == RED, axis=2).any()
    assert way == "inner drawing" or [notice.code for notice in photo.warnings] == ["linked_image_left_out"]


@pytest.mark.parametrize(
    ("body", "code", "cause"),
    [
        ("<g>", "unreadable_image", "damaged"),
        (LEFT_HALF.replace("blue", "oklch(0.6 0.2 30)"), "unsupported_format", "oklch"),
        (
            '<foreignObject width="100%" height="100%"><p>Hi</p></foreignObject>',
            "unsupported_format",
            "web page",
        ),
    ],
    ids=["damaged", "colour", "web page"],
)
def test_what_cannot_be_drawn_right_is_refused(body, code, cause):
    with pytest.raises(GroupTalkError, match=cause) as caught:
        decode_image(svg(body))

    assert caught.value.code == code


def test_a_drawing_that_takes_too_long_is_stopped(monkeypatch):
    monkeypatch.setattr("grouptalk.images.svg._MAX_SECONDS", 0)

    with pytest.raises(GroupTalkError, match="seconds to draw"):
        decode_image(svg(LEFT_HALF))
