import json
import subprocess
import sys
import unicodedata

import pytest

from grouptalk.datasets import read_dataset
from grouptalk.datasets.files import FileIndex
from grouptalk.datasets.json_files import read_json
from grouptalk.datasets.problems import ProblemLog
from grouptalk.datasets.rows import CaptionFile
from grouptalk.datasets.textfile import TextFile
from grouptalk.limits import Limits
from tests.support.dataset_files import PICTURE, captions_of, problems_of, write_files
from tests.support.dataset_forms import DATASETS, EXPECTED, IMAGES, JSON_FILES, PAIRS, SIDECARS, TABLES, below


@pytest.mark.parametrize("form", DATASETS)
def test_every_form_reads_the_same(form, tmp_path):
    dataset = read_dataset(write_files(tmp_path, DATASETS[form]))

    assert problems_of(dataset) == []
    assert captions_of(dataset) == EXPECTED
    assert dataset.caption_count == 4


@pytest.mark.parametrize(
    ("form", "layout"),
    [
        *[("csv", "table"), ("flickr8k", "flickr"), ("flickr30k", "flickr"), ("metadata.jsonl", "json")],
        *[("coco.json", "coco"), ("karpathy", "karpathy"), ("mixed", "json+sidecars")],
    ],
)
def test_the_layout_is_named(form, layout, tmp_path):
    assert read_dataset(write_files(tmp_path, DATASETS[form])).layout == layout


def test_coco_ids_are_kept_as_text(tmp_path):
    dataset = read_dataset(write_files(tmp_path, DATASETS["coco.json"]))

    assert [example.id for example in dataset.examples] == ["1", "2"]


def test_the_id_of_an_image_is_not_that_of_its_row(tmp_path):
    table = "id,image_id,file_name,caption\n1,42,a.jpg,A dog"

    assert read_dataset(write_files(tmp_path, {**IMAGES, "c.csv": table})).examples[0].id == "42"


def coco_of(image: str) -> str:
    return json.dumps(
        {"images": [{"id": 1, "file_name": image}], "annotations": [{"image_id": 1, "caption": "Hi"}]}
    )


SPLIT = {
    "column": {**IMAGES, "c.csv": "image,caption,Split\na.jpg,A dog,Training\nb.v2.JPG,A jet,TEST"},
    "table of splits": {**IMAGES, **SIDECARS, "splits.csv": "image,split\na.jpg,train\nb.v2.JPG,test"},
    "karpathy": DATASETS["karpathy"],
    "flickr lists": {
        **below("Flicker8k_Dataset"),
        "text/Flickr8k.token.txt": TABLES["flickr8k"],
        "text/Flickr8k.lemma.txt": "a.jpg#0\tA dog run",
        "text/Flickr_8k.trainImages.txt": "a.jpg\n",
        "text/Flickr_8k.testImages.txt": "b.v2.JPG\n",
    },
    "hugging face": {
        **{f"{folder}/1.jpg": PICTURE for folder in ("a/train", "b/test")},
        **{f"{folder}/metadata.csv": "file_name,text\n1.jpg,Hi" for folder in ("a/train", "b/test")},
    },
    "image folders": {"a/train/1.jpg": PICTURE, "b/test/2.jpg": PICTURE, "c.csv": "1.jpg,A dog\n2.jpg,A jet"},
    "coco": {
        **{f"{folder}/1.jpg": PICTURE for folder in ("a/train2017", "b/test2017")},
        **{f"annotations/captions_{split}2017.json": coco_of("1.jpg") for split in ("train", "test")},
    },
}


@pytest.mark.parametrize("form", SPLIT)
def test_given_splits_are_kept(form, tmp_path):
    dataset = read_dataset(write_files(tmp_path, SPLIT[form]))

    assert problems_of(dataset) == []
    assert [example.split for example in dataset.examples] == ["train", "test"]


@pytest.mark.parametrize(
    ("splits", "problems"),
    [
        ({"bus": None, "car": None, "train": None}, []),
        ({"bus": None, "train": None}, []),
        ({"test/bus": "test", "test/train": "test", "train/bus": "train"}, []),
        ({"photos": None, "test": "test"}, []),
        ({"exam": None, "homework": None, "test": None}, [("unclear_split", "test/", None)]),
    ],
)
@pytest.mark.parametrize(("name", "text"), [("1.txt", "Hi"), ("metadata.csv", "file_name,text\n1.jpg,Hi")])
def test_the_folders_beside_it_tell_a_split_from_a_category(splits, problems, name, text, tmp_path):
    for folder in splits:
        write_files(tmp_path, below(folder, {"1.jpg": PICTURE, name: text}))

    dataset = read_dataset(tmp_path)

    assert {e.image.removesuffix("/1.jpg"): e.split for e in dataset.examples} == splits
    assert problems_of(dataset) == problems


