import pytest

from grouptalk.datasets import check_has_names, read_dataset
from grouptalk.errors import InvalidDataset
from tests.support.dataset_files import PICTURE, picture, problems_of, write_files


def three_in(*folders):
    return {f"{folder}/{number}.jpg": PICTURE for folder in folders for number in range(3)}


@pytest.mark.parametrize(
    ("folders", "names"),
    [
        (["Rex"], {"Rex": 3}),
        (
            ["pets/Rex", "pets/Mo\u0308ja  II", "Coca-Cola <1.5 l>"],
            {"Rex": 3, "Möja II": 3, "Coca-Cola <1.5 l>": 3},
        ),
        (["cats/Milo", "dogs/Rex"], {"Milo": 3, "Rex": 3}),
        (["Rex/2024-05", "Rex/DCIM/100CANON", "Milo/photos"], {"Rex": 6, "Milo": 3}),
        (["Rex", "Rex/beach", "Milo"], {"Rex": 6, "Milo": 3}),
        (["home/Rex", "away/rex"], {"rex": 6}),
        (["toys/train", "toys/bus", "toys/10294"], {"train": 3, "bus": 3, "10294": 3}),
        (["Rex", "Rex/@eaDir/0.jpg", "#recycle/Milo", "$RECYCLE.BIN"], {"Rex": 3}),
    ],
)
def test_each_folder_is_a_name(tmp_path, folders, names):
    dataset = read_dataset(write_files(tmp_path, three_in(*folders) | {"notes.txt": "Hi"}), subjects=True)
    assert (dataset.layout, dataset.names, dataset.problems) == ("subjects", names, [])


@pytest.mark.parametrize("folders", [("train/Rex", "test/Rex"), ("Rex/train", "Rex/test")])
def test_a_test_split_is_kept_apart(tmp_path, folders):
    dataset = read_dataset(write_files(tmp_path, three_in(*folders)), subjects=True)
    assert {(e.image[:-6], e.subject, e.split) for e in dataset.examples} == {
        (folders[0], "Rex", "train"),
        (folders[1], "Rex", "test"),
    }


def test_what_cannot_teach_a_name_is_left_out_and_listed(tmp_path):
    files = three_in("pets/Rex", "pets/Milo", "pets/Tom", "pets/---") | {
        "pets/stray.jpg": PICTURE,
        "pets/Milo/2.jpg": picture("pets/Milo/1.jpg"),
        "pets/Rex/both.jpg": picture("both"),
        "pets/Tom/both.jpg": picture("both"),
        "pets/Tom/broken.jpg": "not a picture",
    }
    dataset = read_dataset(write_files(tmp_path, files), subjects=True)
    assert dataset.names == {"Rex": 3, "Tom": 3}
    assert sorted(problem[:2] for problem in problems_of(dataset)) == [
        ("bad_name", "pets/---"),
        ("conflicting_name", "pets/Rex/both.jpg"),
        ("conflicting_name", "pets/Tom/both.jpg"),
        ("no_name", "pets/stray.jpg"),
        ("too_few_pictures", "pets/Milo"),
        ("unreadable_image", "pets/Tom/broken.jpg"),
    ]


def test_pictures_in_no_folder_teach_nothing(tmp_path):
    dataset = read_dataset(write_files(tmp_path, three_in(".", "images")), subjects=True)
    with pytest.raises(InvalidDataset, match="a folder with its name"):
        check_has_names(dataset)


def test_a_deleted_photo_in_a_recycle_bin_is_not_trained_on(tmp_path):
    files = {"a.jpg": PICTURE, "a.txt": "A cat.", "#recycle/b.jpg": PICTURE, "#recycle/b.txt": "A dog."}
    dataset = read_dataset(write_files(tmp_path, files))
    assert ([example.image for example in dataset.examples], dataset.problems) == (["a.jpg"], [])
