"""Submitting and watching jobs on a gateway that has no worker."""

import pytest

from grouptalk.bundles import SHIPPED_VERSIONS
from tests.support.retraining import ended_once, events_of, photos, sidecar_files, submit, upload


def test_a_dataset_and_a_name_are_enough_and_the_job_says_that_it_has_no_worker(client, dataset):
    response = client.post("/jobs", json={"dataset": dataset, "name": "birds"})
    job = response.json()
    assert response.status_code == 202
    assert (job["status"], job["progress"], job["model"], job["error"]) == ("queued", 0, None, None)
    assert job["base_model"] == f"fast:{SHIPPED_VERSIONS['fast']}"
    assert job["waiting"]["code"] == "no_worker"
    assert "No worker is running" in client.get(f"/jobs/{job['id']}/report").text
    assert 'grouptalk_jobs{status="queued"} 0.0' not in client.get("/metrics").text


@pytest.mark.parametrize(
    ("change", "status", "code"),
    [
        ({"name": "General"}, 422, "reserved_name"),
        ({"name": "../birds"}, 422, "invalid_name"),
        ({"name": "birds:2"}, 422, "invalid_name"),
        ({"name": ""}, 422, "invalid_name"),
        ({"dataset": "no\0such"}, 404, "dataset_not_found"),
        ({"base_model": "missing"}, 404, "model_not_found"),
        ({"encoder": "vgg16"}, 422, "invalid_options"),
        ({"base_model": "general", "finetune_encoder": True}, 422, "invalid_options"),
        ({"epoch": 3}, 422, "invalid_options"),
        ({"describers": 0}, 422, "invalid_options"),
        ({"base_model": None}, 422, "dataset_too_small"),
    ],
)
def test_a_job_that_cannot_run_is_refused_at_submission(client, dataset, change, status, code):
    response = client.post("/jobs", json={"dataset": dataset, "name": "birds", **change})
    assert (response.status_code, response.json()["error"]["code"]) == (status, code)


@pytest.mark.parametrize(
    ("option", "value", "advice"),
    [
        ("encoder", "siglip2", "start from general"),
        ("encoder", "vgg16", "vgg16, train from scratch"),
        ("finetune_encoder", True, "Start from fast"),
    ],
)
def test_an_option_that_accurate_lacks_is_refused_with_a_way_out(client, dataset, option, value, advice):
    body = {"dataset": dataset, "name": "birds", "base_model": "accurate", option: value}
    error = client.post("/jobs", json=body).json()["error"]
    assert (error["code"], error["param"]) == ("invalid_options", option)
    assert advice in error["message"]


def one_group():
    rows = "".join(f"{name}.jpg,{caption},all\n" for name, (_, caption) in photos().items())
    images = {f"{name}.jpg": jpeg for name, (jpeg, _) in photos().items()}
    return images | {"captions.csv": f"image,caption,group\n{rows}".encode()}


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        (lambda: sidecar_files(3), "at least"),
        (one_group, "one group"),
        (lambda: {"a.md": b""}, "no captions"),
    ],
)
def test_a_dataset_with_too_little_to_learn_from_is_refused_with_the_reason(client, files, reason):
    response = client.post("/jobs", json={"dataset": upload(client, files())["id"], "name": "birds"})
    assert response.status_code == 422
    assert reason in response.json()["error"]["message"]


def test_an_idempotency_key_gives_the_same_job_for_the_same_request_only(client, dataset):
    def post(**options):
        body = {"dataset": dataset, "name": "birds", **options}
        return client.post("/jobs", json=body, headers={"Idempotency-Key": "once"})

    first, again = post(), post(seed=0)
    assert (again.status_code, again.json()["id"]) == (202, first.json()["id"])
    assert [post(seed=1).status_code, post(base_model=None).status_code] == [409, 409]


def test_events_resume_after_the_last_one_seen(client, dataset):
    job = submit(client, dataset, "birds")
    assert [client.post(f"/jobs/{job}/cancel").status_code for _ in range(2)] == [200, 200]
    ended_once(client, job, "cancelled")
    assert list(events_of(client, job, **{"Last-Event-ID": "1"})) == [2]
    assert client.get(f"/jobs/{job}/events", headers={"Last-Event-ID": "2"}).status_code == 204
    assert client.get(f"/jobs/{job}/events", headers={"Last-Event-ID": "x"}).status_code == 422


def test_only_a_finished_job_can_be_deleted(client, dataset):
    job = submit(client, dataset, "birds")
    assert client.delete(f"/jobs/{job}").status_code == 409
    client.post(f"/jobs/{job}/cancel")
    assert client.delete(f"/jobs/{job}").status_code == 204
    assert {client.get(f"/jobs/{job}{part}").status_code for part in ("", "/events", "/report")} == {404}


@pytest.mark.parametrize("path", ["/jobs", "/datasets", "/models"])
def test_pages_add_up_to_the_whole_list(client, dataset, path):
    submit(client, dataset, "birds")
    submit(client, dataset, "birds")
    page = client.get(path, params={"limit": 1}).json()
    items = page["items"]
    while page["next"]:
        page = client.get(path, params={"limit": 1, "cursor": page["next"]}).json()
        items += page["items"]
    assert items == client.get(path).json()["items"] != []
    assert client.get(path, params={"cursor": "\0"}).status_code == 422