def test_an_enclosing_folder_named_test_is_no_split(tmp_path):
    dataset = read_dataset(write_files(tmp_path, below("test", {**IMAGES, **SIDECARS})))

    assert [example.split for example in dataset.examples] == [None, None]


@pytest.mark.parametrize(
    ("on_disk", "in_table"),
    [
        (unicodedata.normalize("NFD", "Café.jpg"), "café.jpg"),
        ("my dog.jpg", "my%20dog.jpg"),
        ("a#1.bin", "a#1.bin"),
    ],
)
def test_a_name_matches_as_its_own_system_would_match_it(on_disk, in_table, tmp_path):
    dataset = read_dataset(
        write_files(tmp_path, {on_disk: PICTURE, "c.csv": f"image,caption\n{in_table},Hi"})
    )

    assert captions_of(dataset) == {on_disk: ("Hi",)}


@pytest.mark.parametrize(
    ("caption", "encoding"),
    [
        ("Pes běží po louce", "cp1250"),
        ("Ein großer Hund läuft zum Café", "cp1252"),
        ("Большая собака бежит по зелёной траве около старого дома", "cp1251"),
        ("A dog, running at the café", "utf-16-be"),
    ],
)
@pytest.mark.parametrize(("name", "form"), [("a.txt", "%s"), ("c.json", '{"a.jpg": "%s"}')])
def test_an_encoding_that_the_file_does_not_name_is_guessed_and_reported(
    caption, encoding, name, form, tmp_path
):
    dataset = read_dataset(write_files(tmp_path, {"a.jpg": PICTURE, name: (form % caption).encode(encoding)}))

    assert captions_of(dataset) == {"a.jpg": (caption,)}
    assert problems_of(dataset) == [("guessed_encoding", name, None)]


@pytest.mark.parametrize("caption", ["#1", "½ don't", "x² \\ …", "5 € 😀"])
def test_utf8_is_never_taken_for_another_encoding(caption, tmp_path):
    dataset = read_dataset(write_files(tmp_path, {"a.jpg": PICTURE, "a.txt": caption}))

    assert (captions_of(dataset), dataset.problems) == ({"a.jpg": (caption,)}, [])


def test_a_windows_row_in_a_utf8_file_is_reported(tmp_path):
    table = "a.jpg,Crème brûlée\n".encode() + "b.v2.JPG,Café\n".encode("cp1252")

    dataset = read_dataset(write_files(tmp_path, {**IMAGES, "c.csv": table}))

    assert problems_of(dataset) == [("garbled_caption", "c.csv", 1), ("guessed_encoding", "c.csv", None)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("shift", range(2))
def test_a_file_longer_than_the_sample_is_read_whole(encoding, shift, tmp_path):
    text = " " * shift + ("собака😀" * 100 + ",a.jpg\n") * 3000
    file = TextFile(write_files(tmp_path, {"c": text.encode(encoding)}) / "c", Limits())

    assert [line for _, line in file.lines()] == text.splitlines()
    assert (file.fault, file.guessed_encoding) == (None, None)


def test_another_encoding_past_the_sample_is_a_fault(tmp_path):
    content = (b"A dog runs. " * 1000 + b"\n") * 400 + "Pes běží".encode("cp1250")
    file = TextFile(write_files(tmp_path, {"c": content}) / "c", Limits())

    assert all(line.isascii() for _, line in file.lines())
    assert "UTF-8" in file.fault.message


def test_a_coco_file_is_read_without_its_images(tmp_path):
    files = FileIndex(write_files(tmp_path, {"c.json.gz": JSON_FILES["coco.json.gz"]}), [])
    rows = read_json(CaptionFile("c.json.gz", files, ProblemLog(), Limits(), None))

    assert [(row.image, *row.captions) for row in rows] == PAIRS


@pytest.mark.parametrize("delimiter", [",", "\t"])
def test_a_stray_quote_swallows_no_other_row(delimiter, tmp_path):
    captions = ['"A dog', 'A 12" pizza', '"Stop" on a sign', 'A cat"']
    table = "".join(f"a.jpg{delimiter}{caption}\n" for caption in captions)

    dataset = read_dataset(write_files(tmp_path, {"a.jpg": PICTURE, "c.txt": table}))

    assert captions_of(dataset) == {"a.jpg": tuple(captions)}


def test_reading_a_dataset_does_not_import_onnx_runtime(tmp_path):
    program = (
        "import sys; from grouptalk.datasets import read_dataset;"
        "print(read_dataset(sys.argv[1]).caption_count, 'onnxruntime' in sys.modules)"
    )
    folder = write_files(tmp_path, DATASETS["csv"])

    assert subprocess.check_output([sys.executable, "-c", program, folder], text=True) == "4 False\n"
