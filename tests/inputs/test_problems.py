"""Nothing is dropped in silence, and nothing outside the dataset is read."""

import json
import os

import pytest

from grouptalk.datasets import open_dataset, read_dataset
from grouptalk.datasets.problems import LISTED_PER_CODE
from grouptalk.errors import InvalidDataset
from tests.support.dataset_files import PICTURE, captions_of, picture, problems_of, write_files

GOOD = {"good.jpg": PICTURE}
SHOP = {**GOOD, "shop.csv": "sku,image,title,description\nA1,good.jpg,Red mug,A red mug on a desk"}


@pytest.mark.parametrize(
    ("row", "files", "code", "names"),
    [
        ("gone.jpg,A cat,", {}, "missing_image", "gone.jpg"),
        (",A cat,", {}, "missing_image", "no image"),
        ("bad.jpg,A cat,", {"bad.jpg": picture("x")[:300]}, "unreadable_image", "bad.jpg"),
        ("page.jpg,A cat,", {"page.jpg": "<html>404</html>"}, "unsupported_format", "HTML"),
        ("good.jpg,,", {}, "empty_caption", "good.jpg"),
        ("good.jpg", {}, "empty_caption", "good.jpg"),
        ("good.jpg, - ,", {}, "empty_caption", "good.jpg"),
        (f"good.jpg,{'word ' * 300},", {}, "caption_too_long", "1,499 characters"),
        ("good.jpg,A dog,train", {}, "duplicate_caption", "counts once"),
        ("good.jpg,A cat,later", {}, "unknown_split", "later"),
        ("good.jpg,A cat,test", {}, "conflicting_split", "train"),
        ("good.jpg,A cat, asleep,train", {}, "malformed_row", "quotes"),
        ("https://localhost/good.jpg,A cat,", {}, "image_url", "URL"),
        ("../good.jpg,A cat,", {}, "outside_dataset", "outside"),
        ("x/../../good.jpg,A cat,", {}, "outside_dataset", "outside"),
        ("{outside},A cat,", {}, "outside_dataset", "outside"),
        ("C:\\photos\\gone.jpg,A cat,", {}, "outside_dataset", "outside"),
    ],
)
def test_a_bad_row_is_listed_with_its_file_and_line(row, files, code, names, tmp_path):
    write_files(tmp_path, {**GOOD, "private.jpg": PICTURE})
    table = (
        f'image,caption,split\ngood.jpg,"A\ndog",train\n\n{row.format(outside=tmp_path / "private.jpg")}\n'
    )

    dataset = read_dataset(write_files(tmp_path / "set", {**GOOD, **files, "c.csv": table}))

    assert captions_of(dataset) == {"good.jpg": ("A dog",)}
    assert problems_of(dataset) == [(code, "c.csv", 5)]
    assert names in dataset.problems[0].message


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ('{"file_name": "good.jpg", "text": null}', "empty_caption"),
        ('{"file_name": "good.jpg", "text": NaN}', "empty_caption"),
        ('{"file_name": "good.jpg", "text": []}', "empty_caption"),
        ('{"file_name": "good.jpg", "title": "Not its caption"}', "empty_caption"),
        ('{"text": "A cat"}', "malformed_row"),
        ('{"file_name": "good.jpg", "text": "A c', "malformed_row"),
        ("7", "malformed_row"),
        ("[" * 5000, "too_large"),
    ],
)
def test_a_bad_json_line_costs_only_itself(line, code, tmp_path):
    first, last = (json.dumps({"file_name": "good.jpg", "text": text}) for text in ("A dog", "A pup"))

    dataset = read_dataset(write_files(tmp_path, {**GOOD, "m.jsonl": f"{first}\n{line}\n{last}"}))

    assert captions_of(dataset) == {"good.jpg": ("A dog", "A pup")}
    assert problems_of(dataset) == [(code, "m.jsonl", 2)]


