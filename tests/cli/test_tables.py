import csv
import json
import os

import pytest

from grouptalk.datasets import read_dataset
from tests.support.albums import save_photo


def read_csv(path, delimiter=","):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def texts(line):
    return [caption["text"] for caption in line["captions"]]


@pytest.mark.parametrize(("name", "column"), [("metadata.jsonl", "text"), ("metadata.csv", "caption")])
@pytest.mark.parametrize(
    "photos",
    [
        ("cat.jpg", "trip/contest.jpg"),
        ("train/cats/1.jpg", "test/test_1.jpg"),
        ("a/val2017/1.jpg", "train 2/1.jpg"),
    ],
)
def test_hugging_face_datasets_loads_every_caption(grouptalk, tmp_path, name, column, photos):
    import datasets

    for number, photo in enumerate(photos):
        save_photo(tmp_path / "set" / photo, number)
    lines = grouptalk("caption", "set", "--output", f"set/{name}", "--json").lines
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)  # a call to the hub
        splits = datasets.load_dataset("imagefolder", data_dir=tmp_path / "set", cache_dir=tmp_path / "hf")
    assert {row["image"].filename: row[column] for split in splits.values() for row in split} == {
        str(tmp_path / line["path"]): texts(line)[0] for line in lines
    }
    again = grouptalk("caption", "set", "--output", f"set/{name}", "--json").lines
    assert [line["kept"] for line in again] == [True, True]


@pytest.mark.parametrize("name", ["test_1.jpg", "trip/steam train.jpg", "val.txt"])
def test_metadata_is_refused_beside_a_name_that_makes_datasets_ignore_it(grouptalk, album, name):
    save_photo(album / name, format="JPEG")
    outcome = grouptalk("caption", "album", "--output", "album/metadata.jsonl")
    assert f"`datasets` would take album/{name} for a split" in outcome.err
    assert not list(album.rglob("metadata.*"))


def test_metadata_that_lists_a_splits_photos_from_above_is_refused(grouptalk, tmp_path):
    save_photo(tmp_path / "set/train/a.jpg")
    (tmp_path / "set/metadata.jsonl").write_text('{"file_name": "train/a.jpg", "text": "By hand."}')
    outcome = grouptalk("caption", "set", "--output", "set/metadata.jsonl")
    assert "Move its rows into train/metadata.jsonl" in outcome.err


@pytest.mark.parametrize("name", ["all.csv", "all.jsonl", "metadata.jsonl"])
@pytest.mark.parametrize("column", ["description", "prompt", "Alt Text", "image_caption", "sentence"])
def test_new_captions_go_where_a_persons_are_and_hide_none(grouptalk, album, name, column):
    record = json.dumps({"file_name": "cat.jpg", column: "By hand."})
    (album / name).write_text(f"file_name,{column}\ncat.jpg,By hand." if name == "all.csv" else record)
    kept, cup = grouptalk("caption", "album", "--output", album / name, "--json").lines
    assert kept["kept"]
    dataset = read_dataset(album)
    assert [example.captions for example in dataset.examples] == [("By hand.",), tuple(texts(cup))]
    assert dataset.problems == []


@pytest.mark.parametrize("name", ["all.csv", "all.jsonl", "metadata.jsonl"])
def test_every_table_is_a_dataset_and_grows_by_new_photos_alone(grouptalk, album, name):
    first = grouptalk("caption", "album", "--diverse", "--output", f"album/{name}", "--json").lines
    before = (album / name).read_bytes()
    save_photo(album / "new.jpg", 2)
    second = grouptalk("caption", album, "--diverse", "--output", album / name, "--json").lines
    assert [bool(line.get("kept")) for line in second] == [True, True, False]
    assert name.endswith(".csv") or (album / name).read_bytes().startswith(before)
    [findings] = grouptalk("dataset", "check", "album", "--json").lines
    captions = sum(len(line["captions"]) for line in [*first, second[-1]])
    assert (findings["images"], findings["captions"], findings["problems"]) == (3, captions, [])


