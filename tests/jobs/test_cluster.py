"""Real training on real Redis and PostgreSQL, with two gateways, while parts of the system fail."""

import resource
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import get_args

import pytest

from grouptalk.bundles import shipped_path
from grouptalk.settings import Settings
from grouptalk.training import Stage
from grouptalk_store import Store
from grouptalk_store.broker import QUEUE, Broker
from tests.support import tiny_vlm
from tests.support.retraining import (
    PATIENCE,
    caption_with,
    ended_once,
    is_gone,
    running_worker,
    sidecar_files,
    submit,
    upload,
)
from tests.support.server import running_server, wait_for
from tests.support.services import Redis, frozen

SHORT_LEASE = 4


@pytest.fixture(scope="module")
def redis():
    with Redis() as server:
        yield server


@pytest.fixture(scope="module")
def settings(postgres, redis, tmp_path_factory):
    return {
        "home": tmp_path_factory.mktemp("cluster"),
        "database_url": postgres.new_database(),
        "broker_url": redis.url,
        "default_model": "fast",
        "encoder_dir": tmp_path_factory.mktemp("encoders"),
        "job_max_crashes": 100,
    }


@pytest.fixture(scope="module")
def clients(settings):
    with running_server(**settings) as first, running_server(**settings) as second:
        yield first.client, second.client


@pytest.fixture
def client(clients):
    return clients[0]


@pytest.fixture(scope="module")
def dataset(clients):
    return upload(clients[1], sidecar_files())["id"]


@pytest.fixture(scope="module")
def store(settings):
    return Store(Settings(**{name: settings[name] for name in ("home", "database_url", "broker_url")}))


@pytest.fixture(scope="module")
def tiny_model(settings, store, tmp_path_factory):
    bundle = tiny_vlm.save_model(settings["encoder_dir"], tmp_path_factory.mktemp("tiny"))
    return store.models.publish("tiny", bundle).name


@pytest.fixture
def base(request, family):
    return request.getfixturevalue("tiny_model") if family == "vlm" else "fast"


@pytest.fixture
def worker(settings, gate):
    return lambda **more: running_worker(settings | more, gate)


@contextmanager
def steady_captions(clients, model, pause=0.1):
    """Caption on every gateway throughout the block. Gives the versions that answered, and lets none fail."""
    done, versions = threading.Event(), []

    def keep_asking(client):
        while not done.wait(pause):
            versions.append(caption_with(client, model).raise_for_status().json()["model"]["version"])

    with ThreadPoolExecutor() as pool:
        askers = [pool.submit(keep_asking, client) for client in clients]
        try:
            yield versions
        finally:
            done.set()
    for asker in askers:
        asker.result()


# A vlm job is slower to start, and leaves only two kinds of state: encoded pictures, and then a checkpoint.
@pytest.mark.parametrize(("family", "stages"), [("lstm", get_args(Stage)), ("vlm", ("base", "export"))])
def test_a_job_outlives_sigkills_of_its_worker(client, dataset, worker, gate, store, base, stages):
    gate.close(*stages)
    name = f"survivor-{base}"
    job = submit(client, dataset, name, base_model=base)
    for stage in stages:
        with worker(job_lease_seconds=SHORT_LEASE) as process:
            training = gate.held_in(stage)
            process.kill()
        wait_for(lambda training=training: is_gone(training), "the training process to die with its worker")
        assert caption_with(client, name).status_code == 404
        gate.open(stage)

    gate.close("grouptalk")  # which a run that started over would have to pass
    with worker():
        wait_for(
            lambda: gate.holds("grouptalk") or store.jobs.get(job).finished_at, "the last attempt", PATIENCE
        )
    assert not gate.holds("grouptalk")
    assert ended_once(client, job, "succeeded")["attempts"] > len(stages)
    assert caption_with(client, name).status_code == 200
    wait_for(lambda: not (store.home.jobs / job).exists(), "the checkpoint's removal")


@pytest.mark.parametrize(("family", "stage"), [("lstm", "ranker"), ("vlm", "grouptalk")])
def test_a_worker_that_wakes_after_its_lease_changes_nothing(
    client, dataset, worker, gate, store, base, stage
):
    gate.close(stage, "evaluation")
    job = submit(client, dataset, f"sleeper-{base}", base_model=base)
    with ExitStack() as workers:
        sleeper = workers.enter_context(worker(job_lease_seconds=SHORT_LEASE))
        stale_training = gate.held_in(stage)
        with frozen(sleeper.pid):
            gate.open(stage)
            workers.enter_context(worker())
            gate.held_in("evaluation")
        wait_for(lambda: is_gone(stale_training), "the woken worker to give up")
        assert client.get(f"/jobs/{job}").json()["status"] == "running"
        gate.open("evaluation")
        assert ended_once(client, job, "succeeded")["attempts"] >= 2
        assert sleeper.poll() is None
    store.models.bundle(f"sleeper-{base}", 1)  # raises unless it is whole


def test_jobs_outlive_a_redis_that_comes_back_empty(client, dataset, worker, gate, redis):
    gate.close("features")
    with worker(), redis.client() as broker:
        running = submit(client, dataset, "amnesia")
        gate.held_in("features")
        queued = submit(client, dataset, "amnesia")
        wait_for(lambda: broker.llen(QUEUE), "the second job's message")
        assert client.get(f"/jobs/{queued}").json()["waiting"]["code"] == "workers_busy"
        with redis.stopped():
            assert caption_with(client, "fast").status_code == 200
        assert broker.llen(QUEUE) == 0
        assert client.get(f"/jobs/{running}").json()["status"] == "running"
        client.post(f"/jobs/{running}/cancel")
        gate.held_in("features")
        assert client.post(f"/jobs/{queued}/cancel").json()["attempts"] == 1


