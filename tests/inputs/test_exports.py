"""Datasets as labelling tools, photo managers and other trainers export them."""

import json

import pytest

from grouptalk.datasets import open_dataset, read_dataset
from grouptalk.errors import InvalidDataset, LimitExceeded
from grouptalk.limits import Limits
from tests.support.dataset_files import (
    PICTURE,
    captions_of,
    json_lines,
    problems_of,
    tarred,
    write_files,
    zipped,
)

KITE, BOAT = "A red kite over a field.", "A blue boat on a lake."
PAIRS = {"a.jpg": KITE, "b.jpg": BOAT}
IMAGES = dict.fromkeys(PAIRS, PICTURE)
EXPECTED = {image: (caption,) for image, caption in PAIRS.items()}


def chat(*turns, keys=("role", "content"), roles=("user", "assistant")) -> list[dict]:
    return [dict(zip(keys, (roles[at % 2], turn), strict=True)) for at, turn in enumerate(turns)]


def llava(*turns) -> list[dict]:
    return chat(*turns, keys=("from", "value"), roles=("human", "gpt"))


def task(address: str, caption: str) -> dict:
    region = {"value": {"x": 1, "text": ["A corner"]}, "from_name": "note"}
    results = [region, {"value": {"text": [caption]}, "from_name": "caption"}]
    return {"id": 1, "annotations": [{"result": results}], "data": {"captioning": address}}


def xmp(description: str) -> str:
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><RDF xmlns="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<Description xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:description><Alt>'
        f'<li xml:lang="de">Ein Bild</li><li xml:lang="x-default">{description}</li>'
        "</Alt></dc:description></Description></RDF></x:xmpmeta>"
    )


RECORDS = {
    "llava": lambda image, text: {
        "id": "0",
        "image": image,
        "conversations": llava("<image>\nDescribe it.", text),
    },
    "several turns": lambda image, text: {
        "image": image,
        "conversations": llava("<image>\nIs it day?", "Yes.", "What do you see?", text, "And?", "No more."),
    },
    "sharegpt": lambda image, text: {"messages": chat("<image>Describe it.", text), "images": [image]},
    "openai": lambda image, text: {
        "messages": [
            {"role": "system", "content": "You write captions."},
            *chat([{"type": "image_url", "image_url": {"url": image}}], [{"type": "text", "text": text}]),
        ]
    },
    "qwen": lambda image, text: {"conversations": llava(f"Picture 1: <img>{image}</img>\nCaption it.", text)},
    "label studio upload": lambda image, text: task(f"/data/upload/1/1a2b3c4d-{image}", text),
    "label studio storage": lambda image, text: task(f"/data/local-files/?d=photos/{image}", text),
    "objects": lambda image, text: {"image": {"path": image}, "meta": {"caption": text, "width": 48}},
}


@pytest.mark.parametrize("form", RECORDS)
@pytest.mark.parametrize("name", ["train.json", "data.jsonl"])
def test_nested_records_are_read(form, name, tmp_path):
    records = [RECORDS[form](image, caption) for image, caption in PAIRS.items()]
    text = json_lines(*records) if name.endswith("l") else json.dumps(records, indent=1)

    dataset = read_dataset(write_files(tmp_path, {**IMAGES, name: text}))

    assert (captions_of(dataset), dataset.problems) == (EXPECTED, [])


@pytest.mark.parametrize(
    ("form", "key"),
    [("llava", "conversations"), ("sharegpt", "messages"), ("label studio upload", "annotations")],
)
def test_a_nested_key_can_be_chosen(form, key, tmp_path):
    text = json_lines(*(RECORDS[form](image, caption) for image, caption in PAIRS.items()))

    assert (
        captions_of(read_dataset(write_files(tmp_path, {**IMAGES, "c.jsonl": text}), caption_column=key))
        == EXPECTED
    )


@pytest.mark.parametrize(
    ("images", "turns", "reason"),
    [
        (["b.jpg"], ("How many boats?", "One."), "asks for no description"),
        (["b.jpg"], ("Describe it.",), "no answer"),
        (["b.jpg", "a.jpg"], ("Describe them.", "A boat, then a kite."), "several images"),
    ],
)
def test_a_chat_that_describes_no_one_image_says_why(images, turns, reason, tmp_path):
    text = json_lines(RECORDS["sharegpt"]("a.jpg", KITE), {"messages": chat(*turns), "images": images})

    dataset = read_dataset(write_files(tmp_path, {**IMAGES, "c.jsonl": text}))

    assert captions_of(dataset) == {"a.jpg": (KITE,)}
    assert problems_of(dataset) == [("not_a_caption", "c.jsonl", 2)]
    assert reason in dataset.problems[0].message


@pytest.mark.parametrize(
    ("image", "sidecar"),
    [
        ("a.jpg", "a.jpg.json"),
        ("a.jpg", "a.jpg.supplemental-metadata.json"),
        ("a.jpg", "a.jpg.supplemental-me.json"),
        ("a(1).jpg", "a.jpg.supplemental-metadata(1).json"),
        ("a" * 60 + ".jpg", "a" * 46 + ".json"),
    ],
)
def test_google_takeouts_descriptions_are_read(image, sidecar, tmp_path):
    metadata = {
        "title": image,
        "description": KITE,
        "geoData": {"latitude": 0.0},
        "url": "https://localhost/x",
    }
    album = {"title": "Trip", "description": "Our summer"}
    files = {image: PICTURE, sidecar: json.dumps(metadata, indent=1), "metadata.json": json.dumps(album)}

    dataset = read_dataset(write_files(tmp_path, files))

    assert captions_of(dataset) == {image: (KITE,)}
    assert problems_of(dataset) == [("unused_file", "metadata.json", None)]


