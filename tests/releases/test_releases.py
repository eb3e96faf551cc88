"""What users stored with each release opens whole. `pin.py` made the folders beside this file."""

import json
import tarfile
from pathlib import Path

import psycopg
import pytest

from tests.releases.answers import MODEL, captions_of, records_of
from tests.support.retraining import caption_with, ended_once, sidecar_files, submit, upload
from tests.support.server import running_server
from tests.support.services import Postgres

RELEASES = sorted(file.parent for file in Path(__file__).parent.glob("*/answers.json"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def recorded(release):
    return json.loads((release / "answers.json").read_text(encoding="utf-8"))


@pytest.fixture
def home(release, tmp_path):
    with tarfile.open(release / "home.tar.xz") as tar:
        tar.extractall(tmp_path / "home", filter="data")
    return tmp_path / "home"


def without_new_fields(answer, recorded):
    """A later release may add fields to an answer."""
    if isinstance(answer, dict) and isinstance(recorded, dict):
        return {key: without_new_fields(answer[key], recorded[key]) for key in answer if key in recorded}
    if isinstance(answer, list) and isinstance(recorded, list):
        return [without_new_fields(*pair) for pair in zip(answer, recorded, strict=True)]
    return answer


def assert_answers_as_recorded(client, recorded):
    assert without_new_fields(records_of(client), recorded["records"]) == recorded["records"]
    # CPUs round differently, which moves a score a little.
    assert without_new_fields(captions_of(client), recorded["captions"]) == {
        subject: answer | {"scores": pytest.approx(answer["scores"], abs=0.01)}
        for subject, answer in recorded["captions"].items()
    }


def test_a_data_folder_opens_whole_and_its_model_can_be_fine_tuned(home, recorded):
    dataset = recorded["records"]["dataset"]
    with running_server(home, worker=True, default_model="fast", threads=1) as server:
        client = server.client
        assert_answers_as_recorded(client, recorded)

        upload(client, sidecar_files(4), to=dataset["id"])
        job = ended_once(client, submit(client, dataset["id"], MODEL, base_model=MODEL), "succeeded")

        assert job["base_model"] == f"{MODEL}:1"
        assert job["metrics"]["new_words"] == ["zibbet"]
        assert job["metrics"]["training_images"] + job["metrics"]["held_out_images"] == dataset["images"] + 4
        assert caption_with(client, f"{MODEL}:2").raise_for_status().json()["model"] == job["model"]


def test_a_postgresql_database_opens_whole_and_takes_new_rows(release, home, recorded):
    (home / "grouptalk.db").unlink()
    with Postgres() as postgres:
        url = postgres.new_database()
        with psycopg.connect(url) as connection:
            connection.execute((release / "postgres.sql").read_bytes())
        with running_server(home, default_model="fast", database_url=url, threads=1) as server:
            client = server.client
            assert_answers_as_recorded(client, recorded)

            job = submit(client, upload(client, sidecar_files())["id"], MODEL, base_model=MODEL)

            listed = [item["id"] for item in client.get("/jobs").json()["items"]]
            assert listed == [job, recorded["records"]["job"]["id"]]