def test_a_first_record_without_its_caption_does_not_decide_the_caption_key(tmp_path):
    records = [{"file_name": "good.jpg", "licence": "CC BY 4.0", **more} for more in ({}, {"text": "A dog"})]

    dataset = read_dataset(write_files(tmp_path, {**GOOD, "m.jsonl": "\n".join(map(json.dumps, records))}))

    assert captions_of(dataset) == {"good.jpg": ("A dog",)}
    assert problems_of(dataset) == [("empty_caption", "m.jsonl", 1)]


def test_coco_problems_have_lines_and_equal_references_are_kept(tmp_path):
    text = """{"images": [{"id": 1, "file_name": "good.jpg"}, {"id": 2, "file_name": "gone.jpg"}],
        "annotations": [{"image_id": 1, "caption": "A dog"}, {"image_id": 1, "caption": "A dog"},
        {"image_id": 2, "caption": "A cat"},
        {"image_id": 3, "caption": "A cow"},
        {"image_id": 1, "capt"""

    dataset = read_dataset(write_files(tmp_path, {**GOOD, "c.json": text}))

    assert captions_of(dataset) == {"good.jpg": ("A dog", "A dog")}
    assert problems_of(dataset) == [
        ("missing_image", "c.json", 3),
        ("missing_image", "c.json", 4),
        ("unreadable_file", "c.json", 5),
    ]


def test_every_file_that_is_not_used_is_listed(tmp_path):
    files = {**GOOD, "good.txt": "A dog", "bare.jpg": PICTURE, "blank.jpg": PICTURE, "blank.txt": "\n"}
    files |= {"credits.csv": "image,author\ngood.jpg,The museum", "notes.txt": "good.jpg was taken in May"}
    files |= {
        "lost.txt": "A cat",
        "clip.mp4": b"\0",
        "run.json": '[{"image_id": "good.jpg", "caption": "Hm"}]',
    }

    dataset = read_dataset(write_files(tmp_path, files))

    assert captions_of(dataset) == {"good.jpg": ("A dog",)}
    assert sorted(problems_of(dataset)) == [
        ("empty_caption", "blank.txt", 1),
        ("missing_image", "lost.txt", None),
        ("no_caption", "bare.jpg", None),
        ("unused_file", "clip.mp4", None),
        ("unused_file", "credits.csv", None),
        ("unused_file", "notes.txt", None),
        ("unused_file", "run.json", None),
    ]


@pytest.mark.parametrize(("image", "code"), [("https://localhost/a", "image_url"), ("", "missing_image")])
def test_a_bad_first_row_is_not_taken_for_a_header(image, code, tmp_path):
    dataset = read_dataset(write_files(tmp_path, {**GOOD, "c.csv": f"{image},A cat\ngood.jpg,A dog"}))

    assert problems_of(dataset) == [(code, "c.csv", 1)]


@pytest.mark.parametrize(
    ("table", "row", "code"),
    [
        ("c.csv", "1.jpg", "ambiguous_image"),
        ("c.csv", "cats/2.jpg", "missing_image"),
        ("cats/c.csv", "2.jpg", "missing_image"),
    ],
)
def test_a_caption_never_goes_to_a_namesake(table, row, code, tmp_path):
    images = dict.fromkeys(["cats/1.jpg", "dogs/1.jpg", "dogs/2.jpg"], PICTURE)

    dataset = read_dataset(write_files(tmp_path, {**images, table: f"image,caption\n{row},A cat"}))

    assert dataset.examples == []
    assert problems_of(dataset)[0] == (code, table, 2)


