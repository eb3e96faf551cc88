"""Only a GPU batches, so a CPU encoder is given a batch size here."""

import asyncio
import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from grouptalk.encoders import load_encoder
from grouptalk.images import decode_image
from grouptalk.settings import Settings
from grouptalk_api.captioning.batching import Batcher


@pytest.fixture
def encoder():
    encoder = copy.copy(load_encoder("resnet50", Settings()))
    encoder.batch_size = 2
    return encoder


def encode_together(encoder, images, *, leaving=()):
    async def run():
        with ThreadPoolExecutor(1) as executor:
            batcher = Batcher(executor)
            tasks = [asyncio.create_task(batcher.encode(encoder, pixels)) for pixels in images]
            await asyncio.sleep(0)
            for index in leaving:
                tasks[index].cancel()
            return await asyncio.gather(*tasks, return_exceptions=True)

    return asyncio.run(run())


def test_waiting_photos_share_passes_and_those_whose_client_left_are_skipped(encoder, photos):
    images = [decode_image(photo).pixels for photo in photos]
    encode, passes = encoder.encode, []
    encoder.encode = lambda pixels: passes.append(len(pixels)) or encode(pixels)
    features = encode_together(encoder, images, leaving=[1])
    assert passes == [2, 1]
    for index in (0, 2, 3):
        np.testing.assert_array_equal(features[index], encode(images[index][None])[0])


def test_a_failed_pass_fails_each_of_its_photos(encoder):
    outcomes = encode_together(encoder, [np.zeros((2, 2, 3), np.uint8)] * 3)
    assert [type(outcome) for outcome in outcomes] == [ValueError] * 3
