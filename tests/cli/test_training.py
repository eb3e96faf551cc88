import shutil
import subprocess
import sys

import pytest
from PIL import Image
from skimage import data

from grouptalk.bundles import shipped_path
from grouptalk.datasets import hold_out, read_dataset
from grouptalk.settings import Settings
from grouptalk_store import Store
from tests.support.albums import CAPTIONS, save_dataset, save_photo
from tests.support.dataset_files import write_files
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


def test_mixed_up_captions_give_a_worse_version_that_stays_off_and_knows_its_pictures(grouptalk, tmp_path):
    for number in range(32):
        save_photo(file := tmp_path / f"mixed/{number}.jpg", number)
        file.with_suffix(".txt").write_text(list(CAPTIONS.values())[(number + 1) % len(CAPTIONS)])
    Store(Settings()).models.publish("pets", shipped_path("general"))

    trained = grouptalk("train", "mixed", "--name", "pets", "--epochs", "1", "--promote")

    verdict, warning, *rest = trained.out.splitlines()
    assert verdict.startswith("Verdict: worse. Worse than pets:1")
    assert "do not seem to belong to their pictures" in warning
    assert rest[-1].startswith("pets:2 is ready.")

    grouptalk("model", "download", "pets:2")
    grouptalk("model", "import", "pets-2.zip", "--name", "moved")
    for number in range(4):
        Image.open(tmp_path / f"mixed/{number}.jpg").resize((200, 150)).save(tmp_path / f"{number}.webp")
    Image.fromarray(data.camera()).save(tmp_path / "4.webp")
    files = {f"copy-{n}.webp": (tmp_path / f"{n}.webp").read_bytes() for n in range(5)}
    write_files(tmp_path / "copies", files | {f"copy-{n}.txt": "A photo." for n in range(5)})
    held_out = {example.image for example in hold_out(read_dataset(tmp_path / "mixed"))[1]}
    known = sum(f"{number}.jpg" not in held_out for number in range(4))

    scored = grouptalk("evaluate", "copies", "--model", "moved", "--json")

    assert scored.lines[0]["trained_on"] == known > 0
    assert f"moved:1 was trained on {known} of these 5 images" in scored.err