def test_links_are_followed_only_within_the_dataset(tmp_path):
    write_files(tmp_path, {"private/a.jpg": PICTURE, "private/a.txt": "A secret"})
    table = "inside.jpg,A dog\nout.jpg,A cat\nfolder/a.jpg,A cow\n"
    root = write_files(tmp_path / "set", {**GOOD, "c.csv": table})
    links = {"inside.jpg": "good.jpg", "out.jpg": "../private/a.jpg", "folder": "../private", "loop": "loop"}
    for name, target in {**links, "good.txt": "../private/a.txt"}.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe.txt")

    dataset = read_dataset(root)

    assert captions_of(dataset) == {"inside.jpg": ("A dog",)}
    assert {p.file for p in dataset.problems if p.code == "outside_dataset"} == {
        "out.jpg",
        "folder",
        "good.txt",
    }


def test_the_list_is_capped_for_each_code_and_the_count_is_whole(tmp_path):
    table = "".join(f"{n}.jpg,A cat\n" for n in range(LISTED_PER_CODE + 50)) + "good.jpg,\n"

    dataset = read_dataset(write_files(tmp_path, {**GOOD, "c.csv": table}))

    assert (len(dataset.problems), dataset.problem_count) == (LISTED_PER_CODE + 1, LISTED_PER_CODE + 51)
    assert dataset.problems[-1].code == "empty_caption"


def test_a_problem_holds_no_control_character(tmp_path):
    dataset = read_dataset(write_files(tmp_path, {**GOOD, "c.csv": "good.jpg,A dog\n\x1b[2J\0.jpg,A cat"}))

    assert dataset.problems[0].message.isprintable()


@pytest.mark.parametrize(
    "files",
    [
        SHOP,
        {
            **GOOD,
            "m.jsonl": '{"image": "good.jpg", "title": "Red mug", "description": "A red mug on a desk"}',
        },
    ],
)
def test_rival_caption_columns_are_named_and_an_option_picks_one(files, tmp_path):
    write_files(tmp_path, files)

    with pytest.raises(InvalidDataset, match=r"'title', 'description'.*--caption-column") as caught:
        read_dataset(tmp_path)

    assert (caught.value.code, caught.value.param) == ("ambiguous_caption_column", "caption_column")
    assert captions_of(read_dataset(tmp_path, caption_column="Title")) == {"good.jpg": ("Red mug",)}
    assert read_dataset(tmp_path, caption_column="title, description").caption_count == 2


def test_an_unknown_caption_column_lists_the_real_ones(tmp_path):
    with pytest.raises(InvalidDataset, match=r"no column 'alt'.*'sku', 'image', 'title'"):
        read_dataset(write_files(tmp_path, SHOP), caption_column="alt")


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({}, "no images and no captions"),
        (GOOD, "but no captions.*photo.txt"),
        ({**GOOD, "captions.xlsx": b"PK\3\4"}, "captions.xlsx.*Save the sheet as CSV"),
        ({"train.parquet": b"PAR1"}, "metadata.jsonl"),
        ({**GOOD, "c.csv": "good.jpg,A dog on a lawn,pets"}, "could be the caption: 2, 3"),
        ({**GOOD, "m.jsonl": '{"image": "good.jpg", "licence": "CC BY 4.0"}'}, "'licence'.*--caption-column"),
        ({**GOOD, "c.csv": ""}, "c.csv.*empty"),
        ({**GOOD, "c.csv": "image,split\ngood.jpg,train"}, "no column of captions"),
        ({**GOOD, "c.json": "{'good.jpg': 'A dog'}"}, "c.json.*JSON is broken"),
    ],
)
def test_a_dataset_without_captions_is_refused_with_the_remedy(files, reason, tmp_path):
    with pytest.raises(InvalidDataset, match=reason):
        read_dataset(write_files(tmp_path, files))


@pytest.mark.parametrize(
    ("name", "reason"), [("shop.csv", "Give the folder"), ("nothing", "no folder or archive")]
)
def test_a_path_that_is_no_dataset_is_named(name, reason, tmp_path):
    with pytest.raises(InvalidDataset, match=reason), open_dataset(write_files(tmp_path, SHOP) / name):
        pass
