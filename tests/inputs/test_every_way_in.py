"""Each odd image gives one result, whether it comes by route, command line, `Captioner` or dataset."""

import base64
import json
import subprocess
import sys

import pytest

from grouptalk import Captioner, GroupTalkError
from tests.support.dataset_files import PICTURE, write_files, zipped
from tests.support.odd_images import cat, not_photos, readable_images, refused_images
from tests.support.server import running_server

MODEL = "fast"
FILES = {odd.name: odd.data for odd in (*readable_images(), *refused_images())}
TABLE = "image,caption\n" + "".join(f"{name},A cat\n" for name in FILES)
STATUSES = {"unreadable_image": (400, 415, 422), "unsupported_format": (415,), "too_large": (413,)}


def essence(body: dict) -> object:
    """An error's code, or the captions, the size and the warnings."""
    if body.get("error"):
        return body["error"]["code"]
    return [caption["text"] for caption in body["captions"]], body["image"], body["warnings"]


def grouptalk(*arguments) -> subprocess.CompletedProcess:
    command = [sys.executable, "-m", "grouptalk_cli", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=900)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("odd"), {**FILES, "captions.csv": TABLE})


@pytest.fixture(scope="module")
def server():
    with running_server(default_model=MODEL) as server:
        yield server


@pytest.fixture(scope="module")
def in_python(folder) -> dict[str, object]:
    results = Captioner.load(MODEL).caption_batch(folder / name for name in FILES)
    return {
        name: result.code if isinstance(result, GroupTalkError) else essence(result.model_dump())
        for name, result in zip(FILES, results, strict=True)
    }


def test_the_captioner_gives_each_its_size_and_warnings_or_its_error(in_python):
    for odd in readable_images():
        captions, size, warnings = in_python[odd.name]
        assert len(captions) == 1, odd.name
        assert (size["width"], size["height"]) == odd.looks_like.size, odd.name
        assert {notice["code"] for notice in warnings} - {"not_a_photo"} == set(odd.warnings), odd.name
    assert [in_python[odd.name] for odd in refused_images()] == [odd.code for odd in refused_images()]


def test_the_route_agrees_in_each_of_its_body_forms(server, in_python):
    forms = [
        lambda name, data: {"files": {"image": (name, data, "text/plain")}},
        lambda name, data: {"content": data, "headers": {"Content-Type": "image/gif"}},
        lambda name, data: {"json": {"image": base64.encodebytes(data).decode()}},  # has line breaks
    ]
    for number, (name, data) in enumerate(FILES.items()):
        response = server.client.post("/caption", **forms[number % 3](name, data))

        assert essence(response.json()) == in_python[name], name
        assert response.status_code in (STATUSES[in_python[name]] if response.is_error else (200,)), name


def test_the_command_line_agrees(folder, in_python):
    run = grouptalk("caption", *(folder / name for name in FILES), "--model", MODEL, "--json")

    lines = [json.loads(line) for line in run.stdout.splitlines()]
    assert {line["path"].rpartition("/")[2]: essence(line) for line in lines} == in_python
    assert run.returncode == 1


@pytest.mark.parametrize("way", ["command line", "route"])
def test_a_dataset_keeps_the_readable_and_lists_the_refused(way, folder, server):
    if way == "route":
        upload = zipped({**FILES, "captions.csv": TABLE})
        found = server.client.post("/datasets", params={"wait": 110}, content=upload).json()
    else:
        found = json.loads(grouptalk("dataset", "check", folder, "--json").stdout)

    codes = {odd.name: odd.warnings for odd in readable_images()} | {
        o.name: [o.code] for o in refused_images()
    }
    expected = [(line, code) for line, name in enumerate(FILES, 2) for code in codes[name]]
    assert found["images"] == found["captions"] == len(readable_images())
    assert sorted((problem["line"], problem["code"]) for problem in found["problems"]) == expected


def test_a_dataset_in_a_script_without_spaces_is_taken(server):
    upload = zipped({"a.jpg": PICTURE, "a.txt": "一只狗在草地上跑"})

    found = server.client.post("/datasets", params={"wait": 110}, content=upload).json()

    assert (found["status"], found["captions"], found["problems"]) == ("ready", 1, [])


def test_what_is_no_photo_gets_a_warning_and_less_confidence_than_a_photo():
    captioner = Captioner.load()
    photo = captioner.caption(cat())

    assert photo.warnings == []
    for name, image in not_photos().items():
        result = captioner.caption(image)
        assert [notice.code for notice in result.warnings] == ["not_a_photo"], name
        assert result.captions[0].confidence < photo.captions[0].confidence, name
