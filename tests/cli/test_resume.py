import json
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from grouptalk.bundles import shipped_path
from grouptalk.settings import Settings
from grouptalk_store import Store
from tests.support.albums import save_photo

PHOTOS = 40
CALL = ["caption", "many", "--model", "own", "--sidecar", ".txt", "--output", "all.jsonl", "--json"]


@pytest.fixture
def models(grouptalk, tmp_path):
    for number in range(PHOTOS):
        save_photo(tmp_path / f"many/{number:02}.jpg", number)
    models = Store(Settings()).models
    for _ in range(2):
        models.publish("own", shipped_path("fast"))
    return models


@contextmanager
def partly_done(*more):
    """The command, frozen after its first photos, and killed when the block ends."""
    command = [sys.executable, "-m", "grouptalk_cli", *CALL, *more]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            for _ in range(3):
                assert process.stdout.readline()
            process.send_signal(signal.SIGSTOP)
            yield
        finally:
            process.kill()


def test_a_killed_run_goes_on_with_its_model_and_does_each_photo_once(grouptalk, models, tmp_path):
    with partly_done():
        assert "Another `grouptalk caption`" in grouptalk(*CALL).err
    done = {path: path.stat().st_mtime_ns for path in tmp_path.glob("many/*.txt")}
    assert 3 <= len(done) < PHOTOS
    models.promote("own", 2)
    [journal] = tmp_path.glob(".home/caption-runs/*.log")
    with journal.open("a") as file:
        file.write('0123 {"model": {"na')  # as a kill in the middle of a write leaves it

    outcome = grouptalk(*CALL)

    assert outcome.status == 0
    rows = [json.loads(line) for line in (tmp_path / "all.jsonl").read_text().splitlines()]
    assert rows == outcome.lines
    assert [row["path"] for row in rows] == [f"many/{number:02}.jpg" for number in range(PHOTOS)]
    assert {row["model"]["version"] for row in rows} == {1}
    for row in rows:
        assert (tmp_path / row["path"]).with_suffix(".txt").read_text() == row["captions"][0]["text"]
    assert {path: path.stat().st_mtime_ns for path in done} == done
    assert len(list(tmp_path.glob("many/*"))) == 2 * PHOTOS

    save_photo(tmp_path / "many/later.jpg")
    assert grouptalk(*CALL).lines[-1]["model"]["version"] == 2


def test_a_run_whose_model_is_gone_says_how_to_go_on(grouptalk, models):
    with partly_done("--overwrite"):
        models.promote("own", 2)
        models.delete("own", 1)
    outcome = grouptalk(*CALL, "--overwrite")
    assert outcome.status == 1
    assert "own:1 is gone" in outcome.err
    assert 3 <= len(outcome.lines) < PHOTOS  # those from before the kill, which needed no model
