import shutil
import subprocess
import sys

import pytest

from tests.support.albums import save_dataset
from tests.support.server import running_server, wait_for


@pytest.fixture
def pets(tmp_path):
    return save_dataset(tmp_path / "pets")


def test_dataset_check_lists_what_is_skipped(grouptalk, pets):
    outcome = grouptalk("dataset", "check", shutil.make_archive("pets", "zip", pets), "--json")
    [findings] = outcome.lines
    assert (outcome.status, findings["images"], findings["captions"]) == (1, 16, 16)
    assert [(p["code"], p["file"], p["line"]) for p in findings["problems"]] == [
        ("missing_image", "captions.csv", 18)
    ]
    assert grouptalk("dataset", "check", "pets").out.startswith("captions.csv:18: ")


def test_dataset_check_passes_when_no_image_or_caption_is_lost(grouptalk, album):
    (album / "all.csv").write_text(
        "image,title,description\ncat.jpg,Cat,A cat.\ntrip/cup.v2.PNG,Cup,A cup.\n"
    )
    (album / "invoice.pdf").write_text("%PDF")
    unclear = grouptalk("dataset", "check", "album", "--json")
    assert (unclear.status, unclear.lines[0]["error"]["code"]) == (1, "ambiguous_caption_column")
    outcome = grouptalk("dataset", "check", "album", "--caption-column", "description")
    assert outcome.status == 0
    assert outcome.out.endswith("2 images, 2 captions, 1 problem. Layout: table.\n")


def test_training_without_torch_names_the_extra(grouptalk, pets, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    outcome = grouptalk("train", "pets", "--name", "pets")
    assert outcome.status == 1
    assert "[train]" in outcome.err


def test_killed_training_goes_on_and_gives_a_model_that_the_gateway_serves(grouptalk, pets, tmp_path):
    call = ["train", "pets", "--name", "pets", "--epochs", "1", "--describers", "2", "--json"]
    with subprocess.Popen([sys.executable, "-m", "grouptalk_cli", *call]) as process:
        try:
            wait_for(lambda: list(tmp_path.glob(".home/training/pets/*/work/*")), "a checkpoint", 600)
        finally:
            process.kill()

    outcome = grouptalk(*call)

    assert outcome.status == 0
    assert "Going on from the checkpoint" in outcome.err
    [result] = outcome.lines
    assert (result["model"]["version"], result["model"]["live"], len(result["model"]["describers"])) == (
        1,
        True,
        2,
    )
    assert not (tmp_path / ".home/training/pets").exists()
    with running_server(tmp_path / ".home", default_model="pets") as server:
        answer = server.client.post("/caption", content=(pets / "images/0.jpg").read_bytes()).json()
    assert answer["model"]["digest"] == result["model"]["digest"]
