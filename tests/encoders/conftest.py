import shutil

import numpy as np
import pytest
from PIL import Image
from skimage import data

from grouptalk.encoders import encoder_weights
from grouptalk.images import decode_image
from grouptalk.settings import Settings


@pytest.fixture(scope="session")
def pixels():
    photos = (data.astronaut, data.chelsea, data.coffee, data.rocket, data.camera)
    return np.stack([decode_image(Image.fromarray(load())).pixels for load in photos])


@pytest.fixture
def own_cache(tmp_path):
    """Makes settings with an empty cache, and the published weights in a folder of the user's."""
    supplied = tmp_path / "supplied"
    supplied.mkdir()

    def settings(name: str, **overrides) -> Settings:
        link = supplied / f"{name}.safetensors"
        if not link.exists():
            link.symlink_to(encoder_weights(name, Settings()))
        return Settings(**{"cache": tmp_path / "cache", "encoder_dir": supplied, "device": "cpu"} | overrides)

    yield settings
    shutil.rmtree(tmp_path)  # graphs are large, and pytest keeps its last folders
