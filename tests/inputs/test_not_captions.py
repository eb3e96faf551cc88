"""Text that stands where a caption would is reported, and never learned."""

import json

import pytest

from grouptalk.datasets import read_dataset
from grouptalk.errors import InvalidDataset
from tests.support.dataset_files import PICTURE, captions_of, json_lines, problems_of, write_files

KITE, BOAT = "A red kite over a field.", "A blue boat on a lake."
IMAGES = {"a.jpg": PICTURE, "b.jpg": PICTURE}
EXPECTED = {"a.jpg": (KITE,), "b.jpg": (BOAT,)}
TABLE = f"image,caption\na.jpg,{KITE}\nb.jpg,{BOAT}\n"
NOT_CAPTIONS = {
    "0 0.5 0.5 0.2 0.3": "box coordinates",
    "3 0.1 0.2 0.3 0.2 0.3 0.4 0.1 0.4": "box coordinates",
    "Car 0.00 0 -1.58 587.01 173.33 614.12 200.12": "box coordinates",
    "kite 120 45 300 210": "box coordinates",
    "<loc0012><loc0100><loc0512><loc0900> kite": "box coordinates",
    "Describe this image.": "a request",
    "What is in this photo?": "a request",
    "Q: How many kites are there? A: One": "questions and answers",
    "Steps: 20, Sampler: Euler a, CFG scale: 7": "settings",
    "Negative prompt: blurry": "settings",
    '{"scene": "A kite", "style": "photo"}': "JSON",
    "{'scene': 'A kite'}": "JSON",
    "<annotation><name>kite</name></annotation>": "XML",
    "OLYMPUS DIGITAL CAMERA": "placeholder",
    "IMG_0042.JPG": "file name",
}


@pytest.mark.parametrize(("text", "kind"), NOT_CAPTIONS.items())
def test_other_text_is_named_in_a_sidecar_and_in_a_record(text, kind, tmp_path):
    records = json_lines({"image": "a.jpg", "caption": KITE}, {"image": "b.jpg", "caption": text})

    dataset = read_dataset(write_files(tmp_path, {**IMAGES, "a.txt": text, "c.jsonl": records}))

    assert captions_of(dataset) == {"a.jpg": (KITE,)}
    assert problems_of(dataset) == [("not_a_caption", "c.jsonl", 2), ("unused_file", "a.txt", None)]
    assert all(kind in problem.message for problem in dataset.problems)


@pytest.mark.parametrize(
    "caption",
    [
        "Runners 12, 45, 78, 90",
        "Dice 1 2 3 4",
        "Banknotes 1,000 5,000",
        "Steps: a stone staircase",
        "[sic] A {red|blue} kite",
        "Who let the dog out?",
        "Kodak digital camera",
        "¡Hola! São Paulo at 30° C",
    ],
)
def test_a_caption_that_resembles_other_text_is_kept(caption, tmp_path):
    dataset = read_dataset(write_files(tmp_path, {**IMAGES, "a.txt": caption, "b.txt": BOAT}))

    assert (captions_of(dataset), dataset.problems) == ({**EXPECTED, "a.jpg": (caption,)}, [])


def test_yolo_labels_add_nothing_to_a_table_of_captions(tmp_path):
    files = {f"images/{name}": PICTURE for name in IMAGES} | {"captions.csv": TABLE}
    files |= {"labels/a.txt": "0 0.5 0.5 0.2 0.3\n1 0.1 0.1 0.2 0.2\n", "labels/b.txt": "1 0.4 0.4 0.1 0.1\n"}

    dataset = read_dataset(write_files(tmp_path, files))

    assert captions_of(dataset) == EXPECTED
    assert problems_of(dataset) == [("unused_file", f"labels/{stem}.txt", None) for stem in "ab"]


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"a.txt": "0 0.5 0.5 0.2 0.3"}, "box coordinates"),
        ({"c.csv": "filename,class,xmin,ymin,xmax,ymax\na.jpg,kite,1,2,30,40"}, "no captions"),
        ({"c.json": '{"images": [], "annotations": [{"image_id": 1, "bbox": [1, 2, 3, 4]}]}'}, "boxes"),
    ],
)
def test_a_dataset_of_boxes_is_refused(files, reason, tmp_path):
    with pytest.raises(InvalidDataset, match=reason):
        read_dataset(write_files(tmp_path, {**IMAGES, **files}))