def test_an_xmp_description_is_the_caption_of_an_image_that_has_no_other(tmp_path):
    files = {**IMAGES, "a.jpg.xmp": xmp(KITE), "b.xmp": xmp("Day two"), "b.txt": BOAT}
    files |= {"c.jpg": PICTURE, "c.xmp": xmp("SONY DSC"), "d.jpg": PICTURE, "d.xmp": xmp("Cut off")[:-9]}

    dataset = read_dataset(write_files(tmp_path, files))

    assert captions_of(dataset) == EXPECTED
    assert {problem.file: problem.code for problem in dataset.problems} == {
        **dict.fromkeys(["b.xmp", "c.xmp"], "unused_file"),
        **dict.fromkeys(["c.jpg", "d.jpg"], "no_caption"),
        "d.xmp": "unreadable_file",
    }


SHARDS = {
    "set-train-0000.tar": tarred({"0.jpg": PICTURE, "0.txt": KITE}),
    "set-val-0000.tar.gz": tarred({"0.jpg": PICTURE, "0.json": json.dumps({"caption": BOAT})}, "gz"),
    "00000_stats.json": '{"count": 2}',
}


@pytest.mark.parametrize("is_zipped", [False, True])
def test_shards_are_read_apart_and_the_users_folder_stays_as_it_is(is_zipped, tmp_path):
    files = {"set.zip": zipped(SHARDS)} if is_zipped else SHARDS
    write_files(tmp_path, files)

    with open_dataset(tmp_path / "set.zip" if is_zipped else tmp_path) as dataset:
        assert [(e.captions, e.split) for e in dataset.examples] == [((BOAT,), "dev"), ((KITE,), "train")]
        assert dataset.problems == []
    assert {path.name for path in tmp_path.iterdir()} == files.keys()


def test_the_limits_hold_for_all_shards_together(tmp_path):
    write_files(tmp_path, {f"{n}.tar": tarred({"0.txt": "a" * 600}) for n in range(2)})

    with pytest.raises(LimitExceeded), open_dataset(tmp_path, limits=Limits(max_unpacked_bytes=1000)):
        pass


def test_a_broken_shard_is_named(tmp_path):
    write_files(tmp_path, {**SHARDS, "cut.tar": SHARDS["set-train-0000.tar"][:700]})

    with pytest.raises(InvalidDataset, match=r"cut\.tar"), open_dataset(tmp_path):
        pass


def test_an_archive_beside_images_is_not_opened(tmp_path):
    files = {"a.jpg": PICTURE, "a.txt": KITE, "old.zip": zipped({"b.jpg": PICTURE, "b.txt": BOAT})}

    with open_dataset(write_files(tmp_path, files)) as dataset:
        assert captions_of(dataset) == {"a.jpg": (KITE,)}
        assert problems_of(dataset) == [("unused_file", "old.zip", None)]


def test_a_number_that_lost_its_zeros_finds_its_image_unless_two_fit(tmp_path):
    files = dict.fromkeys(["0001.jpg", "0002.jpg", "03.jpg", "003.jpg"], PICTURE)
    files["c.csv"] = f"image_id,caption\n1,{KITE}\n2.0,{BOAT}\n3,A cat"

    dataset = read_dataset(write_files(tmp_path, files))

    assert captions_of(dataset) == {"0001.jpg": (KITE,), "0002.jpg": (BOAT,)}
    assert problems_of(dataset)[0] == ("ambiguous_image", "c.csv", 4)


@pytest.mark.parametrize("start", ["/home/me/set/", "C:\\Set\\", "\\\\nas\\set\\", "file:///C:/My%20set/"])
def test_an_absolute_path_finds_its_image_by_its_tail(start, tmp_path):
    files = {"kites/1.jpg": PICTURE, "boats/1.jpg": PICTURE}
    files["c.csv"] = f"image,caption\n{start}kites/1.jpg,{KITE}\n{start}boats/1.jpg,{BOAT}"

    dataset = read_dataset(write_files(tmp_path, files))

    assert {e.image: e.captions for e in dataset.examples} == {"kites/1.jpg": (KITE,), "boats/1.jpg": (BOAT,)}
    assert dataset.problems == []


@pytest.mark.parametrize(
    ("images", "expected", "codes"),
    [
        (["1.jpg"], {}, ["ambiguous_image", "ambiguous_image", "no_caption"]),
        (["kites/1.jpg"], {"1.jpg": (KITE,)}, ["ambiguous_image"]),
        (["kites/1.jpg", "boats/2.jpg"], {"1.jpg": (KITE,)}, ["outside_dataset", "no_caption"]),
    ],
)
def test_an_absolute_path_never_gives_its_caption_to_a_namesake(images, expected, codes, tmp_path):
    table = f"image,caption\n/set/kites/1.jpg,{KITE}\n/set/boats/1.jpg,{BOAT}"

    dataset = read_dataset(write_files(tmp_path, {**dict.fromkeys(images, PICTURE), "c.csv": table}))

    assert captions_of(dataset) == expected
    assert [problem.code for problem in dataset.problems] == codes
