"""The commands against a server whose small limits make them split what they send."""

import pytest

from tests.support.albums import save_dataset, save_photo
from tests.support.server import running_server
from tests.support.wire import bearer

ADMIN_KEY, CAPTION_KEY = "key-of-the-admin", "key-for-captions"


@pytest.fixture(scope="module")
def server():
    limits = {"max_archive_bytes": "150KB", "max_batch_images": 4}
    keys = {"admin_key": ADMIN_KEY, "api_keys": CAPTION_KEY}
    with running_server(
        worker=True, default_model="fast", root_path="/tools/talk", **keys, **limits
    ) as server:
        yield server


@pytest.fixture
def remote(grouptalk, server, monkeypatch):
    monkeypatch.setenv("GROUPTALK_KEY", ADMIN_KEY)
    return lambda *arguments: grouptalk(*arguments, "--server", f"{server.url}/tools/talk")


def test_a_server_gives_the_same_lines_as_the_local_model(grouptalk, remote, album):
    for number in range(7):
        save_photo(album / f"more/{number}.jpg", number)
    (album / "empty.jpg").touch()
    call = ["caption", "album", "--json", "-n", 2, "--exclude", "cat,dog", "--neutral"]
    there, here = remote(*call), grouptalk(*call)
    assert (there.status, len(there.lines)) == (1, 10)
    assert there.lines == here.lines


def test_a_server_gives_the_same_alt_text_as_the_local_model(grouptalk, remote, album):
    (album / "index.md").write_text("![](cat.jpg)\n")
    call = ["alt", "album", "--min-confidence", 0, "--max-chars", 60]
    there, here = remote(*call), grouptalk(*call)
    assert (there.out, "\n+![A" in there.out) == (here.out, True)


def test_refusals_keep_their_exit_status_and_say_where_the_key_goes(remote, album, monkeypatch):
    assert remote("caption", "album", "--describer", 15).status == 2
    assert remote("caption", "album", "--model", "nobody").status == 1
    monkeypatch.setenv("GROUPTALK_KEY", CAPTION_KEY)
    assert remote("caption", "album/cat.jpg").status == 0
    outcome = remote("job", "list")
    assert outcome.status == 1
    assert "admin key" in outcome.err
    assert "GROUPTALK_KEY" in outcome.err


def test_training_sends_the_dataset_in_parts_and_follows_the_job(remote, server, tmp_path):
    save_dataset(tmp_path / "pets")
    outcome = remote("train", "pets", "--name", "pets", "--epochs", 1, "--json")
    assert outcome.status == 0, outcome.err
    [job] = outcome.lines
    dataset = server.client.get(f"/datasets/{job['dataset']}", headers=bearer(ADMIN_KEY)).json()
    assert (dataset["images"], dataset["problem_count"]) == (16, 1)
    assert len(list((server.home / "datasets" / job["dataset"]).iterdir())) > 1
    assert (
        remote("caption", "pets/images/0.jpg", "--model", "pets", "--json").lines[0]["model"] == job["model"]
    )
    assert remote("job", "list").out.splitlines()[1].split()[:3] == [job["id"], "pets:1", "succeeded"]
    shown = remote("job", "show", job["id"]).out
    assert "Verdict: unclear." in shown
    assert "BEFORE" not in shown  # scores from two photos would mislead

    assert remote("job", "delete", job["id"]).status == 0
    assert job["id"] not in remote("job", "list").out
    assert remote("caption", "pets/images/0.jpg", "--model", "pets").status == 0


def test_a_detached_job_can_be_cancelled_and_seen_and_deleted_in_the_data_folder(
    grouptalk, remote, server, tmp_path, monkeypatch
):
    save_dataset(tmp_path / "pets", 12)
    job_id = remote("train", "pets", "--name", "slow", "--epochs", 1000, "--detach").out.strip()
    assert remote("job", "cancel", job_id).status == 0
    monkeypatch.setenv("GROUPTALK_HOME", str(server.home))
    for run in (remote, grouptalk):
        outcome = run("job", "watch", job_id, "--json")
        assert (outcome.status, outcome.lines[0]["status"]) == (1, "cancelled")
    assert [run("job", "delete", job_id).status for run in (grouptalk, remote)] == [0, 1]


def test_a_dataset_that_gets_no_job_is_taken_back(remote, server, tmp_path):
    save_dataset(tmp_path / "pets", 12)
    (tmp_path / "pets/video.mov").write_bytes(bytes(200_000))
    before = server.client.get("/datasets", headers=bearer(ADMIN_KEY)).json()
    outcome = remote("train", "pets", "--name", "big")
    assert outcome.status == 1
    assert "Error: video.mov: " in outcome.err
    assert server.client.get("/datasets", headers=bearer(ADMIN_KEY)).json() == before
