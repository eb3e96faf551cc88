import numpy as np
import pytest
from imagecodecs import png_encode
from PIL import Image

from grouptalk import CaptionOptions
from grouptalk.errors import InvalidOptions, UnreadableImage
from grouptalk.images import decode_image
from grouptalk.limits import Limits
from grouptalk.region import Region
from tests.support.odd_images import cat, readable_images, saved
from tests.support.rare_images import rare_images

STRIPED = Region(1200, 400, 64, 64)


def difference(pixels: np.ndarray, image: Image.Image, region: Region) -> float:
    x, y, width, height = region
    part = image.convert("RGB").crop((x, y, x + width, y + height))
    return np.abs(pixels - np.asarray(part.resize(pixels.shape[:2], Image.Resampling.BILINEAR), float)).mean()


def stripes() -> np.ndarray:
    """Two pixels wide, in a picture large enough for every decoder to reduce."""
    row = np.resize(np.array([0, 0, 255, 255], np.uint8), 1600)
    return np.tile(row[:, None], (800, 1, 3))


@pytest.mark.parametrize(
    "odd",
    [odd for odd in (*readable_images(), *rare_images()) if not odd.warnings],
    ids=lambda odd: odd.name,
)
def test_a_region_is_that_part_of_the_upright_picture(odd):
    width, height = odd.looks_like.size
    region = Region(width // 8, height // 3, width // 2, height * 3 // 5)

    photo = decode_image(odd.data, size=64, region=region)

    assert (photo.width, photo.height) == (width, height)
    assert difference(photo.pixels, odd.looks_like, region) <= max(2 * odd.tolerance, 2.5)


@pytest.mark.parametrize("format", ["JPEG", "TIFF", "PNG"])
def test_a_small_region_of_a_large_picture_stays_sharp(format):
    # Only a dark PNG of 16 bits is shrunk while it is read.
    data = png_encode(stripes().astype(np.uint16) * 16) if format == "PNG" else saved(stripes(), format)

    assert decode_image(data, size=64).pixels.std() < 10
    assert (
        difference(decode_image(data, size=64, region=STRIPED).pixels, Image.fromarray(stripes()), STRIPED)
        < 2
    )


def test_a_region_of_a_drawing_is_drawn_larger():
    drawing = b'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1024 512">'
    drawing += b'<rect x="100" y="50" width="32" height="64"/></svg>'

    photo = decode_image(drawing, size=256, region=Region(100, 50, 64, 64))

    assert (photo.width, photo.height) == (1024, 512)
    assert (photo.pixels[:, :128] == 0).all()
    assert (photo.pixels[:, 128:] == 255).all()


def test_a_jpeg_too_large_to_decode_in_full_still_gives_its_region():
    large, region = cat().resize((1600, 1200)), Region(700, 500, 64, 64)

    photo = decode_image(saved(large), size=64, region=region, limits=Limits(max_pixels=500_000))

    assert difference(photo.pixels, large, region) < 2


def test_a_cut_jpeg_gives_only_the_regions_that_it_holds():
    data, held = saved(cat()), Region(100, 60, 120, 90)
    data = data[: len(data) * 3 // 4]

    assert difference(decode_image(data, region=held).pixels, cat(), held) < 2.5
    with pytest.raises(UnreadableImage, match="end is missing"):
        decode_image(data, region=Region(0, 200, 100, 40))


def test_a_tiny_region_gets_the_warning_of_a_tiny_image():
    [warning] = decode_image(cat(), region=Region(319, 239, 1, 1)).warnings
    assert warning.code == "tiny_image"


@pytest.mark.parametrize("region", [Region(1, 0, 320, 240), Region(0, 0, 240, 320), Region(900, 900, 5, 5)])
def test_a_region_that_reaches_outside_is_refused_with_the_pictures_size(region):
    with pytest.raises(InvalidOptions, match="320x240"):
        decode_image(saved(cat()), region=region)


@pytest.mark.parametrize("given", ["1,2,30,40", " 1, 2, 30, 40", [1, 2, 30, 40]])
def test_a_region_is_text_or_a_list_and_is_passed_on_as_text(given):
    assert CaptionOptions.parse(region=given).model_dump()["region"] == "1,2,30,40"


@pytest.mark.parametrize("given", ["1,2,3", "-1,0,5,5", "0,0,0,5", "0.1,0.1,0.5,0.5", [0, 0, True, 5], 7])
def test_a_malformed_region_is_refused(given):
    with pytest.raises(InvalidOptions) as caught:
        CaptionOptions.parse(region=given)
    assert caught.value.param == "region"
