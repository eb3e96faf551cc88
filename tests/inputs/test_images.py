import sys
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from grouptalk.errors import GroupTalkError, UnreadableImage, UnsupportedFormat
from grouptalk.images import decode_image
from tests.support.odd_images import cat, readable_images, refused_images, saved
from tests.support.rare_images import rare_images, rare_refusals


def difference(pixels: np.ndarray, image: Image.Image) -> float:
    expected = image.convert("RGB").resize(pixels.shape[:2], Image.Resampling.BILINEAR)
    return np.abs(pixels.astype(float) - np.asarray(expected)).mean()


@pytest.mark.parametrize("size", [224, 512])
@pytest.mark.parametrize("odd", [*readable_images(), *rare_images()], ids=lambda odd: odd.name)
def test_an_ordinary_file_decodes_like_its_clean_twin(odd, size):
    photo = decode_image(odd.data, size=size)

    assert (photo.pixels.shape, photo.pixels.dtype) == ((size, size, 3), np.uint8)
    assert (photo.width, photo.height) == odd.looks_like.size
    assert difference(photo.pixels, odd.looks_like) <= odd.tolerance
    assert tuple(notice.code for notice in photo.warnings) == odd.warnings


@pytest.mark.parametrize("odd", [*refused_images(), *rare_refusals()], ids=lambda odd: odd.name)
def test_a_refusal_says_what_the_file_is(odd):
    with pytest.raises(GroupTalkError, match=odd.names) as caught:
        decode_image(odd.data)

    assert caught.value.code == odd.code
    assert odd.code != "unsupported_format" or "JPEG, PNG" in caught.value.message


@pytest.mark.parametrize("name", ["display-p3.jpg", "adobe-rgb.jpg", "press.jpg", "grey-profile.png"])
def test_the_profiled_samples_would_fail_if_their_profile_were_ignored(name):
    odd = next(odd for odd in readable_images() if odd.name == name)
    ignored = Image.open(BytesIO(odd.data)).convert("RGB").resize((224, 224), Image.Resampling.BILINEAR)

    assert difference(np.asarray(ignored), odd.looks_like) > odd.tolerance


def test_a_path_bytes_and_an_opened_image_give_the_same_pixels(tmp_path):
    path = tmp_path / "large.jpg"
    path.write_bytes(saved(cat().resize((2000, 1500))))
    expected = decode_image(path.read_bytes()).pixels

    with Image.open(path) as opened:
        for source in (path, str(path), bytearray(path.read_bytes()), opened):
            assert np.array_equal(decode_image(source).pixels, expected)
        assert np.asarray(opened).shape == (1500, 2000, 3)  # the caller's image is as it was
    assert difference(expected, cat()) < 2


@pytest.mark.parametrize(
    "mode", ["1", "L", "LA", "P", "PA", "RGBA", "RGBX", "CMYK", "YCbCr", "HSV", "I", "F"]
)
def test_a_pil_image_of_any_mode_is_read(mode):
    image = cat().convert(mode)

    assert difference(decode_image(image).pixels, image) < 1


def test_an_animated_webp_whose_first_frame_is_a_patch_keeps_its_canvas():
    first = Image.new("RGBA", (320, 240))
    first.paste(cat().resize((100, 80)), (200, 140))
    data = saved(first, "WEBP", lossless=True, save_all=True, append_images=[cat()])

    assert np.array_equal(decode_image(data).pixels, decode_image(first).pixels)


def test_the_grey_rows_of_a_cut_jpeg_are_not_shown_to_the_encoder():
    data = saved(cat())

    photo = decode_image(data[: len(data) * 3 // 4])

    assert (photo.width, photo.height) == cat().size
    assert (photo.pixels[-1] == 128).all(axis=1).mean() < 0.02


def test_a_jpeg_with_hundreds_of_scans_is_refused():
    data = saved(cat(), progressive=True)
    last_scan = data[data.rindex(b"\xff\xda") : -2]

    with pytest.raises(UnreadableImage, match="scans"):
        decode_image(data[:-2] + last_scan * 100 + data[-2:])


def test_heic_without_its_extra_names_the_extra(monkeypatch):
    data = saved(cat(), "HEIF")
    monkeypatch.setitem(sys.modules, "pillow_heif", None)

    with pytest.raises(UnsupportedFormat, match=r"`heic` extra.*install pillow-heif"):
        decode_image(data)


@pytest.mark.parametrize(
    ("source", "reason"),
    [("no-such.jpg", "No such file"), (".", "directory"), ("https://localhost/a.jpg", "URL"), (7, "not int")],
)
def test_a_source_that_is_no_file_is_named(source, reason):
    with pytest.raises(UnreadableImage, match=reason):
        decode_image(source)