@pytest.mark.parametrize(
    "settings",
    [
        "\nNegative prompt: blurry,\nlowres\nSteps: 20, Sampler: Euler a, CFG scale: 7, Seed: 1",
        " Steps: 20, Sampler: Euler a",
        " --ar 16:9 --v 6",
    ],
)
def test_only_the_prompt_is_kept_of_a_generators_text(settings, tmp_path):
    dataset = read_dataset(write_files(tmp_path, {**IMAGES, "a.txt": KITE + settings, "b.txt": BOAT}))

    assert captions_of(dataset) == EXPECTED
    assert [problem.code for problem in dataset.problems] == ["not_a_caption"]


def test_json_in_a_text_sidecar_gives_its_caption_or_the_keys_to_choose_from(tmp_path):
    scene = json.dumps({"scene": KITE, "subjects": [{"description": "a kite"}]}, indent=1)
    write_files(tmp_path, {**IMAGES, "a.txt": scene, "b.txt": json.dumps({"caption": BOAT})})

    dataset = read_dataset(tmp_path)

    assert captions_of(dataset) == {"b.jpg": (BOAT,)}
    assert problems_of(dataset) == [("no_caption", "a.jpg", None), ("unused_file", "a.txt", None)]
    assert "'scene'" in dataset.problems[1].message
    assert captions_of(read_dataset(tmp_path, caption_column="scene")) == EXPECTED


@pytest.mark.parametrize("keys", [("text", "answer"), ("prompt", "response"), ("instruction", "output")])
@pytest.mark.parametrize("name", ["data.jsonl", "data.csv"])
def test_the_answer_to_a_request_for_a_description_is_the_caption(keys, name, tmp_path):
    header = ("image", *keys)
    rows = [("a.jpg", "Describe this image.", KITE), ("b.jpg", "What is in the photo?", BOAT)]
    rows.append(("b.jpg", "How many boats are there?", "Just the one."))
    forms = {
        "data.jsonl": json_lines(*(dict(zip(header, row, strict=True)) for row in rows)),
        "data.csv": "\n".join(map(",".join, [header, *rows])),
    }

    dataset = read_dataset(write_files(tmp_path, {**IMAGES, name: forms[name]}))

    assert captions_of(dataset) == EXPECTED
    assert [problem.code for problem in dataset.problems] == ["not_a_caption"]
    assert read_dataset(tmp_path, caption_column=keys[1]).caption_count == 3


@pytest.mark.parametrize(
    "files",
    [
        {"c.csv": "image,text\na.jpg,Is it red?\nb.jpg,How many boats?"},
        {"a.txt": "Is it red?", "b.txt": "How many boats?"},
    ],
)
def test_a_set_of_questions_gives_no_captions(files, tmp_path):
    dataset = read_dataset(write_files(tmp_path, {**IMAGES, **files}))

    assert dataset.examples == []
    assert [problem.code for problem in dataset.problems] == ["not_a_caption"] * 2


def test_quotes_in_gbk_are_read_and_the_guess_is_reported(tmp_path):
    captions = {"a": "The dog’s “red” ball on the grass", "b": "A child’s boat on a lake"}
    sidecars = {f"{stem}.txt": caption.encode("gbk") for stem, caption in captions.items()}

    dataset = read_dataset(write_files(tmp_path, {**IMAGES, **sidecars}))

    assert captions_of(dataset) == {f"{stem}.jpg": (caption,) for stem, caption in captions.items()}
    assert problems_of(dataset) == [("guessed_encoding", name, None) for name in sidecars]


@pytest.mark.parametrize(
    ("written", "read"), [("gbk", "cp1252"), ("utf-8", "cp1252"), ("utf-8", "latin-1"), ("cp1252", "utf-8")]
)
def test_a_caption_that_another_program_garbled_is_left_out(written, read, tmp_path):
    garbled = "A child’s kite".encode(written).decode(read, "replace")

    dataset = read_dataset(write_files(tmp_path, {**IMAGES, "a.txt": garbled, "b.txt": BOAT}))

    assert captions_of(dataset) == {"b.jpg": (BOAT,)}
    assert problems_of(dataset) == [("garbled_caption", "a.txt", 1)]


def test_a_caption_that_training_cuts_is_reported(tmp_path):
    fits, longer = (" ".join(["kite"] * words) for words in (60, 61))

    dataset = read_dataset(write_files(tmp_path, {**IMAGES, "a.txt": fits, "b.txt": longer}))

    assert captions_of(dataset) == {"a.jpg": (fits,), "b.jpg": (longer,)}
    assert problems_of(dataset) == [("long_caption", "b.txt", 1)]