@pytest.mark.parametrize("outage", ["stopped", "frozen"])
def test_a_job_that_is_submitted_while_redis_is_down_starts_later(
    client, dataset, worker, gate, redis, outage
):
    gate.close("features")
    with worker():
        with redis.stopped() if outage == "stopped" else frozen(redis.process.pid):
            job = submit(client, dataset, "patient")
            assert caption_with(client, "fast").status_code == 200
            wait_for(lambda: client.get(f"/jobs/{job}").json()["waiting"]["code"] == "starting", "the worker")
        gate.held_in("features")
        client.post(f"/jobs/{job}/cancel")


def test_two_workers_run_each_job_once_though_its_message_comes_twice(clients, dataset, worker, gate, store):
    gate.close("features")
    broker = Broker(store)
    with worker(), worker():
        jobs, trainings = [], []
        for client in clients:
            jobs.append(submit(client, dataset, "twins"))
            broker.send(jobs[-1])
            trainings.append(gate.held_in("features"))
            broker.send(jobs[-1])
        assert trainings[0].ppid() != trainings[1].ppid()
        with steady_captions(clients, "fast", pause=1) as versions:  # more often would starve the workers
            gate.open("features")
            finished = [
                ended_once(client, job, "succeeded")
                for client, job in zip(reversed(clients), jobs, strict=True)
            ]
    assert versions
    assert sorted((job["model"]["version"], job["attempts"]) for job in finished) == [(1, 1), (2, 1)]
    assert [caption_with(client, "twins").json()["model"]["version"] for client in clients] == [1, 1]


def test_no_request_fails_during_a_promotion_and_every_gateway_follows(clients, store):
    for _ in range(2):
        store.models.publish("rising", shipped_path("fast"))
    with steady_captions(clients, "rising") as versions:
        for version in (1, 2, 1):
            clients[0].post("/models/rising/promote", json={"version": version}).raise_for_status()
            wait_for(lambda version=version: versions[-4:] == [version] * 4, f"version {version}")
            assert caption_with(clients[1], "rising").json()["model"]["version"] == version


def test_a_gateway_keeps_the_old_version_when_the_new_one_will_not_load(client, store):
    store.models.publish("brittle", shipped_path("fast"))
    assert caption_with(client, "brittle").status_code == 200
    store.models.publish("brittle", shipped_path("fast"), promote=True)
    (store.models.bundle("brittle", 2).path / "weights.safetensors").unlink()
    assert caption_with(client, "brittle").json()["model"]["version"] == 1


@pytest.mark.parametrize(("family", "stage"), [("lstm", "features"), ("vlm", "base")])
def test_a_queued_and_a_running_job_can_be_cancelled(clients, dataset, worker, gate, store, base, stage):
    gate.close(stage)
    with worker():
        running = submit(clients[0], dataset, "unwanted", base_model=base)
        training = gate.held_in(stage)
        queued = submit(clients[0], dataset, "unwanted", base_model=base)
        for job in (queued, running):
            assert clients[1].post(f"/jobs/{job}/cancel").json()["status"] == "cancelled"
        wait_for(lambda: is_gone(training), "the training to stop")

        gate.close("features")
        following = submit(clients[0], dataset, "unwanted")
        gate.held_in("features")
        clients[0].post(f"/jobs/{following}/cancel")
    assert [ended_once(clients[0], job, "cancelled")["attempts"] for job in (queued, running)] == [0, 1]
    wait_for(lambda: not (store.home.jobs / running).exists(), "the checkpoint's removal")


def test_a_stopped_worker_hands_its_job_back_and_only_a_crash_counts(client, dataset, worker, gate):
    gate.close("features")
    job = submit(client, dataset, "fragile")
    with worker(job_max_crashes=1) as process:
        training = gate.held_in("features")
    assert (process.returncode, is_gone(training)) == (0, True)
    assert client.get(f"/jobs/{job}").json()["status"] == "queued"

    with worker(job_max_crashes=1):
        gate.held_in("features").kill()
        assert ended_once(client, job, "failed")["error"]["code"] == "worker_crashed"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit a running process")
def test_a_write_that_fails_for_lack_of_space_fails_the_job_and_publishes_nothing(
    client, dataset, worker, gate, store
):
    gate.close("export")
    job = submit(client, dataset, "cramped")
    with worker():
        # Unlike mounting a small disk, this needs no root, and the write fails in the same place.
        gate.held_in("export").rlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))
        gate.open("export")
        assert ended_once(client, job, "failed")["error"]["code"] == "out_of_space"
    assert caption_with(client, "cramped").status_code == 404
    assert not store.home.model("cramped").exists()


def test_captions_and_training_go_on_while_postgresql_is_down(client, dataset, worker, gate, store, postgres):
    store.models.publish("steady", shipped_path("fast"))
    gate.close("features")
    job = submit(client, dataset, "steady", promote=True)
    with worker():
        training = gate.held_in("features")
        with postgres.stopped():
            gate.open("features")
            assert caption_with(client, "steady").json()["model"]["version"] == 1
            assert client.get("/readyz").status_code == 200
            assert client.get("/jobs").json()["error"]["code"] == "database_unavailable"
            wait_for(lambda: is_gone(training), "the training's end", PATIENCE)
        assert ended_once(client, job, "succeeded")["attempts"] == 1
    wait_for(lambda: caption_with(client, "steady").json()["model"]["version"] == 2, "the new version")
