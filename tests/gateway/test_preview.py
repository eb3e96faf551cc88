from io import BytesIO

import numpy as np
from PIL import ExifTags, Image

from tests.support.odd_images import cat, saved


def test_a_preview_is_upright_and_small_and_gives_the_originals_size(server):
    upright = cat().resize((2400, 1600))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    response = server.client.post("/preview", content=saved(upright.rotate(90, expand=True), exif=exif))
    preview = Image.open(BytesIO(response.content))
    assert (preview.format, preview.size) == ("JPEG", (1024, 683))
    assert response.headers["X-Image-Size"] == "2400x1600"
    assert np.abs(np.asarray(preview, float) - np.asarray(upright.resize(preview.size))).mean() < 4


def test_a_file_that_is_no_picture_gets_no_preview(server):
    response = server.client.post("/preview", content=b"%PDF-1.7")
    assert (response.status_code, response.json()["error"]["code"]) == (415, "unsupported_format")
