import csv
import json
import os

import pytest

from tests.support.albums import save_photo


def read_csv(path, delimiter=","):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def texts(line):
    return [caption["text"] for caption in line["captions"]]


@pytest.mark.parametrize(("name", "column"), [("metadata.jsonl", "text"), ("metadata.csv", "caption")])
def test_hugging_face_datasets_loads_the_metadata(grouptalk, album, tmp_path, name, column):
    import datasets

    lines = grouptalk("caption", "album", "--output", f"album/{name}", "--json").lines
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)  # a call to the hub
        loaded = datasets.load_dataset(
            "imagefolder", data_dir=album, cache_dir=tmp_path / "hf", split="train"
        )
    assert [(row["image"].width, row[column]) for row in loaded] == [
        (line["image"]["width"], texts(line)[0]) for line in lines
    ]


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