def test_json_lines_are_those_of_json_with_paths_from_the_file(grouptalk, album):
    lines = grouptalk("caption", "album", "--output", "album/trip/all.jsonl", "--json").lines
    paths = [str(album / "cat.jpg"), "cup.v2.PNG"]
    assert read_lines(album / "trip/all.jsonl") == [
        line | {"path": path} for line, path in zip(lines, paths, strict=True)
    ]


def test_no_cell_is_a_formula(grouptalk, tmp_path):
    save_photo(tmp_path / "=1+1.jpg")
    for _ in range(2):
        assert grouptalk("caption", ".", "--output", "all.csv", "--trigger", "@me").status == 0
    _, row = read_csv(tmp_path / "all.csv")
    assert row[0] == "./=1+1.jpg"
    assert row[1].startswith("'@me, ")


@pytest.mark.parametrize(
    ("encoding", "delimiter"), [("utf-8-sig", ","), ("utf-8", ";"), ("utf-16", "\t"), ("utf-8", "|")]
)
def test_a_sheet_saved_by_a_person_keeps_everything(grouptalk, album, encoding, delimiter):
    save_photo(album / "new.jpg", 2)
    rows = [
        ["Spring photos"],
        [],
        ["Price", "File Name", "Caption"],
        ["1,50 ", "cat.jpg", 'Café "cat", \non two lines'],
        ["=A4*2", "trip\\cup.v2.PNG", ""],
    ]
    with (album / "all.csv").open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
    _, new, cup = grouptalk("caption", "album", "--output", "album/all.csv", "--json").lines
    assert [row[:3] for row in read_csv(album / "all.csv", delimiter)] == [
        *rows[:4],
        [*rows[4][:2], *texts(cup)],
        ["", "new.jpg", *texts(new)],
    ]


def test_metadata_follows_the_key_and_type_of_its_rows_and_overwrite_keeps_their_other_fields(
    grouptalk, album
):
    foreign = '{"caption":["Gone"],   "file_name":"gone.jpg"}'
    (album / "metadata.jsonl").write_text(
        f'{foreign}\r\n{{"file_name": "./cat.jpg", "caption": ["Old"], "age": 3}}'
    )
    cat, cup = grouptalk(
        "caption", "album", "--output", "album/metadata.jsonl", "--overwrite", "--json"
    ).lines
    assert (album / "metadata.jsonl").read_text().startswith(foreign)
    assert read_lines(album / "metadata.jsonl")[1:] == [
        {"file_name": "./cat.jpg", "caption": texts(cat), "age": 3},
        {"file_name": "trip/cup.v2.PNG", "caption": texts(cup)},
    ]


@pytest.mark.parametrize(
    ("name", "content", "named"),
    [
        ("all.jsonl", '{"path": "a.jpg"}\n{"path": "b.j', "line 2"),
        ("all.jsonl", '{"level": "info"}\n', "line 1"),
        ("all.csv", "file_name,title,description\ncat.jpg,Tom,By hand.\n", "Several columns"),
        ("all.csv", "file_name,breed\ncat.jpg,Tabby\n", "'breed' is read as the captions"),
        ("all.csv", "month,rent\nMay,900\n", "file_name"),
        ("all.csv", 'file_name,caption\na.jpg,"never closed\nb.jpg,Lost\n', "not CSV"),
        ("all.csv", "file_name,caption\na.jpg,Pes běží\n", "not UTF-8"),
    ],
)
def test_a_file_that_is_not_such_a_table_is_left_alone(grouptalk, album, name, content, named):
    (album / name).write_text(content, "cp1250")
    outcome = grouptalk("caption", "album", "--output", album / name, "--overwrite")
    assert outcome.status == 1
    assert named in outcome.err
    assert (album / name).read_text("cp1250") == content


def test_photos_that_metadata_cannot_name_fail_alone(grouptalk, album):
    save_photo(album / "trip" / os.fsdecode(b"caf\xe9.jpg"))
    outcome = grouptalk("caption", "album", "--output", "album/trip/metadata.jsonl")
    assert outcome.status == 1
    assert "own folder" in outcome.err
    assert "not UTF-8" in outcome.err
    assert [row["file_name"] for row in read_lines(album / "trip/metadata.jsonl")] == ["cup.v2.PNG"]
