from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage import data as photos

from grouptalk.datasets import Dataset, Example, check_trainable, hold_out, read_dataset
from grouptalk.datasets.copies import find_copies
from grouptalk.errors import InvalidDataset
from grouptalk.images.fingerprints import fingerprints, is_among
from tests.support.dataset_files import PICTURE, write_files
from tests.support.odd_images import cat, saved


def dataset_of(count: int, *, split=lambda n: None, group=lambda n: None) -> Dataset:
    return Dataset(
        Path(), "table", [Example(f"{n}.jpg", ("A dog",), split(n), group(n)) for n in range(count)]
    )


@pytest.mark.parametrize(("count", "held"), [(10, 2), (32, 8), (100, 15), (10_000, 500)])
def test_about_a_seventh_is_held_out_and_at_most_500(count, held):
    dataset = dataset_of(count)

    train, held_out = hold_out(dataset, 0)

    assert (len(train), len(held_out)) == (count - held, held)
    assert {*train, *held_out} == set(dataset.examples)


@pytest.mark.parametrize("new", [5, 24, 60])
def test_images_that_no_model_has_seen_are_held_out_first_but_never_all(new):
    seen = {f"{n}.jpg" for n in range(new, 100)}

    train, held_out = hold_out(dataset_of(100), 0, seen=seen)

    assert sum(example.image not in seen for example in train) >= new / 3
    assert new == 5 or (len(held_out) >= 12 and seen.isdisjoint(example.image for example in held_out))


def test_a_fingerprint_outlasts_resizing_mirroring_and_saving_again(tmp_path):
    images = {
        "cat.jpg": saved(cat()),
        "small.jpg": saved(cat().resize((203, 150)), quality=50),
        "mirrored.png": saved(cat().transpose(Image.Transpose.FLIP_LEFT_RIGHT), "PNG"),
        "grey.jpg": saved(cat().convert("L")),
        "coffee.jpg": saved(photos.coffee()),
    }
    prints = fingerprints([write_files(tmp_path, images) / name for name in images])

    assert is_among(prints[1:], prints[:1]).tolist() == [True, True, False, False]


def test_the_seed_decides_the_draw():
    dataset = dataset_of(100)

    assert hold_out(dataset, 1) == hold_out(dataset, 1) != hold_out(dataset, 2)


def test_a_given_dev_split_is_used_and_the_test_split_is_in_neither_part():
    dataset = dataset_of(30, split=lambda n: ("train", "dev", "test")[n % 3])

    assert hold_out(dataset, 0) == (dataset.split("train"), dataset.split("dev"))


def test_a_dev_image_with_a_copy_in_training_is_not_scored():
    dataset = replace(
        dataset_of(20, split=lambda n: "dev" if n > 17 else "train"), copy_of={"19.jpg": "3.jpg"}
    )

    assert [example.image for example in hold_out(dataset, 0)[1]] == ["18.jpg"]


def test_a_copy_of_a_test_image_is_not_trained_on():
    dataset = dataset_of(6, split=lambda n: ("train", "train", "train", "dev", "test", "test")[n])

    train, _ = hold_out(replace(dataset, copy_of={"4.jpg": "0.jpg", "1.jpg": "5.jpg"}), 0)

    assert [example.image for example in train] == ["2.jpg"]


@pytest.mark.parametrize("groups", [2, 5, 25])
def test_a_group_is_never_on_both_sides(groups):
    train, held_out = hold_out(dataset_of(100, group=lambda n: str(n % groups)), 0)

    assert 0 < len(held_out) <= len(train)
    assert {example.group for example in train}.isdisjoint(example.group for example in held_out)


@pytest.mark.parametrize(
    ("dataset", "reason"),
    [
        (dataset_of(30, group=lambda n: "birds"), "one group"),
        (dataset_of(30, split=lambda n: "test"), "test split"),
    ],
)
def test_a_dataset_that_cannot_be_divided_says_why(dataset, reason):
    with pytest.raises(InvalidDataset, match=reason):
        hold_out(dataset, 0)


def test_copies_are_found_when_resized_mirrored_or_saved_again_and_stay_together(tmp_path):
    images = {f"other-{n}.jpg": PICTURE for n in range(16)} | {
        "cat.jpg": saved(cat()),
        "cat2.jpg": saved(cat()),
        "cat3.jpg": saved(cat().resize((203, 150)), quality=50),
        "cat4.png": saved(cat().resize((1000, 750)), "PNG"),
        "cat5.jpg": saved(cat().transpose(Image.Transpose.FLIP_LEFT_RIGHT)),
        "coffee.jpg": saved(photos.coffee()),
    }
    dataset = read_dataset(write_files(tmp_path, {**images, "c.csv": "".join(f"{n},Hi\n" for n in images)}))

    assert dataset.copy_of == dict.fromkeys(["cat2.jpg", "cat3.jpg", "cat4.png", "cat5.jpg"], "cat.jpg")
    for seed in range(20):
        assert sum(example.image.startswith("cat") for example in hold_out(dataset, seed)[1]) in (0, 5)


def test_copies_are_found_among_many_pictures_that_are_as_bright():
    rng = np.random.default_rng(0)
    halves = rng.integers(-100, 100, (1500, 1, 2, 3))
    originals = 128 + np.concatenate([halves, -halves], axis=1).repeat(4, axis=1).repeat(4, axis=2)
    copies = originals[:20] + rng.integers(0, 2, (20, 8, 8, 3))
    names = [str(n) for n in range(1520)]

    copy_of = find_copies(names, np.concatenate([originals, copies]).astype(np.uint8))

    assert copy_of == {str(1500 + n): str(n) for n in range(20)}


@pytest.mark.parametrize(("from_scratch", "fewest"), [(False, 10), (True, 20)])
def test_too_few_images_are_refused_with_the_reason(from_scratch, fewest):
    check_trainable(fewest, from_scratch=from_scratch)
    with pytest.raises(InvalidDataset, match=f"at least {fewest} .* has {fewest - 1}"):
        check_trainable(fewest - 1, from_scratch=from_scratch)
